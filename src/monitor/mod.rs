//! Monitoring. The cold thread writes counters and latency histograms beside the market data, and `status`, `top` and
//! the metrics read only those, so they also work on the files of a process that has ended.

mod counts;
mod display;
mod events;
mod kafka;
pub mod log;
mod meters;
mod metrics;
mod polls;
mod rounds;
pub mod rows;
mod server;
mod status;
mod streams;
pub mod top;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use rtrb::Consumer;
use tickwell_tables::Text;
use tickwell_tables::rows::Header;
use tickwell_tables::write::Folder;

use crate::feed::Feed;
use crate::os::system_time;
use crate::report::latency::{Recorder, Sample};
use crate::venue;
use counts::{ShardCounts, VenueCounts};
use events::EventCounter;
pub use meters::{Meters, RingMeter};
use polls::PollBoard;
use rounds::RoundWriter;
use rows::{ArchiveStats, FeedMember, KafkaStats, RingStats, ShardStats, VenueStats};
use server::Server;
pub use status::{Status, Watcher};
use streams::StreamStats;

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
    dir: PathBuf,
    latency: Recorder,
    events: EventCounter,
    server: Option<Server>,
    shards: Vec<ShardCounts>,
    /// By place in the registry.
    venues: Vec<VenueCounts>,
    /// Empty in a replay, which shows each venue that has sent something.
    members: Vec<FeedMember>,
    /// Set it before each visit.
    pub archive: Option<ArchiveStats>,
    /// Likewise.
    pub kafka: Vec<KafkaStats>,
    archive_table: RoundWriter<ArchiveStats>,
    kafka_table: RoundWriter<KafkaStats>,
    venue_table: RoundWriter<VenueStats>,
    ring_table: RoundWriter<RingStats>,
    shard_table: RoundWriter<ShardStats>,
    feed_table: RoundWriter<FeedMember>,
    polls: PollBoard,
    stream_table: RoundWriter<StreamStats>,
    started: i64,
    last_round: Instant,
}

impl Monitor {
    /// Creates tables, so it comes before [`Folder::remove_stale`]. `dir` is the folder's.
    pub fn new(folder: &Folder, dir: &Path, shards: usize) -> anyhow::Result<Self> {
        let started = system_time();
        let mut monitor = Self {
            dir: dir.to_owned(),
            latency: Recorder::new(dir, started)?,
            events: EventCounter::new(dir),
            server: None,
            shards: (0..shards).map(|_| ShardCounts::default()).collect(),
            venues: venue::names().map(VenueCounts::new).collect(),
            members: Vec::new(),
            archive: None,
            kafka: Vec::new(),
            archive_table: RoundWriter::create(folder)?,
            kafka_table: RoundWriter::create(folder)?,
            venue_table: RoundWriter::create(folder)?,
            ring_table: RoundWriter::create(folder)?,
            shard_table: RoundWriter::create(folder)?,
            feed_table: RoundWriter::create(folder)?,
            polls: PollBoard::create(folder)?,
            stream_table: RoundWriter::create(folder)?,
            started,
            last_round: Instant::now(),
        };
        monitor.publish();
        Ok(monitor)
    }

    /// Starts, moves or stops the metrics server. If it fails, the one that was running stays.
    pub fn serve_metrics(&mut self, address: Option<SocketAddr>) -> anyhow::Result<()> {
        if self.server.as_ref().map(|server| server.address) != address {
            let start = |address| {
                Server::start(address, &self.dir).with_context(|| format!("cannot serve the metrics at {address}"))
            };
            self.server = address.map(start).transpose()?;
        }
        Ok(())
    }

    /// Call it with all the feeds, at the start and whenever one comes, goes, pauses or resumes.
    pub fn report_feeds<'a>(&mut self, feeds: impl IntoIterator<Item = FeedReport<'a>>) {
        self.members.clear();
        self.venues.iter_mut().for_each(|venue| venue.row.connections_wanted = 0);
        for FeedReport { name, feed, paused } in feeds {
            let venue = Text::new(feed.venue.traits().name);
            for counts in self.venues.iter_mut().filter(|counts| counts.row.venue == venue && !paused) {
                let sockets = feed.venue.sockets(&feed.subscription).len();
                counts.row.connections_wanted += (sockets * feed.settings.connections) as u64;
            }
            self.members.extend(feed.instruments().map(|instrument| FeedMember {
                header: Header { instrument: instrument.id(), ..Header::default() },
                venue,
                feed: Text::new(name),
                shard: feed.shard as u64,
                paused: paused.into(),
            }));
        }
        self.feed_table.publish(system_time(), self.members.iter().copied());
    }

    /// Call it with all the polls, every few milliseconds.
    pub fn report_polls(&mut self, reports: impl Iterator<Item = crate::poll::Report>) {
        self.polls.see(reports);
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

    /// Call it every few milliseconds. It publishes once a second.
    pub fn visit(&mut self) {
        if self.shards.iter_mut().fold(false, |has_changed, shard| shard.see_streams() | has_changed) {
            self.publish_streams(system_time());
        }
        self.events.count(&mut self.venues);
        // The tables matter more than their histograms, so the appliance goes on.
        if self.last_round.elapsed() >= ROUND
            && let Err(cause) = self.end_round()
        {
            tracing::warn!("{cause:#}");
        }
    }

    /// Publishes the final counts.
    pub fn finish(mut self) -> anyhow::Result<()> {
        self.events.count(&mut self.venues);
        self.end_round()
    }

    fn end_round(&mut self) -> anyhow::Result<()> {
        let length = std::mem::replace(&mut self.last_round, Instant::now()).elapsed();
        for (index, venue) in self.venues.iter_mut().enumerate() {
            venue.end_round(self.shards.iter().map(|shard| &shard.meters.venues[index]), length);
        }
        self.publish();
        self.latency.save(length, self.shards.iter().map(|shard| shard.meters.unsampled.get()).sum())
    }

    fn publish_streams(&mut self, time: i64) {
        let shards = self.shards.iter().zip(0..);
        self.stream_table.publish(
            time,
            shards.flat_map(|(it, shard)| it.streams.iter().map(move |it| StreamStats { shard, ..*it })),
        );
    }

    fn publish(&mut self) {
        let time = system_time();
        self.publish_streams(time);
        let is_shown = |row: &VenueStats| match &self.members[..] {
            [] => row.messages > 0,
            members => members.iter().any(|member| member.venue == row.venue),
        };
        self.venue_table.publish(time, self.venues.iter().map(|venue| venue.row).filter(is_shown));
        self.archive_table.publish(time, self.archive);
        self.kafka_table.publish(time, self.kafka.iter().copied());
        self.polls.publish();
        self.ring_table.publish(time, self.shards.iter_mut().zip(0..).flat_map(|(it, shard)| it.ring_rows(shard)));
        self.shard_table.publish(time, self.shards.iter().zip(0..).map(|(it, shard)| it.row(shard, self.started)));
    }
}
