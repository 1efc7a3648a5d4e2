//! Labels some instruments together, a day at a time: those that are ranked against each other, or else just one.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rayon::prelude::*;
use tickwell_tables::Row;

use super::member::Member;
use super::rank::{Rival, rank};
use super::sheet::{Amendment, LabelRow, Licence};
use super::summary::Summary;
use super::window::Window;
use super::{Job, TABLE};
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::store::{Claim, Dating, Draft, Mode};

pub struct Group<'a> {
    job: &'a Job<'a>,
    names: &'a [InstrumentName],
    members: Vec<Member<'a>>,
    /// Those on which there is something to label, in order.
    pub days: BTreeSet<Day>,
}

impl<'a> Group<'a> {
    pub fn new(job: &'a Job, names: &'a [InstrumentName]) -> anyhow::Result<Self> {
        let members = names.iter().map(|name| Member::new(job, name)).collect::<anyhow::Result<_>>()?;
        let mut group = Self { job, names, members, days: BTreeSet::new() };
        let affected = group.affected_days()?;
        for member in &group.members {
            let days = member.windows.values().flat_map(|window| &window.stored.days);
            group.days.extend(days.filter(|&day| affected.contains(day) && member.is_due(job, *day)));
        }
        Ok(group)
    }

    /// The selected days, and those around them whose labels look into them.
    fn affected_days(&self) -> anyhow::Result<RangeInclusive<Day>> {
        let selected = self.job.selection.days();
        let mut labelled = self.members.iter().flat_map(|member| &member.labelled_days);
        if labelled.all(|day| selected.contains(day)) {
            return Ok(selected);
        }
        let windows = self.members.iter().flat_map(|member| member.windows.values());
        // A bar of another clock can span the selected days, whose trades then show whether it holds a silence.
        let is_touched = |it: &&Window| !it.stored.is_timed || it.stored.days.iter().any(|day| selected.contains(day));
        let windows: Vec<_> = windows.filter(is_touched).collect();
        let (start, end) = selected.into_inner();
        // A horizon that ends after this has waited for a bar of the selected days.
        let mut horizon_end = start.start();
        for Window { stored, .. } in &windows {
            if let Some(&day) = stored.days.iter().rfind(|&&day| day < start) {
                horizon_end = stored.read(day)?.last().map_or(horizon_end, |bar| bar.close_time.min(horizon_end));
            }
        }
        // With ranks, the bar that was waited for can be another instrument's.
        let counted_from = if self.members.len() > 1 { Day::of(horizon_end - 1) } else { start };
        let (mut first, mut last) = (start, end);
        for Window { stored, sight, .. } in windows {
            first = first.min(Day::of(horizon_end - sight.time_ahead - 1));
            first = first.min(stored.reach_back(counted_from, sight.bars_ahead)?);
            last = last.max(stored.reach_ahead(end, sight.bars_behind)?);
        }
        Ok(first..=last)
    }

    /// Gives the stored days that are to go.
    pub fn run(
        mut self,
        draft: &mut Draft,
        summary: &mut Summary,
        on_day: impl Fn() -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<Claim>> {
        let job = self.job;
        for day in std::mem::take(&mut self.days) {
            self.members.par_iter_mut().try_for_each(|member| member.decide(job, day))?;
            self.rank(day)?;
            for member in self.members.iter().filter(|member| member.is_due(job, day)) {
                self.write(member, day, draft, summary)?;
            }
            on_day()?;
        }
        let claim = |member: &Member| {
            let days = member.labelled_days.iter().copied().filter(|&day| member.is_replaced(job, day));
            Claim::of_days(member.name.clone(), TABLE, days.collect())
        };
        Ok(self.members.iter().map(claim).collect())
    }

    fn rank(&mut self, day: Day) -> anyhow::Result<()> {
        for label in &self.job.config.labels {
            let Some(ranking) = label.rule.kind.ranking() else { continue };
            let universe = ranking.size(self.names);
            let rivals = self.members.iter_mut().filter_map(|member| {
                let track = member.tracks.iter_mut().find(|track| track.label.name == label.name)?;
                Some(Rival { window: member.windows.get_mut(&label.input)?, outcomes: &mut track.outcomes })
            });
            rank(&mut rivals.collect::<Vec<_>>(), universe, day, &label.rule, ranking)?;
        }
        Ok(())
    }

    fn write(&self, member: &Member, day: Day, draft: &mut Draft, summary: &mut Summary) -> anyhow::Result<()> {
        let Job { store, mode, adds, run_id, .. } = *self.job;
        let (mut sheet, is_in_range) = (member.sheet(day, run_id), member.is_in_range(self.job, day));
        if is_in_range {
            member.tracks.iter().for_each(|track| summary.count(&track.label.name, &track.outcomes));
        }
        if !member.is_replaced(self.job, day) {
            let licence = Licence { adds_labels: is_in_range, adds_rows: adds, changes_values: mode != Mode::Append };
            match sheet.amend(store, member.name, day, licence)? {
                Amendment::Needless => return Ok(()),
                Amendment::Impossible => {
                    summary.left.entry(member.name.clone()).or_default().push(day);
                    return Ok(());
                }
                Amendment::Made => summary.amended.extend((!is_in_range).then_some(day)),
            }
        }
        let table = draft.table(TABLE, &LabelRow::schema(), Dating::Event, false)?;
        sheet.rows().try_for_each(|row| draft.write_on(table, member.name, day, bytemuck::cast_slice(&[row])))
    }
}
