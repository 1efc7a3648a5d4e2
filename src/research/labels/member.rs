//! One instrument in a run.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Context;
use tickwell_tables::Text;

use super::outcome::Outcome;
use super::sheet::{Sheet, Strip};
use super::stored::StoredBars;
use super::window::{Sight, Window};
use super::{Job, Label, TABLE, decide, fingerprint};
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::store::Mode;
use crate::state::TableId;
use crate::state::bars::BarRule;

pub struct Member<'a> {
    pub name: &'a InstrumentName,
    /// Else it is there because it is ranked with one that is.
    pub is_selected: bool,
    /// Those on which it had labels before the run.
    pub labelled_days: Vec<Day>,
    pub windows: BTreeMap<TableId, Window<'a>>,
    pub tracks: Vec<Track<'a>>,
}

/// One of its labels.
pub struct Track<'a> {
    pub label: &'a Label,
    definition_id: u64,
    /// Of the day under way. Empty if that is not being labelled.
    pub outcomes: Vec<Outcome>,
}

impl<'a> Member<'a> {
    pub fn new(job: &'a Job, name: &'a InstrumentName) -> anyhow::Result<Self> {
        let (mut windows, mut tracks) = (BTreeMap::new(), Vec::new());
        for label in &job.config.labels {
            let rule = label.rule_of(name);
            if rule.kind.ranking().is_some_and(|ranking| !ranking.universe.takes(name)) {
                continue;
            }
            let bars = job.config.plan.bar_table(label.input).context("labels are made from bars")?;
            let bar_rule = bars.rule_of(name);
            let window = match windows.entry(label.input) {
                Entry::Occupied(window) => window.into_mut(),
                Entry::Vacant(place) => {
                    let stored = StoredBars::new(job.store, &bars.name, name, matches!(bar_rule, BarRule::Time(_)))?;
                    place.insert(Window::new(stored, Sight::default()))
                }
            };
            window.sight.widen(rule);
            let definition_id = fingerprint(&(&label.name, rule, &label.side, &bars.name, bar_rule));
            tracks.push(Track { label, definition_id, outcomes: Vec::new() });
        }
        Ok(Self { name, is_selected: job.takes(name), labelled_days: job.store.days(TABLE, name)?, windows, tracks })
    }

    pub fn is_in_range(&self, job: &Job, day: Day) -> bool {
        job.adds && self.is_selected && job.selection.days().contains(&day)
    }

    /// Whether its stored labels of `day` go, whatever they are.
    pub fn is_replaced(&self, job: &Job, day: Day) -> bool {
        match job.mode {
            Mode::Overwrite => job.adds && self.is_selected,
            Mode::DeleteInsert => self.is_in_range(job, day),
            Mode::Append => false,
        }
    }

    /// Whether `day` is to be labelled, or has labels that the range can have changed.
    pub fn is_due(&self, job: &Job, day: Day) -> bool {
        self.is_in_range(job, day) || (!self.is_replaced(job, day) && self.labelled_days.binary_search(&day).is_ok())
    }

    pub fn decide(&mut self, job: &Job, day: Day) -> anyhow::Result<()> {
        let (name, is_due) = (self.name, self.is_due(job, day));
        for window in self.windows.values_mut() {
            window.move_to(day).with_context(|| format!("cannot label {name}"))?;
        }
        for Track { label, outcomes, .. } in &mut self.tracks {
            outcomes.clear();
            if is_due {
                *outcomes =
                    decide::outcomes(&self.windows[&label.input], day, label.rule_of(name), label.side.as_ref())
                        .with_context(|| format!("cannot make the label `{}` of {name} on {day}", label.name))?;
            }
        }
        Ok(())
    }

    pub fn sheet(&self, day: Day, run_id: u64) -> Sheet<'_> {
        let strips = self.tracks.iter().map(|Track { label, definition_id, outcomes }| {
            let window = &self.windows[&label.input];
            let bars = &window.bars[window.places_on(day)];
            Strip { name: Text::new(&label.name), definition_id: *definition_id, bars, outcomes }
        });
        Sheet::new(strips.collect(), run_id)
    }
}
