//! What is kept for one venue as a whole: its clock, its lag, its races, and what its decoder passed over.

use serde::{Deserialize, Serialize};
use tickwell_tables::Text;
use tickwell_tables::rows::flags;

use super::clock::{Period, VenueClock};
use super::emit::Emit;
use super::races::Races;
use crate::market::{EventKind, SECOND};

/// A channel that is skipped at all is skipped constantly, so it is reported in sums.
const SKIPS_REPORTED_EVERY: i64 = 10 * SECOND;

/// A connection that has been silent for this long has no backlog.
const LAG_FORGOTTEN_AFTER: i64 = 10 * SECOND;

#[derive(Default, Serialize, Deserialize)]
pub struct Feed {
    pub clock: VenueClock,
    /// The venue time at which timers are next looked at.
    pub deadline: i64,
    /// The same without those of time bars.
    #[serde(default)]
    pub other_deadline: i64,
    /// The connections whose last message lagged, with the venue clock at that message.
    lagging: Vec<(u32, i64)>,
    skips: Skips,
    pub races: Races,
    /// When silent channels are looked for.
    pub silence_checks: Period,
}

#[derive(Default, Serialize, Deserialize)]
struct Skips {
    count: u64,
    example: String,
    reports: Period,
}

impl Feed {
    pub fn wake_at(&mut self, venue_time: i64) {
        (self.deadline, self.other_deadline) = (self.deadline.min(venue_time), self.other_deadline.min(venue_time));
    }

    #[inline]
    pub fn is_lagging(&self) -> bool {
        !self.lagging.is_empty()
    }

    /// Those of its rows.
    #[inline]
    pub fn flags(&self) -> u32 {
        if self.is_lagging() { flags::LAGGING } else { 0 }
    }

    #[inline]
    pub fn set_lagging(&mut self, connection: u32, since: Option<i64>) {
        self.lagging.retain(|entry| entry.0 != connection);
        if let Some(since) = since {
            self.lagging.push((connection, since));
            self.wake_at(since + LAG_FORGOTTEN_AFTER);
        }
    }

    pub fn skipped(&mut self, name: &Text<40>, count: u32, emit: &mut Emit) {
        if self.skips.count == 0 {
            name.as_str().clone_into(&mut self.skips.example);
        }
        self.skips.count += u64::from(count);
        self.report_skips_if_due(emit);
    }

    pub fn on_time(&mut self, emit: &mut Emit) {
        self.lagging.retain(|entry| entry.1 + LAG_FORGOTTEN_AFTER > emit.clock);
        self.lagging.iter().for_each(|entry| emit.wake_at(entry.1 + LAG_FORGOTTEN_AFTER));
        self.report_skips_if_due(emit);
        self.races.on_time(emit);
    }

    fn report_skips_if_due(&mut self, emit: &mut Emit) {
        if self.skips.count > 0 && self.skips.reports.has_turned(SKIPS_REPORTED_EVERY, emit) {
            self.report_skips(emit);
        }
    }

    pub fn report_skips(&mut self, emit: &mut Emit) {
        let (count, example) = (std::mem::take(&mut self.skips.count), &self.skips.example);
        if count > 0 {
            emit.report(EventKind::Skipped, count, format_args!("unknown channels or fields, such as: {example}"));
        }
    }
}
