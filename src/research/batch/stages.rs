//! Keeps the rows of different stages from standing side by side in the store unless they belong together.
//!
//! The core computes both of its stages whichever is asked for. Where the store has tables of the other, those are
//! drafted too, as witnesses: they are compared with the stored rows, and never committed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use anyhow::bail;
use rayon::prelude::*;

use super::{Job, Outcome};
use crate::config::labels::definition::TABLE as LABELS;
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::store::{Claim, Edit, Likeness, Mode, Moment, Sealed};
use crate::state::TableId;

/// What a run does to the tables that it does not write.
#[derive(Default)]
pub struct Withdrawal {
    /// By table: whose rows go, and on which days.
    pub tables: BTreeMap<String, (BTreeSet<InstrumentName>, BTreeSet<Day>)>,
    /// Rows that stored labels are made from change, so those of other days and instruments may have to.
    pub shifts_labels: bool,
}

struct Review<'a> {
    job: &'a Job<'a>,
    outcome: &'a Outcome,
    /// Of the tables that the run writes.
    written: Vec<Edit<'a>>,
    withdrawal: Withdrawal,
    claims: Vec<Claim>,
}

/// The tables of the stage that is not run, of which the store has rows to hold against the run's own.
pub fn witnesses(job: &Job) -> io::Result<BTreeSet<String>> {
    let (plan, mut names) = (&job.config.plan, BTreeSet::new());
    for (id, table) in (0..).zip(&plan.tables) {
        let is_linked = plan.input_of(id).is_some() || plan.is_read(id);
        let is_candidate = is_linked && !job.is_in_stage(plan, id) && job.config.store.keeps(&table.name);
        if is_candidate && job.store.instruments(&table.name)?.iter().any(|name| job.selection.takes(name)) {
            names.insert(table.name.clone());
        }
    }
    Ok(names)
}

/// Takes the witnesses out of the drafts and the claims, and claims the stored rows that would not fit the new ones.
pub fn reconcile(job: &Job, drafts: &mut [Sealed], outcome: &mut Outcome) -> anyhow::Result<Withdrawal> {
    let edits = job.store.edits(drafts, &outcome.claims, Mode::DeleteInsert)?;
    let (witnesses, written): (Vec<_>, _) = edits.into_iter().partition(|edit| job.witnesses.contains(&edit.table));
    let mut review = Review { job, outcome, written, withdrawal: Withdrawal::default(), claims: Vec::new() };
    let contradicted = review.those_that(&witnesses, |likeness| likeness == Likeness::Other)?;
    if job.stages[0] {
        review.withdraw_features(contradicted)?;
    } else {
        review.insist_on_state(contradicted)?;
    }
    review.withdraw_orphans()?;
    review.withdraw_labels()?;

    let Review { withdrawal, claims, .. } = review;
    drafts.iter_mut().for_each(|draft| draft.leave_out(|table| job.witnesses.contains(table)));
    outcome.claims.iter_mut().for_each(|claim| claim.tables.retain(|table| !job.witnesses.contains(table)));
    outcome.claims.extend(claims);
    Ok(withdrawal)
}

