//! How a lane follows earlier runs: what it goes on from, and which of their checkpoints and rows it replaces.

use std::collections::BTreeSet;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, bail};

use super::checkpoint::{Checkpoint, End, Header, Played, Shelf, Update};
use super::keeper::Keeper;
use super::ledger::{Ledger, Sequel, WAY_OUT};
use super::share::Share;
use super::window::Window;
use super::{Job, Outcome};
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::history::{Driver, History, Source};
use crate::research::store::Mode;

pub struct Succession<'a> {
    job: &'a Job<'a>,
    names: &'a [InstrumentName],
    /// The files that have the lane's instruments, and their places in the history.
    sources: Vec<&'a Source>,
    places: &'a [usize],
    shelf: Shelf,
    /// Of the stored checkpoints that the lane has come to.
    ledger: Ledger,
    /// What it goes on from.
    start: Option<Checkpoint>,
    pub share: Share,
    /// Those whose stored rows it replaces.
    pub days: BTreeSet<Day>,
    is_reconfigured: bool,
    updates: Vec<Update>,
}

/// How a lane's input has ended, and what the store has after that.
pub struct Ending {
    /// The time of the last record, if all the files were read to their ends.
    pub input_end: Option<i64>,
    pub sequel: Sequel,
    /// That time, or else the last of the range.
    reached: i64,
    /// The next stored checkpoint is of other files or another configuration.
    is_sequel_stale: bool,
}

impl<'a> Succession<'a> {
    /// Puts `driver` into the state that the lane goes on from.
    pub fn new(
        job: &'a Job,
        history: &'a History,
        names: &'a [InstrumentName],
        places: &'a [usize],
        driver: &mut Driver,
    ) -> anyhow::Result<Self> {
        let sources: Vec<_> = places.iter().map(|&place| &history.sources[place]).collect();
        let window = Window::new(job.selection.days(), job.config.plan.longest_wait());
        // Without a first date, it leaves alone whatever the store has from before its input.
        let from = if job.selection.first_day.is_some() { 0 } else { sources[0].first_time };
        let mut succession = Self {
            job,
            names,
            sources,
            places,
            shelf: Shelf::open(job.store, names)?,
            ledger: Ledger::default(),
            start: None,
            share: Share { window, played: from..i64::MAX, repair: None },
            days: BTreeSet::new(),
            is_reconfigured: false,
            updates: Vec::new(),
        };
        if !job.afresh {
            succession.resume(driver)?;
        }
        succession.shelf.skip_to(succession.played_from());
        Ok(succession)
    }

    /// Goes on from the last checkpoint before its range that fits, if the files reach back to it.
    fn resume(&mut self, driver: &mut Driver) -> anyhow::Result<()> {
        let (first_input, window) = (self.sources[0].first_time, self.share.window);
        let earlier = self.shelf.times.iter().rev().filter(|&&time| time < first_input.max(window.first.start()));
        let mut last_end = None;
        for (number, &time) in earlier.enumerate() {
            if let Some((checkpoint, mut rest)) = self.shelf.read(time) {
                if number == 0 {
                    last_end = checkpoint.end.clone().map(|end| (time, end));
                    self.is_reconfigured = checkpoint.config != self.job.fingerprint;
                }
                let mut state = Vec::new();
                if self.fits(&checkpoint) && rest.read_to_end(&mut state).is_ok() && driver.restore(&state).is_ok() {
                    (self.share.played.start, self.start) = (time + 1, Some(checkpoint));
                }
            }
            if self.start.is_some() {
                break;
            } else if time < first_input {
                let (name, day) = (&self.names[0], Day::of(time));
                bail!(
                    "{name} cannot go on from its stored rows of {day}: the configuration or the release has changed. {WAY_OUT}"
                );
            }
        }
        if let Some((time, end)) = last_end {
            let window = Window { last: Day::of(end.time + 1).min(window.last), ..window };
            self.share.repair = Some((end.stopgaps(time), window));
            self.days.extend(end.days);
        }
        Ok(())
    }

    fn fits(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.config == self.job.fingerprint && checkpoint.is_of(&self.sources)
    }

    /// The time of its last record, if the run that this goes on from had read it all.
    fn ended_before(&self, source: &Source) -> Option<i64> {
        self.start.as_ref()?.files.iter().find(|file| file.identity == source.identity)?.last_time
    }

    /// The files that it has yet to read.
    pub fn needs(&self) -> impl Iterator<Item = usize> {
        self.places.iter().zip(&self.sources).filter(|it| self.ended_before(it.1).is_none()).map(|it| *it.0)
    }

    /// The receive time up to which an earlier run has played the records.
    pub fn resumed_at(&self) -> i64 {
        self.start.as_ref().map_or(0, |start| start.time)
    }

    fn played_from(&self) -> i64 {
        self.start.as_ref().map_or(self.sources[0].first_time, |start| start.time + 1)
    }

    /// The next stored checkpoint, unless it is after `until`.
    fn read_next(&mut self, until: i64) -> Option<Checkpoint> {
        self.shelf.read_next(until, &self.sources).inspect(|checkpoint| self.ledger.add(checkpoint))
    }

    fn read_up_to(&mut self, time: i64) {
        while self.read_next(time).is_some() {}
    }

