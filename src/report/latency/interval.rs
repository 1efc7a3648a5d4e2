//! The latencies of one stretch of time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Sample;
use crate::market::{HOUR, MessageKind};
use crate::venue;

/// Of nanoseconds.
pub type Histogram = hdrhistogram::Histogram<u64>;

/// Values are kept to within 1%. A third digit would make every file eight times as large.
const SIGNIFICANT_DIGITS: u8 = 2;

/// Of each source, so that snapshots do not crowd out the slowest quotes.
const SLOWEST_KEPT: usize = 5;

/// In the order that a message goes through them, and then the sum of tickwell's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Lag,
    Kernel,
    Decode,
    State,
    Features,
    Total,
}

impl Stage {
    pub const ALL: [Self; 6] = [Self::Lag, Self::Kernel, Self::Decode, Self::State, Self::Features, Self::Total];

    pub fn name(self) -> &'static str {
        ["lag", "kernel", "decode", "state", "features", "total"][self as usize]
    }
}

/// One kind of message from one venue, by their places in the registry and in [`MessageKind::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    venue: usize,
    kind: usize,
}

impl Source {
    pub fn named(venue: &str, kind: &str) -> Option<Self> {
        let kind = MessageKind::ALL.iter().position(|known| known.name() == kind)?;
        Some(Self { venue: venue::index_of(venue)?.into(), kind })
    }

    pub fn venue(self) -> &'static str {
        venue::VENUES[self.venue].traits().name
    }

    pub fn kind(self) -> &'static str {
        MessageKind::ALL[self.kind].name()
    }

    /// Names a histogram, in the logs and as a file.
    pub(super) fn tag(self, stage: Stage) -> String {
        format!("{}.{}.{}", self.venue(), self.kind(), stage.name())
    }
}

/// One of the slowest messages.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slow {
    pub event_id: u64,
    pub recv_time: i64,
    /// By [`Stage`].
    pub spans: [Option<i64>; Stage::ALL.len()],
}

impl Slow {
    /// From reaching the machine, as far as that is known, to the last row.
    pub fn delay(&self) -> i64 {
        self.spans[Stage::Kernel as usize].unwrap_or(0).saturating_add(self.spans[Stage::Total as usize].unwrap_or(0))
    }
}

#[derive(Clone)]
pub struct Latencies {
    /// By [`Stage`].
    pub histograms: [Histogram; Stage::ALL.len()],
    /// Slowest first.
    pub slowest: Vec<Slow>,
    /// Messages that by the two clocks arrived before they were sent. Their lag counts as 0.
    pub early: u64,
}

impl Default for Latencies {
    fn default() -> Self {
        Self { histograms: Stage::ALL.map(|_| empty_histogram()), slowest: Vec::new(), early: 0 }
    }
}

fn empty_histogram() -> Histogram {
    Histogram::new(SIGNIFICANT_DIGITS).expect("two digits are allowed")
}

fn add_histogram(sum: &mut Histogram, other: &Histogram) {
    sum.add(other).expect("histograms grow as needed, and those from files have been checked");
}

impl Latencies {
    #[inline]
    fn rank(&mut self, message: Slow) {
        if self.slowest.get(SLOWEST_KEPT - 1).is_none_or(|last| last.delay() < message.delay()) {
            self.slowest.insert(self.slowest.partition_point(|it| it.delay() >= message.delay()), message);
            self.slowest.truncate(SLOWEST_KEPT);
        }
    }
}

#[derive(Clone, Default)]
pub struct Interval {
    /// Since the appliance started.
    pub start: Duration,
    pub length: Duration,
    pub sources: BTreeMap<Source, Latencies>,
    /// Messages that came too fast to be sampled.
    pub unsampled: u64,
}

impl Interval {
    #[inline]
    pub fn record(&mut self, &Sample { event_id, recv_time, arrival, after }: &Sample) {
        let Some(venue) = arrival.venue() else { return };
        let [decoded, state, total] = after.map(i64::from);
        let own = [decoded, (state - decoded).max(0), (total - state).max(0), total].map(Some);
        let spans = [arrival.lag(), arrival.kernel_wait().map(i64::from), own[0], own[1], own[2], own[3]];
        let latencies = self.sources.entry(Source { venue, kind: arrival.kind() }).or_default();
        for (histogram, span) in latencies.histograms.iter_mut().zip(spans) {
            if let Some(span) = span {
                histogram.record(span.clamp(0, HOUR) as u64).expect("histograms grow as needed");
            }
        }
        latencies.early += u64::from(arrival.lag().is_some_and(|lag| lag < 0));
        latencies.rank(Slow { event_id, recv_time, spans });
    }

    /// Adds a later interval.
    pub fn extend(&mut self, later: &Self) {
        if self.length.is_zero() {
            self.start = later.start;
        }
        self.length = self.length.saturating_add(later.length);
        self.unsampled = self.unsampled.saturating_add(later.unsampled);
        for (source, more) in &later.sources {
            let sum = self.sources.entry(*source).or_default();
            sum.histograms.iter_mut().zip(&more.histograms).for_each(|(sum, more)| add_histogram(sum, more));
            more.slowest.iter().for_each(|message| sum.rank(*message));
            sum.early = sum.early.saturating_add(more.early);
        }
    }

    /// Those that hold anything.
    pub fn histograms(&self) -> impl Iterator<Item = (Source, Stage, &Histogram)> {
        let all = self.sources.iter().flat_map(|(source, latencies)| {
            Stage::ALL.into_iter().zip(&latencies.histograms).map(|(stage, histogram)| (*source, stage, histogram))
        });
        all.filter(|entry| !entry.2.is_empty())
    }

    /// One stage, over all sources.
    pub fn merged(&self, stage: Stage) -> Histogram {
        let mut sum = empty_histogram();
        self.sources.values().for_each(|it| add_histogram(&mut sum, &it.histograms[stage as usize]));
        sum
    }
}