impl<'a> Review<'a> {
    /// Those of `edits` whose stored rows compare in this way.
    fn those_that<'b>(
        &self,
        edits: impl IntoIterator<Item = &'b Edit<'b>>,
        is_wanted: impl Fn(Likeness) -> bool + Sync,
    ) -> anyhow::Result<Vec<&'b Edit<'b>>> {
        let store = self.job.store;
        let pick =
            |edit: &'b Edit<'b>| store.compare(edit, |_| true).map(|it| is_wanted(it).then_some(edit)).transpose();
        Vec::from_iter(edits).into_par_iter().filter_map(pick).collect()
    }

    fn id_of(&self, edit: &Edit) -> Option<TableId> {
        self.job.config.plan.table_id(&edit.table)
    }

    /// When an earlier run's input had ended, and it made stopgaps of the instrument.
    fn stopgaps(&self, edit: &Edit) -> &'a [Range<i64>] {
        self.outcome.stopgaps.get(&edit.instrument).map_or(&[], Vec::as_slice)
    }

    /// Whether a stored row that is no stopgap contradicts the edit.
    fn is_contradicted_for_good(&self, edit: &Edit) -> anyhow::Result<bool> {
        let stopgaps = self.stopgaps(edit);
        let is_lasting = |(time, _): Moment| !stopgaps.iter().any(|times| times.contains(&time));
        Ok(self.job.store.compare(edit, is_lasting)? == Likeness::Other)
    }

    fn withdraw(&mut self, edit: &Edit, spans: Vec<Range<Moment>>) {
        let (names, days) = self.withdrawal.tables.entry(edit.table.clone()).or_default();
        names.insert(edit.instrument.clone());
        days.insert(edit.day);
        let (instrument, tables, spans) = (edit.instrument.clone(), vec![edit.table.clone()], move |_| spans.clone());
        self.claims.push(Claim { instrument, tables, days: vec![edit.day], spans: Box::new(spans), is_repair: true });
    }

    fn withdraw_stopgaps(&mut self, edit: &Edit) {
        let within =
            |span: &Range<Moment>, times: &Range<i64>| span.start.max((times.start, 0))..span.end.min((times.end, 0));
        let stopgaps = self.stopgaps(edit);
        let spans = edit.deleted.iter().flat_map(|span| stopgaps.iter().map(move |times| within(span, times)));
        self.withdraw(edit, spans.collect());
    }

    /// Features are not worth the trades and bars that they contradict, which may be the appliance's own.
    fn insist_on_state(&mut self, contradicted: Vec<&Edit>) -> anyhow::Result<()> {
        for edit in contradicted {
            if self.is_contradicted_for_good(edit)? {
                bail!("{}. Run `--stage state` too", disagreement(edit));
            }
            self.withdraw_stopgaps(edit);
        }
        Ok(())
    }

    /// Where the input is as it was, stored features differ only by their configuration, and still fit their rows.
    fn withdraw_features(&mut self, contradicted: Vec<&Edit>) -> anyhow::Result<()> {
        if contradicted.is_empty() {
            return Ok(());
        }
        let (job, changed) = (self.job, self.instruments_of_changed_input()?);
        for edit in contradicted.into_iter().filter(|edit| changed.contains(&edit.instrument)) {
            if job.mode != Mode::Append {
                self.withdraw(edit, edit.deleted.clone());
            } else if !self.is_contradicted_for_good(edit)? {
                self.withdraw_stopgaps(edit);
            } else if let Some(root) = self.id_of(edit).map(|id| job.config.plan.root_of(id)) {
                // The rows that they were made from stay too, if the store has them.
                let root = edit.clearing(&job.config.plan.tables[usize::from(root)].name);
                if job.config.store.keeps(&root.table) && !self.is_contradicted_for_good(&root)? {
                    bail!("{}, and `append` keeps them. Use --write-mode delete_insert", disagreement(edit));
                }
            }
        }
        Ok(())
    }

    /// With those that are tied to them.
    fn instruments_of_changed_input(&self) -> anyhow::Result<BTreeSet<InstrumentName>> {
        let plan = &self.job.config.plan;
        let read = self.written.iter().filter(|edit| self.id_of(edit).is_some_and(|id| plan.is_read(id)));
        let edits = self.those_that(read, |likeness| likeness != Likeness::Same)?;
        let changed: BTreeSet<_> = edits.iter().map(|edit| &edit.instrument).chain(&self.outcome.changed).collect();
        let names = Vec::from_iter(self.outcome.claimed_instruments().into_iter().cloned());
        let has_changed = |set: &Vec<InstrumentName>| set.iter().any(|name| changed.contains(name));
        Ok(plan.tied(&names).into_iter().filter(has_changed).flatten().collect())
    }

    /// Features that this configuration does not make or keep go when their input changes.
    fn withdraw_orphans(&mut self) -> anyhow::Result<()> {
        let (Job { config, store, mode, .. }, mut orphans) = (self.job, Vec::new());
        let mut tables = store.tables()?;
        tables.retain(|table| {
            *mode != Mode::Append && !(config.plan.table_id(table).is_some() && config.store.keeps(table))
        });
        for table in &tables {
            let inputs = self.written.iter().filter(|edit| table.strip_suffix("_features") == Some(&edit.table));
            let changed = self.those_that(inputs, |likeness| likeness == Likeness::Other)?;
            orphans.extend(changed.iter().map(|edit| edit.clearing(table)));
        }
        for edit in self.those_that(&orphans, |likeness| likeness == Likeness::Other)? {
            self.withdraw(edit, edit.deleted.clone());
        }
        Ok(())
    }

    /// Labels look beyond their own day, so an instrument loses all those of the range if any of its bars changes.
    fn withdraw_labels(&mut self) -> anyhow::Result<()> {
        let Job { config, store, mode, .. } = self.job;
        if store.instruments(LABELS)?.is_empty() {
            return Ok(());
        }
        let is_side = |table: &String| config.labels.iter().flat_map(|label| &label.side).any(|it| it.table == *table);
        let is_bars = |edit: &Edit| self.id_of(edit).is_some_and(|id| config.plan.bar_table(id).is_some());
        let sources = self.written.iter().filter(|edit| is_bars(edit) || is_side(&edit.table));
        let changed = self.those_that(sources, |likeness| likeness != Likeness::Same)?;
        let shifts_labels = !changed.is_empty() || self.withdrawal.tables.keys().any(is_side);

        let names = BTreeSet::from_iter(changed.into_iter().filter(|edit| is_bars(edit)).map(|edit| &edit.instrument));
        let bars =
            self.written.iter().filter(|it| *mode != Mode::Append && is_bars(it) && names.contains(&it.instrument));
        let days: BTreeMap<_, _> = bars.map(|edit| ((&edit.instrument, edit.day), edit)).collect();
        for edit in days.into_values().map(|edit| edit.clearing(LABELS)).collect::<Vec<_>>() {
            // Those of flushed bars are null. They stay, as the stage `label` amends only days that have labels.
            if self.is_contradicted_for_good(&edit)? {
                self.withdraw(&edit, edit.deleted.clone());
            }
        }
        self.withdrawal.shifts_labels = shifts_labels;
        Ok(())
    }
}

fn disagreement(Edit { table, instrument, day, .. }: &Edit) -> String {
    format!(
        "the store's {table} of {instrument} on {day} are of other input or settings, so the new rows would not fit"
    )
}
