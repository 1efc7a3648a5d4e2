//! The bars around the day that is being labelled. It slides through the history, and reads each day once.

use std::ops::Range;

use anyhow::ensure;

use super::definition::{Horizon, Kind, MAX_HORIZON, Rule};
use super::extents::{Extent, Extents};
use super::outcome::Null;
use super::silence::Silences;
use super::stored::{FinalBar, StoredBars};
use crate::research::Day;

/// How far from a bar its labels look.
#[derive(Clone, Copy, Default)]
pub struct Sight {
    pub bars_behind: usize,
    pub bars_ahead: usize,
    pub time_ahead: i64,
    /// The least `max_gap`.
    pub tolerated_gap: Option<i64>,
}

pub struct Window<'a> {
    pub stored: StoredBars<'a>,
    pub sight: Sight,
    pub bars: Vec<FinalBar>,
    pub extents: Extents,
    silences: Silences<'a>,
    /// The next place in the stored days. `None` before the first is chosen.
    unread: Option<usize>,
}

/// The bars of a horizon, as places in the window. There is no hole among them.
#[derive(Clone, Copy)]
pub struct Path {
    /// The bar from whose close it starts.
    pub entry: usize,
    pub last: usize,
    /// The bar that shows `last` to be the last.
    pub witness: usize,
    pub end_time: i64,
}

impl Sight {
    pub fn widen(&mut self, rule: &Rule) {
        // A rank takes the other instruments' last prices, which can be of the day before.
        let behind = rule.volatility_window.unwrap_or(matches!(rule.kind, Kind::Rank(_)).into());
        self.bars_behind = self.bars_behind.max(behind);
        self.tolerated_gap = Some(self.tolerated_gap.map_or(rule.max_gap, |gap| gap.min(rule.max_gap)));
        match rule.horizon {
            Horizon::Bars(bars) => self.bars_ahead = self.bars_ahead.max(bars),
            Horizon::Duration(time) => self.time_ahead = self.time_ahead.max(time),
        }
    }
}

impl<'a> Window<'a> {
    pub fn new(stored: StoredBars<'a>, sight: Sight) -> Self {
        let silences = Silences::new(stored.store, stored.name);
        Self { stored, sight, bars: Vec::new(), extents: Extents::default(), silences, unread: None }
    }

    pub fn places_on(&self, day: Day) -> Range<usize> {
        self.bars.partition_point(|bar| bar.day < day)..self.bars.partition_point(|bar| bar.day <= day)
    }

    /// Holds all that is in sight from the bars of `day`, which is later than any before.
    pub fn move_to(&mut self, day: Day) -> anyhow::Result<()> {
        if self.unread.is_none() {
            let first = self.stored.reach_back(day, self.sight.bars_behind)?;
            self.unread = Some(self.stored.days.partition_point(|&other| other < first));
        }
        self.forget_before(day);
        while self.bars.last().is_none_or(|last| last.day < day) && self.read_next()? {
            self.forget_before(day);
        }
        let places = self.places_on(day);
        let Some(last) = self.bars[places.clone()].last().map(|bar| bar.close_time) else { return Ok(()) };
        while self.bars.len() < places.end + self.sight.bars_ahead && self.read_next()? {}
        if self.sight.time_ahead > 0 { self.read_past(last + self.sight.time_ahead, day) } else { Ok(()) }
    }

    /// Reads on from `day` until a bar closes after `time`.
    pub fn read_past(&mut self, time: i64, day: Day) -> anyhow::Result<()> {
        while self.bars.last().is_none_or(|last| last.close_time <= time) {
            let ahead = self.bars.len() - self.places_on(day).end;
            ensure!(ahead <= MAX_HORIZON, "a horizon holds more than {MAX_HORIZON} bars");
            if !self.read_next()? {
                break;
            }
        }
        Ok(())
    }

    fn forget_before(&mut self, day: Day) {
        let spent = self.places_on(day).start.saturating_sub(self.sight.bars_behind);
        // Only in large steps, so that each bar is moved but a few times.
        if spent > 0 && spent >= self.bars.len() / 4 {
            self.bars.drain(..spent);
            self.extents.forget(spent);
        }
    }

    /// False at the end of the history.
    fn read_next(&mut self) -> anyhow::Result<bool> {
        let place = self.unread.unwrap_or(0);
        let Some(&day) = self.stored.days.get(place) else { return Ok(false) };
        self.unread = Some(place + 1);
        for bar in self.stored.read(day)? {
            let mut gap = self.bars.last().map_or(0, |last| bar.open_time - last.close_time);
            if let Some(tolerated) = self.sight.tolerated_gap.filter(|_| !self.stored.is_timed) {
                gap = gap.max(self.silences.longest(bar.open_time, bar.close_time, tolerated)?);
            }
            let gap = if bar.is_sound { gap } else { i64::MAX };
            self.extents.push(Extent { high: bar.high, low: bar.low, known_time: bar.known_time, gap });
            self.bars.push(bar);
        }
        Ok(true)
    }

    pub fn path(&self, entry: usize, rule: &Rule) -> Result<Path, Null> {
        match rule.horizon {
            Horizon::Duration(time) => {
                let end_time = self.bars[entry].close_time + time;
                self.path_until(entry, self.closed_at(end_time, entry + 1) - 1, end_time, rule.max_gap)
            }
            Horizon::Bars(bars) => {
                let last = entry + bars;
                let end_time = self.bars.get(last).ok_or(Null::PastData)?.close_time;
                self.check(entry, last, rule.max_gap).map(|()| Path { entry, last, witness: last, end_time })
            }
        }
    }

    /// How many bars have closed at `time`. The search widens from `guess`, so a good one makes it short.
    pub fn closed_at(&self, time: i64, guess: usize) -> usize {
        let has_closed = |bar: &FinalBar| bar.close_time <= time;
        let (mut low, mut high, mut step) = (guess, guess, 1);
        while low > 0 && !has_closed(&self.bars[low - 1]) {
            (low, high, step) = (low.saturating_sub(step), low - 1, 2 * step);
        }
        while self.bars.get(high).is_some_and(has_closed) {
            (low, high, step) = (high + 1, self.bars.len().min(high + step), 2 * step);
        }
        low + self.bars[low..high].partition_point(has_closed)
    }

    /// `last` is the last bar to have closed at `end_time`.
    pub fn path_until(&self, entry: usize, last: usize, end_time: i64, max_gap: i64) -> Result<Path, Null> {
        // Several bars of another clock can close at the same time.
        let witness = last + usize::from(!self.stored.is_timed || self.bars[last].close_time < end_time);
        let next = self.bars.get(witness).ok_or(Null::PastData)?;
        self.check(entry, witness, max_gap)?;
        if last == entry && next.open_time < end_time {
            return Err(Null::TooFewBars);
        }
        Ok(Path { entry, last, witness, end_time })
    }

    /// Whether the bars from `first` to `last` are all there, and sound.
    pub fn check(&self, first: usize, last: usize, max_gap: i64) -> Result<(), Null> {
        match self.extents.over(first + 1..last + 1).gap {
            gap if gap == i64::MAX || !self.bars[first].is_sound => Err(Null::Incomplete),
            gap if gap > max_gap => Err(Null::Gap),
            _ => Ok(()),
        }
    }

    pub fn known_time(&self, first: usize, last: usize) -> i64 {
        self.extents.over(first..last + 1).known_time
    }

    pub fn return_over(&self, path: Path) -> f64 {
        let entry = self.bars[path.entry].close;
        (self.bars[path.last].close - entry) / entry
    }
}
