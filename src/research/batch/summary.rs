//! What a run has to tell.

use std::ops::RangeInclusive;

use super::stages::Withdrawal;
use crate::config::labels::definition::TABLE as LABELS;
use crate::market::InstrumentName;
use crate::report::Troubles;
use crate::research::notes::{ranges, warn};
use crate::research::{Day, Selection};

pub struct Summary {
    pub rows: u64,
    pub troubles: Troubles,
    /// The selection, narrowed to what the input had.
    pub range: Selection,
    /// Instruments whose rows after that day were computed from other files or another configuration.
    pub outdated: Vec<(InstrumentName, Day)>,
    /// Days without input just before the range, where an earlier run's input had ended.
    pub passed_over: Vec<(InstrumentName, RangeInclusive<Day>)>,
    /// The rows before the range were computed under another configuration.
    pub is_reconfigured: bool,
    pub withdrawal: Withdrawal,
}

impl Summary {
    /// If `labels_follow`, those that were removed are about to be made again.
    pub fn warn(&self, labels_follow: bool) {
        self.troubles.warn();
        if self.is_reconfigured {
            warn("the store's rows before this range were computed under another configuration or release".into());
        }
        if let Some((name, day)) = self.outdated.iter().min_by_key(|outdated| outdated.1) {
            warn(format!(
                "the store has later rows of {} that were computed from other files or another configuration; run \
                 from {day} on to bring them in line",
                and_others(name, self.outdated.len())
            ));
        }
        if let Some((name, days)) = self.passed_over.iter().min_by_key(|(name, days)| (days.start(), name)) {
            warn(format!(
                "there is no input of {} on {}, before this range; a run of those dates stores the gap",
                and_others(name, self.passed_over.len()),
                ranges(&Vec::from_iter((days.start().0..=days.end().0).map(Day)))
            ));
        }
        for (table, (names, days)) in &self.withdrawal.tables {
            if let Some(name) = names.first().filter(|_| !(labels_follow && table == LABELS)) {
                warn(format!(
                    "removed rows of {table} that do not fit the new ones, of {} on {}; run their stage on this range",
                    and_others(name, names.len()),
                    ranges(&Vec::from_iter(days.iter().copied()))
                ));
            }
        }
    }
}

fn and_others(name: &InstrumentName, count: usize) -> String {
    if count > 1 { format!("{name} and {} more", count - 1) } else { name.to_string() }
}
