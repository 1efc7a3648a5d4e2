//! Holds a run's files against those that the stored rows were made from, so that leaving one out costs no rows.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::bail;

use super::checkpoint::{Checkpoint, Played};
use crate::market::timestamp;
use crate::research::Day;

pub const WAY_OUT: &str = "Give the earlier files too, or start the series anew with --afresh";

/// What the checkpoints of a stretch of time say.
#[derive(Default)]
pub struct Ledger {
    /// By identity.
    files: BTreeMap<u64, (Played, i64)>,
    /// Where earlier runs have filed what they flushed, which can be on a day without input.
    pub stopgap_days: Vec<Day>,
}

/// What the store has after the end of a run's input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequel {
    Nothing,
    /// Rows up to this time, of a longer version of one of the files.
    Withdrawn(i64),
    /// Rows of a file that had begun by then, and that the run does not have.
    Overlapping,
    /// Rows of later files.
    Continued,
}

impl Ledger {
    /// Later checkpoints know more.
    pub fn add(&mut self, checkpoint: &Checkpoint) {
        self.stopgap_days.extend(checkpoint.end.iter().flat_map(|end| &end.days));
        self.files.extend(
            checkpoint.files.iter().map(|it| (it.identity, (it.clone(), it.last_time.unwrap_or(checkpoint.time)))),
        );
    }

    /// Leaves out the files that `checkpoint` has all of.
    pub fn pass(&mut self, checkpoint: &Checkpoint) {
        checkpoint
            .files
            .iter()
            .filter(|file| file.last_time.is_some())
            .for_each(|file| _ = self.files.remove(&file.identity));
    }

    /// Each with the time of its last record, as far as that is known.
    fn lacking<'a>(&'a self, given: &'a [Played]) -> impl Iterator<Item = &'a (Played, i64)> {
        let identities: foldhash::HashSet<_> = given.iter().map(|file| file.identity).collect();
        self.files.values().filter(move |(file, _)| !identities.contains(&file.identity))
    }

    /// Refuses a run that would pass over a stored file's time with no input of its own. One that `replaces_days` may
    /// begin later than the file that it stands in for.
    pub fn check(&self, given: &[Played], played: RangeInclusive<i64>, replaces_days: bool) -> anyhow::Result<()> {
        for (file, last_time) in
            self.lacking(given).filter(|it| it.1 >= *played.start() && it.0.first_time <= *played.end())
        {
            let mut overlapping = given.iter().filter(|own| own.overlaps(file.first_time, *last_time)).peekable();
            let begins_earlier = file.first_time < given[0].first_time && !replaces_days;
            if overlapping.peek().is_none() || (begins_earlier && overlapping.all(|own| own.name != file.name)) {
                let [from, to] = [file.first_time, *last_time].map(timestamp);
                bail!("the store's rows from {from} to {to} are of {:?}, which this run lacks. {WAY_OUT}", file.name);
            }
        }
        Ok(())
    }

    pub fn sequel(&self, given: &[Played], end: i64) -> Sequel {
        // A series that began later has nothing to do with this one.
        if self.files.values().all(|(file, _)| file.first_time > end) {
            return Sequel::Nothing;
        } else if self.files.values().any(|(file, _)| file.first_time > end) {
            return Sequel::Continued;
        }
        let mut sequel = Sequel::Nothing;
        for (file, last_time) in self.lacking(given).filter(|it| it.1 > end) {
            if !given.iter().any(|own| own.name == file.name && own.overlaps(file.first_time, *last_time)) {
                return Sequel::Overlapping;
            }
            sequel = Sequel::Withdrawn(if let Sequel::Withdrawn(other) = sequel {
                other.max(*last_time)
            } else {
                *last_time
            });
        }
        sequel
    }
}
