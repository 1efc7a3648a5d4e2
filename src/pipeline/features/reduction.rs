//! The values of one tick feature, gathered by bar.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::Bar;

use crate::formula::{Partial, Reduce};
use crate::market::SECOND;
use crate::state::bars::TimeRule;
use crate::state::progress::align;

/// How much later than its `grace` a time bar may close, as venues hold trades back.
const MAX_HELD: i64 = 2 * SECOND;

/// The most intervals that one feature keeps for time bars that are yet to close.
const MAX_INTERVALS: i64 = 1 << 17;

#[derive(Serialize, Deserialize)]
pub enum Reduction {
    /// The ticks since the last threshold bar, unless some of them came before this did.
    ByArrival(Option<Partial>),
    ByTime(Intervals),
    /// `last` of a feature that changes between ticks. For time bars, it has the values at the ends that ticks have passed.
    AtClose(Option<Intervals>),
}

#[derive(Serialize, Deserialize)]
pub struct Intervals {
    length: i64,
    most: usize,
    /// By start, in order.
    kept: VecDeque<(i64, Partial)>,
    /// Earlier intervals are done with. Keeping only their later ticks would give a wrong value.
    floor: i64,
    /// The interval of the next tick may have had others before this began.
    begins_late: bool,
}

impl Reduction {
    pub fn new(rule: Option<TimeRule>, reduce: Reduce, is_timed: bool) -> Self {
        match rule {
            _ if is_timed && reduce == Reduce::Last => Self::AtClose(rule.map(|rule| Intervals::new(rule, 0))),
            // A late trade can make the first row of an interval that had none.
            Some(rule) => Self::ByTime(Intervals::new(rule, rule.lateness)),
            None => Self::ByArrival(Some(Partial::default())),
        }
    }

    /// It has not seen all the ticks of the bar under way, so that bar gets null.
    pub fn begin_late(&mut self) {
        match self {
            Self::ByArrival(partial) => *partial = None,
            Self::ByTime(intervals) => intervals.begins_late = true,
            Self::AtClose(_) => {}
        }
    }

    /// A tick at `time` is about to follow those up to `last`.
    #[inline(always)]
    pub fn pass(&mut self, last: i64, time: i64, mut read_at: impl FnMut(i64) -> f64) {
        let Self::AtClose(Some(intervals)) = self else { return };
        let length = intervals.length;
        let mut start = intervals.start_of(last.max(time - length * intervals.most as i64).max(intervals.floor));
        while start + length <= time {
            intervals.add(Reduce::Last, start, read_at(start + length));
            start += length;
        }
    }

    #[inline(always)]
    pub fn add(&mut self, reduce: Reduce, time: i64, value: f64) {
        match self {
            Self::ByArrival(Some(partial)) => reduce.add(partial, value),
            Self::ByTime(intervals) => intervals.add(reduce, time, value),
            Self::ByArrival(None) | Self::AtClose(_) => {}
        }
    }

    /// A tick that came before is shown again at `time`. It is in no bar, but tells which interval is under way.
    pub fn repeat(&mut self, time: i64) {
        if let Self::ByTime(intervals) = self {
            intervals.begin_after(intervals.start_of(time));
        }
    }

    /// `last` is the time of the latest tick.
    pub fn close(&mut self, reduce: Reduce, bar: &Bar, last: i64, read_at: impl FnOnce(i64) -> f64) -> f64 {
        match self {
            Self::ByArrival(partial) => reduce.result(partial.replace(Partial::default()).unwrap_or_default()),
            Self::ByTime(intervals) => reduce.result(intervals.take(bar.open_time)),
            Self::AtClose(None) => read_at(bar.close_time),
            Self::AtClose(Some(intervals)) => {
                let sample = reduce.result(intervals.take(bar.open_time));
                intervals.floor = intervals.floor.max(bar.close_time);
                if last < bar.close_time { read_at(bar.close_time) } else { sample }
            }
        }
    }
}

impl Intervals {
    fn new(rule: TimeRule, lateness: i64) -> Self {
        let most = ((rule.grace + MAX_HELD + lateness) / rule.interval + 3).min(MAX_INTERVALS) as usize;
        Self {
            length: rule.interval,
            most,
            kept: VecDeque::with_capacity(most.min(127) + 1),
            floor: 0,
            begins_late: false,
        }
    }

    fn start_of(&self, time: i64) -> i64 {
        align(time, self.length)
    }

    #[inline(always)]
    fn add(&mut self, reduce: Reduce, time: i64, value: f64) {
        match self.kept.back_mut() {
            Some((start, partial)) if (*start..*start + self.length).contains(&time) => reduce.add(partial, value),
            _ if time >= self.floor => self.add_to_another(reduce, self.start_of(time), value),
            _ => {}
        }
    }

    /// If it began late, it gives up the interval from `start`, and says so.
    fn begin_after(&mut self, start: i64) -> bool {
        if self.begins_late {
            self.kept.clear();
            self.floor = self.floor.max(start + self.length);
        }
        std::mem::take(&mut self.begins_late)
    }

    fn add_to_another(&mut self, reduce: Reduce, start: i64, value: f64) {
        if self.begin_after(start) {
            return;
        }
        let place = self.kept.binary_search_by_key(&start, |interval| interval.0).unwrap_or_else(|place| {
            self.kept.insert(place, (start, Partial::default()));
            place
        });
        reduce.add(&mut self.kept[place].1, value);
        if self.kept.len() > self.most
            && let Some((oldest, _)) = self.kept.pop_front()
        {
            self.floor = self.floor.max(oldest + self.length);
        }
    }

    fn take(&mut self, start: i64) -> Partial {
        let place = self.kept.binary_search_by_key(&start, |interval| interval.0).ok();
        place.and_then(|place| self.kept.remove(place)).map_or(Partial::default(), |interval| interval.1)
    }
}