    /// Where the input had ended for the stored checkpoint of `time`, if it had.
    pub fn stored_end(&mut self, time: i64) -> Option<End> {
        self.read_up_to(time);
        self.shelf.headers.get(&time)?.end.clone()
    }

    /// `ended` is as the merge has it.
    pub fn checkpoint(&self, time: i64, ended: &[Option<i64>], end: Option<End>) -> Checkpoint {
        let earlier = self.start.iter().flat_map(|start| &start.files);
        let mut files: Vec<_> = earlier.filter(|file| file.last_time.is_some()).cloned().collect();
        for (&place, source) in self.places.iter().zip(&self.sources) {
            if source.first_time <= time && self.ended_before(source).is_none() {
                files.push(Played::of(source, ended[place]));
            }
        }
        Checkpoint { time, config: self.job.fingerprint, files, end }
    }

    /// It waits in `drafts` for the commit.
    pub fn save(&mut self, checkpoint: &Checkpoint, state: &[u8], drafts: &Path) -> anyhow::Result<()> {
        self.updates.push(self.shelf.put(checkpoint, state, drafts)?);
        Ok(())
    }

    /// Refuses input that lacks a stored file of its time. `None` if it has nothing in the range.
    pub fn end(&mut self, ended: &[Option<i64>]) -> anyhow::Result<Option<Ending>> {
        let (Window { first, last, .. }, selection) = (self.share.window, self.job.selection);
        let given = self.places.iter().zip(&self.sources);
        let given: Vec<_> = given.map(|(&place, it)| Played::of(it, self.ended_before(it).or(ended[place]))).collect();
        let input_end = given.iter().try_fold(0, |end: i64, file| Some(end.max(file.last_time?)));
        if self.sources[0].first_time >= last.end() || input_end.is_some_and(|end| end < first.start()) {
            return Ok(None);
        }
        let reached = input_end.unwrap_or(last.end() - 1);
        if self.job.afresh {
            return Ok(Some(Ending { input_end, sequel: Sequel::Nothing, reached, is_sequel_stale: false }));
        }
        self.read_up_to(reached);
        let is_sequel_stale = self.read_next(i64::MAX).is_some_and(|later| !self.fits(&later));
        self.start.iter().for_each(|start| self.ledger.pass(start));
        self.days.extend(&self.ledger.stopgap_days);
        let played = self.played_from()..=reached.min(last.end() - 1);
        self.ledger.check(&given, played, selection.first_day.is_some()).with_context(|| self.names[0].to_string())?;
        let sequel = match self.ledger.sequel(&given, reached) {
            Sequel::Overlapping if selection.last_day.is_some() => Sequel::Nothing,
            sequel => sequel,
        };
        Ok(Some(Ending { input_end, sequel, reached, is_sequel_stale }))
    }

    /// Those without input between an earlier run's end and this one's range. Neither has their rows, which report the gap.
    fn days_passed_over(&self) -> Option<RangeInclusive<Day>> {
        let unread = self.sources.iter().filter(|source| self.ended_before(source).is_none());
        let next = Day::of(unread.map(|source| source.first_time).min()?).min(self.share.window.first);
        Some(Day(self.share.repair.as_ref()?.1.last.0 + 1)..=Day(next.0 - 1)).filter(|days| !days.is_empty())
    }

    /// Call it when the share is final.
    pub fn claim(mut self, ending: &Ending, keeper: &Keeper, outcome: &mut Outcome) {
        let (job, plan) = (self.job, &self.job.config.plan);
        let replayed = self.played_from()..self.share.played.end.min(self.share.window.last.end());
        if ending.is_sequel_stale && self.shelf.times.last().is_some_and(|&last| last >= replayed.end) {
            outcome.outdated.extend(self.names.iter().map(|name| (name.clone(), Day::of(ending.reached))));
        }
        outcome.is_reconfigured |= self.is_reconfigured;
        outcome.passed_over.extend(self.days_passed_over().map(|days| (self.names[0].clone(), days)));

        self.read_up_to(replayed.end - 1);
        let stays = |header: &Header| !job.afresh && header.config == job.fingerprint && header.is_of_sources;
        let is_outdated = |time| replayed.contains(time) && !self.shelf.headers.get(time).is_some_and(stays);
        let outdated = self.shelf.times.iter().filter(|&time| job.mode == Mode::Overwrite || is_outdated(time));
        outcome.checkpoints.extend(outdated.map(|&time| self.shelf.remove(time)));
        outcome.checkpoints.append(&mut self.updates);

        let ends = self.shelf.headers.iter().filter_map(|(&time, header)| Some(header.end.as_ref()?.stopgaps(time)));
        let stopgaps: Vec<_> = ends.chain(self.share.repair.iter().map(|repair| repair.0.clone())).collect();
        outcome.stopgaps.extend(self.names.iter().map(|name| (name.clone(), stopgaps.clone())));
        if self.shelf.headers.iter().any(|(time, header)| replayed.contains(time) && !header.is_of_sources) {
            outcome.changed.extend_from_slice(self.names);
        }

        let days = Vec::from_iter(self.days.iter().copied());
        for kept in keeper.instruments.values().filter(|kept| kept.is_selected) {
            let is_fed = |root| kept.has_rows[usize::from(root)] || plan.bar_table(root).is_some();
            outcome.claims.extend(self.share.claims(&kept.name, &job.claimed_tables(plan, is_fed), &days));
        }
    }
}
