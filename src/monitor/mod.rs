//! Monitoring. The cold thread writes counters and latency histograms beside the market data, and `status`, `top` and
//! the metrics read only those, so they also work on the files of a process that has ended.

mod counts;
mod meters;
mod rounds;
pub mod rows;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rtrb::Consumer;
use rustix::time::{ClockId, clock_gettime};
use tickwell_tables::Text;
use tickwell_tables::rows::Header;
use tickwell_tables::write::Folder;

use crate::feed::Feed;
use crate::report::latency::{Recorder, Sample};
use crate::venue;
use counts::{ShardCounts, VenueCounts};
pub use meters::{Meters, RingMeter};
use rounds::RoundWriter;
use rows::{FeedMember, RingStats, ShardStats, VenueStats};

const ROUND: Duration = Duration::from_secs(1);

/// A feed, as the monitoring shows it. Those of one name are one feed, spread over shards.
pub struct FeedReport<'a> {
    pub name: &'a str,
    pub feed: &'a Feed,
    pub paused: bool,
}

/// The state of a shard's recorder. Counts are since it started.
#[derive(Clone, Debug, Default)]
pub struct RecorderReport {
    pub ring_bytes: u64,
    pub ring_capacity_bytes: u64,
    pub bytes_written: u64,
    pub inputs_dropped: u64,
    /// Why it is not recording now.
    pub error: Option<String>,
}

/// The cold thread's side of the monitoring.
pub struct Monitor {
    latency: Recorder,
    shards: Vec<ShardCounts>,
    /// By place in the registry.
    venues: [VenueCounts; venue::VENUES.len()],
    /// Empty in a replay, which shows each venue that has sent something.
    members: Vec<FeedMember>,
    venue_table: RoundWriter<VenueStats>,
    ring_table: RoundWriter<RingStats>,
    shard_table: RoundWriter<ShardStats>,
    feed_table: RoundWriter<FeedMember>,
    started: i64,
    last_round: Instant,
}

impl Monitor {
    /// Creates tables, so it comes before [`Folder::remove_stale`]. `dir` is the folder's.
    pub fn new(folder: &Folder, dir: &Path, shards: usize) -> anyhow::Result<Self> {
        let mut monitor = Self {
            latency: Recorder::new(dir)?,
            shards: (0..shards).map(|_| ShardCounts::default()).collect(),
            venues: Default::default(),
            members: Vec::new(),
            venue_table: RoundWriter::create(folder)?,
            ring_table: RoundWriter::create(folder)?,
            shard_table: RoundWriter::create(folder)?,
            feed_table: RoundWriter::create(folder)?,
            started: wall_time(),
            last_round: Instant::now(),
        };
        monitor.publish_round();
        Ok(monitor)
    }

    /// Starts, moves or stops the metrics server. If it fails, the one that was running stays.
    pub fn serve_metrics(&mut self, address: Option<SocketAddr>) -> anyhow::Result<()> {
        anyhow::ensure!(address.is_none(), "this build cannot serve metrics");
        Ok(())
    }

    /// Call it with all the feeds, at the start and whenever one comes, goes, pauses or resumes.
    pub fn report_feeds<'a>(&mut self, feeds: impl IntoIterator<Item = FeedReport<'a>>) {
        let members = |FeedReport { name, feed, paused }| {
            feed.instruments().map(move |instrument| FeedMember {
                header: Header { instrument: instrument.id(), ..Header::default() },
                venue: Text::new(&instrument.venue),
                feed: Text::new(name),
                shard: feed.shard as u64,
                paused: paused.into(),
            })
        };
        self.members = feeds.into_iter().flat_map(members).collect();
        self.feed_table.publish(wall_time(), self.members.iter().copied());
    }

    /// Call it as often as [`Self::take`]. `None` says that the shard is not being recorded.
    pub fn report_recorder(&mut self, shard: usize, report: Option<RecorderReport>) {
        self.shards[shard].see_recorder(report);
    }

    /// Empties a shard's ring of samples, and looks at its other rings. Call it every few milliseconds.
    pub fn take(&mut self, shard: usize, samples: &mut Consumer<Sample>, meters: &Arc<Meters>) {
        let (shard, waiting) = (&mut self.shards[shard], samples.slots());
        shard.meters = meters.clone();
        shard.see_ring("state", meters.rings[0].read());
        shard.see_ring("features", meters.rings[1].read());
        let bytes = |samples: usize| (samples * size_of::<Sample>()) as u64;
        shard.see_ring("latency", (bytes(waiting), bytes(samples.buffer().capacity())));
        for sample in samples.read_chunk(waiting).into_iter().flatten() {
            if let (Some(venue), Some(lag)) = (sample.arrival.venue(), sample.arrival.lag()) {
                self.venues[venue].see_lag(lag);
            }
            self.latency.record(&sample);
        }
    }

    /// Publishes, once a second.
    pub fn visit(&mut self) {
        if self.last_round.elapsed() >= ROUND {
            self.publish_round();
            // The tables matter more than their histograms, so a failure here is left for the last save to report.
            let _ = self.save_latency();
        }
    }

    /// Publishes the final counts.
    pub fn finish(mut self) -> anyhow::Result<()> {
        self.publish_round();
        self.save_latency()
    }

    fn save_latency(&mut self) -> anyhow::Result<()> {
        self.latency.save(self.shards.iter().map(|shard| shard.meters.unsampled.get()).sum())
    }

    fn publish_round(&mut self) {
        let (time, span) = (wall_time(), std::mem::replace(&mut self.last_round, Instant::now()).elapsed());
        let venues = venue::names().zip(&mut self.venues).enumerate().filter_map(|(index, (name, counts))| {
            let row = counts.row(name, self.shards.iter().map(|shard| &shard.meters.venues[index]), span);
            let mut members = self.members.iter().filter(|member| member.venue == row.venue);
            if members.clone().all(|member| member.paused == 1) {
                // Or the venue would seem to have been silent for long, as soon as a feed of it starts.
                counts.silence = Duration::ZERO;
            }
            (members.next().is_some() || self.members.is_empty() && row.messages > 0).then_some(row)
        });
        self.venue_table.publish(time, venues);
        self.ring_table.publish(time, self.shards.iter_mut().zip(0..).flat_map(|(it, shard)| it.ring_rows(shard)));
        self.shard_table.publish(time, self.shards.iter().zip(0..).map(|(it, shard)| it.row(shard, self.started)));
    }
}

fn wall_time() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}

fn monotonic_time() -> u64 {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).map_or(0, |time| time.as_nanos() as u64)
}
