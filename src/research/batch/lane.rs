//! One set of tied instruments on its way through files of history. It has a core to itself, so that its rows do not
//! depend on which other instruments are in the run.

use std::collections::BTreeSet;

use super::checkpoint::End;
use super::keeper::{Harvest, Keeper};
use super::ledger::Sequel;
use super::share::Share;
use super::succession::Succession;
use super::{Job, Outcome};
use crate::market::{InstrumentName, Message};
use crate::pipeline::Output;
use crate::research::Day;
use crate::research::history::{Driver, History, Listener, Run};
use crate::research::import::Record;
use crate::state::TRADES;

pub struct Lane<'a> {
    job: &'a Job<'a>,
    driver: Driver<'a>,
    keeper: Keeper<'a>,
    succession: Succession<'a>,
    /// Of the last day that it has had input of.
    day_end: i64,
}

struct Ear<'a, 'b> {
    job: &'a Job<'a>,
    keeper: &'a mut Keeper<'b>,
    share: &'a Share,
    harvest: &'a mut Harvest,
    /// Gets what each row is filed under.
    days: Option<&'a mut BTreeSet<Day>>,
}

impl Listener for Ear<'_, '_> {
    #[inline(always)]
    fn hear(&mut self, _: &Message, output: &mut Output) -> anyhow::Result<()> {
        if output.rows[0].is_empty() && output.rows[1].is_empty() {
            return Ok(());
        }
        self.job.go_on()?;
        self.keeper.keep(output, self.harvest, |day, header| {
            self.days.iter_mut().for_each(|days| _ = days.insert(day));
            self.share.has(day, header.recv_time)
        })
    }
}

impl<'a> Lane<'a> {
    pub fn new(
        job: &'a Job,
        history: &'a History,
        names: &'a [InstrumentName],
        places: &'a [usize],
        harvest: &mut Harvest,
    ) -> anyhow::Result<Self> {
        let plan = &job.config.plan;
        let mut keeper = Keeper::new(job, plan, &mut harvest.draft)?;
        names.iter().for_each(|name| keeper.learn(name.clone()));
        keeper.feed_instrument =
            names.iter().find(|name| history.instruments.contains_key(name)).map(InstrumentName::id);
        for (name, series) in names.iter().filter_map(|name| history.instruments.get_key_value(name)) {
            harvest.draft.note_series(name, *series)?;
        }
        let mut driver = Driver::new(history, plan, names);
        let succession = Succession::new(job, history, names, places, &mut driver)?;
        if !job.writes(plan, TRADES) && !plan.is_read(TRADES) {
            driver.core.omit_trade_rows();
        }
        Ok(Self { job, driver, keeper, succession, day_end: 0 })
    }

    /// The files that it has yet to read.
    pub fn needs(&self) -> impl Iterator<Item = usize> {
        self.succession.needs()
    }

    #[inline]
    fn with_ear<'b>(&'b mut self, harvest: &'b mut Harvest) -> (&'b mut Driver<'a>, Ear<'b, 'a>) {
        let Self { job, driver, keeper, succession, .. } = self;
        (driver, Ear { job, keeper, share: &succession.share, harvest, days: None })
    }

    /// `records` are of `run`, and of one member.
    pub fn play(&mut self, member: usize, records: &[Record], run: &Run, harvest: &mut Harvest) -> anyhow::Result<()> {
        let (after, stop) = (self.succession.resumed_at(), self.succession.share.window.stop());
        let mut records = &records[records.partition_point(|it| it.recv_time <= after)..];
        while let Some(first) = records.first().filter(|first| first.recv_time < stop) {
            if first.recv_time >= self.day_end {
                self.save_day(run.ended, harvest)?;
                self.day_end = Day::of(first.recv_time).end();
                self.succession.days.insert(Day::of(first.recv_time));
            }
            let today;
            (today, records) = records.split_at(records.partition_point(|it| it.recv_time < self.day_end.min(stop)));
            let (driver, mut ear) = self.with_ear(harvest);
            driver.play(member, today, run, &mut ear)?;
        }
        Ok(())
    }

    /// Saves the state after a day's input, unless there has been none or the day is beyond the range.
    fn save_day(&mut self, ended: &[Option<i64>], harvest: &Harvest) -> anyhow::Result<()> {
        if self.day_end == 0 || self.day_end > self.succession.share.window.last.end() {
            return Ok(());
        }
        // Tables that this run does not write may still have provisional rows.
        let end = self.succession.stored_end(self.driver.time());
        let checkpoint = self.succession.checkpoint(self.driver.time(), ended, end);
        self.succession.save(&checkpoint, &self.driver.save()?, harvest.draft.dir())
    }

    /// `ended` is as the merge left it.
    pub fn finish(mut self, ended: &[Option<i64>], harvest: &mut Harvest, outcome: &mut Outcome) -> anyhow::Result<()> {
        if self.driver.time() == 0 {
            return Ok(());
        }
        let Some(ending) = self.succession.end(ended)? else { return Ok(()) };
        match (ending.input_end, ending.sequel) {
            (Some(end), sequel @ (Sequel::Nothing | Sequel::Withdrawn(_))) => {
                self.flush(ended, end, harvest)?;
                if self.job.selection.last_day.is_none() {
                    self.succession.share.played.end =
                        if let Sequel::Withdrawn(until) = sequel { until } else { end } + 2;
                }
            }
            (input_end, _) => {
                self.save_day(ended, harvest)?;
                let limit = input_end.map_or(self.succession.share.window.stop(), |end| end + 1);
                self.succession.share.played.end = limit;
                let (driver, mut ear) = self.with_ear(harvest);
                driver.pass_time(limit, &mut ear)?;
            }
        }
        self.succession.claim(&ending, &self.keeper, outcome);
        Ok(())
    }

    /// Ends the input at `time`. The checkpoint has the state from before that, for the run that continues it.
    fn flush(&mut self, ended: &[Option<i64>], time: i64, harvest: &mut Harvest) -> anyhow::Result<()> {
        let (last_record, state, mut days) = (self.driver.time(), self.driver.save()?, BTreeSet::new());
        let is_in_range = Day::of(time) <= self.succession.share.window.last;
        if !is_in_range {
            self.save_day(ended, harvest)?;
        }
        let (driver, ear) = self.with_ear(harvest);
        let mut ear = Ear { days: Some(&mut days), ..ear };
        driver.pass_time(time + 1, &mut ear)?;
        driver.end_at(time + 1, &mut ear)?;
        self.succession.days.extend(&days);
        if is_in_range {
            let end = End { time, days: days.into_iter().collect() };
            let checkpoint = self.succession.checkpoint(last_record, ended, Some(end));
            self.succession.save(&checkpoint, &state, harvest.draft.dir())?;
        }
        Ok(())
    }
}
