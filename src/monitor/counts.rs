//! Turns what the cold thread sees of the shards into the rows of a round.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwell_tables::Text;
use tickwell_tables::rows::Header;

use super::meters::{Counter, Meters, VenueMeters};
use super::rows::{RingStats, ShardStats, VenueStats};
use super::{RecorderReport, monotonic_time};
use crate::market::redact;

#[derive(Default)]
pub struct ShardCounts {
    pub meters: Arc<Meters>,
    rings: BTreeMap<&'static str, RingStats>,
    recorder: Option<RecorderReport>,
    last_drop: Option<Instant>,
}

impl ShardCounts {
    pub fn see_ring(&mut self, name: &'static str, (depth, capacity): (u64, u64)) {
        if capacity > 0 {
            let ring = self.rings.entry(name).or_insert_with(bytemuck::Zeroable::zeroed);
            *ring = RingStats { ring: Text::new(name), depth, peak: ring.peak.max(depth), capacity, ..*ring };
        }
    }

    pub fn see_recorder(&mut self, report: Option<RecorderReport>) {
        let dropped = |report: &Option<RecorderReport>| report.as_ref().map_or(0, |it| it.inputs_dropped);
        if dropped(&report) > dropped(&self.recorder) {
            self.last_drop = Some(Instant::now());
        }
        match &report {
            Some(report) => self.see_ring("recorder", (report.ring_bytes, report.ring_capacity_bytes)),
            None => drop(self.rings.remove("recorder")),
        }
        self.recorder = report;
    }

    /// Starts the peaks afresh.
    pub fn ring_rows(&mut self, shard: u64) -> impl Iterator<Item = RingStats> {
        self.rings.values_mut().map(move |ring| RingStats {
            shard,
            peak: std::mem::take(&mut ring.peak).max(ring.depth),
            ..*ring
        })
    }

    pub fn row(&self, shard: u64, started: i64) -> ShardStats {
        let recorder = self.recorder.clone().unwrap_or_default();
        ShardStats {
            header: Header::default(),
            shard,
            started,
            monotonic_time: monotonic_time(),
            unsampled: self.meters.unsampled.get(),
            recording: self.recorder.is_some().into(),
            bytes_recorded: recorder.bytes_written,
            inputs_dropped: recorder.inputs_dropped,
            since_drop: self.last_drop.map_or(f64::NAN, |at| at.elapsed().as_nanos() as f64),
            recorder_error: Text::new(&redact(&recorder.error.unwrap_or_default())),
        }
    }
}

/// A venue's counts at the last round, and its lags since.
#[derive(Default)]
pub struct VenueCounts {
    messages: u64,
    bytes: u64,
    pub silence: Duration,
    lags: u64,
    lag_sum: f64,
    max_lag: Option<i64>,
}

impl VenueCounts {
    #[inline]
    pub fn see_lag(&mut self, lag: i64) {
        self.lags += 1;
        self.lag_sum += lag as f64;
        self.max_lag = self.max_lag.max(Some(lag));
    }

    /// Ends a round of length `span`. `meters` are the venue's in each shard.
    pub fn row<'a>(
        &mut self,
        venue: &str,
        meters: impl Iterator<Item = &'a VenueMeters> + Clone,
        span: Duration,
    ) -> VenueStats {
        let sum = |counter: fn(&VenueMeters) -> &Counter| meters.clone().map(|it| counter(it).get()).sum::<u64>();
        let (messages, bytes, disconnects) = (sum(|it| &it.messages), sum(|it| &it.bytes), sum(|it| &it.disconnects));
        let silence = if messages == self.messages { self.silence + span } else { Duration::ZERO };
        let last = std::mem::replace(self, Self { messages, bytes, silence, ..Self::default() });
        VenueStats {
            header: Header::default(),
            venue: Text::new(venue),
            connections: sum(|it| &it.connects).saturating_sub(disconnects),
            disconnects,
            messages,
            bytes,
            messages_per_second: (messages - last.messages) as f64 / span.as_secs_f64(),
            bytes_per_second: (bytes - last.bytes) as f64 / span.as_secs_f64(),
            mean_lag: last.lag_sum / last.lags as f64,
            max_lag: last.max_lag.map_or(f64::NAN, |lag| lag as f64),
            silence: silence.as_nanos() as u64,
        }
    }
}
