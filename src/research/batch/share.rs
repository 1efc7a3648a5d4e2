//! Which rows of its range a lane writes.

use std::ops::Range;

use super::window::Window;
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::store::Claim;

/// The rows that a lane writes, and so replaces.
#[derive(Clone)]
pub struct Share {
    pub window: Window,
    /// Receive times.
    pub played: Range<i64>,
    /// An earlier run's input ended, and it made stopgaps at these times. What follows from their start is made again,
    /// up to the end of the window.
    pub repair: Option<(Range<i64>, Window)>,
}

impl Share {
    /// Whether it has the rows of `recv_time` that are filed under `day`.
    #[inline]
    pub fn has(&self, day: Day, recv_time: i64) -> bool {
        self.own(day).contains(&recv_time) || self.repaired(day).contains(&recv_time)
    }

    /// Of all its rows, and of the stopgaps among them.
    pub fn claims(&self, instrument: &InstrumentName, tables: &[String], days: &[Day]) -> [Claim; 2] {
        [false, true].map(|is_repair| {
            let share = self.clone();
            let spans = Box::new(move |day| {
                let spans =
                    if is_repair { vec![share.stopgaps(day)] } else { vec![share.own(day), share.repaired(day)] };
                spans.into_iter().map(|times| (times.start, 0)..(times.end, 0)).collect()
            });
            Claim { instrument: instrument.clone(), tables: tables.to_vec(), days: days.to_vec(), spans, is_repair }
        })
    }

    #[inline]
    fn own(&self, day: Day) -> Range<i64> {
        let times = self.window.times(day);
        times.start.max(self.played.start)..times.end.min(self.played.end)
    }

    #[inline]
    fn repaired(&self, day: Day) -> Range<i64> {
        self.repair
            .as_ref()
            .map_or(0..0, |(stopgaps, window)| stopgaps.start..window.times(day).end.min(self.played.end))
    }

    fn stopgaps(&self, day: Day) -> Range<i64> {
        self.repair.as_ref().map_or(0..0, |(stopgaps, _)| stopgaps.start..stopgaps.end.min(self.repaired(day).end))
    }
}
