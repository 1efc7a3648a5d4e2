//! The monitoring tables. Each is written in rounds: the rows of one round share their times, and the last is
//! flagged `last_in_message`.

use tickwell_tables::rows::Time;
use tickwell_tables::write::TableWriter;
use tickwell_tables::{Row, Text, row};

pub use super::kafka::KafkaStats;
pub use super::polls::PollStats;
use super::streams::StreamStats;

/// The monitoring tables exist only live, and have no part in equal results.
pub const TABLES: [&str; 8] = [
    VenueStats::TABLE,
    RingStats::TABLE,
    ShardStats::TABLE,
    ArchiveStats::TABLE,
    FeedMember::TABLE,
    PollStats::TABLE,
    StreamStats::TABLE,
    KafkaStats::TABLE,
];

/// The size of their files.
pub fn table_bytes() -> u64 {
    fn of<T: MonitorRow>() -> u64 {
        TableWriter::bytes_needed(&T::schema(), T::LOG_ROWS, 1)
    }
    of::<VenueStats>()
        + of::<RingStats>()
        + of::<ShardStats>()
        + of::<ArchiveStats>()
        + of::<FeedMember>()
        + of::<PollStats>()
        + of::<StreamStats>()
        + of::<KafkaStats>()
}

pub trait MonitorRow: Row {
    const TABLE: &str;
    /// At least two rounds.
    const LOG_ROWS: usize;
}

row! {
    /// A venue, over all shards. Counts are since the start; rates and lags are over the last round.
    VenueStats {
        venue: Text<24>,
        /// Those that are open.
        connections: u64,
        /// Those that its unpaused feeds need.
        connections_wanted: u64,
        disconnects: u64,
        /// Rows of `feed_events`: of the kinds `gap` and `crossed`; `trade_gap`; `refused`; `failed`.
        gaps: u64,
        trade_gaps: u64,
        refusals: u64,
        failures: u64,
        messages: u64,
        bytes: u64,
        messages_per_second: f64,
        bytes_per_second: f64,
        /// Nanoseconds from the venue's send time to the receive time. Null if no message had a send time.
        mean_lag: f64,
        max_lag: f64,
        /// Nanoseconds without a message, to the nearest round.
        silence: u64,
    }
}

impl MonitorRow for VenueStats {
    const TABLE: &str = "venue_stats";
    const LOG_ROWS: usize = 1024;
}

row! {
    /// A ring of a shard, in bytes.
    RingStats {
        shard: u64,
        /// What it leads to: `state`, `features`, `latency` or `recorder`.
        ring: Text<16>,
        depth: u64,
        /// The greatest depth seen in the last round.
        peak: u64,
        capacity: u64,
    }
}

impl MonitorRow for RingStats {
    const TABLE: &str = "ring_stats";
    const LOG_ROWS: usize = 1024;
}

row! {
    /// A shard and its recorder.
    ShardStats {
        shard: u64,
        started: Time,
        /// `CLOCK_MONOTONIC` in nanoseconds, which tells the row's age even if the system clock has stepped.
        monotonic_time: u64,
        /// Messages that are missing from the latency histograms.
        unsampled: u64,
        /// 1 if the shard has a recorder.
        recording: u64,
        bytes_recorded: u64,
        inputs_dropped: u64,
        /// Nanoseconds since the recorder last dropped an input. Null if it never has.
        since_drop: f64,
        /// Empty while the recorder works.
        recorder_error: Text<200>,
    }
}

impl MonitorRow for ShardStats {
    const TABLE: &str = "shard_stats";
    const LOG_ROWS: usize = 256;
}

row! {
    /// The archiver, if there is one. Counts are since the start.
    ArchiveStats {
        /// Those that have been committed.
        rows: u64,
        /// As far as they could be counted, which a killed run's cannot.
        rows_missed: u64,
        gaps: u64,
        /// Nanoseconds since the last commit, or since the start.
        age: u64,
        /// Nanoseconds since the last gap was found. Null if none has been.
        since_gap: f64,
        /// Empty while the archiver works.
        error: Text<400>,
        /// With the command that fills it.
        last_gap: Text<1200>,
    }
}

impl MonitorRow for ArchiveStats {
    const TABLE: &str = "archive_stats";
    const LOG_ROWS: usize = 64;
}

row! {
    /// An instrument and its feed. A round is written only when the feeds change.
    FeedMember {
        venue: Text<24>,
        feed: Text<64>,
        shard: u64,
        paused: u64,
    }
}

impl MonitorRow for FeedMember {
    const TABLE: &str = "feeds";
    const LOG_ROWS: usize = 8192;
}
