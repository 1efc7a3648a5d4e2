//! Kafka in `status` and in the metrics.

use tickwell_tables::rows::Time;
use tickwell_tables::{Text, row};

use super::metrics::{Metric, flag};
use super::rows::MonitorRow;
use super::status::loss_or_error;
use crate::report::text::Grid;

row! {
    /// A topic that is written or read. Counts are since the start.
    KafkaStats {
        /// `sink`, `forward`, `follow` or `poll`.
        role: Text<16>,
        /// Of a sink's table, or of a poll.
        name: Text<128>,
        topic: Text<128>,
        /// `starting`, `running`, `failing`, `paused` or `stopped`.
        state: Text<16>,
        /// Those that the brokers have confirmed, or that have been read.
        messages: u64,
        /// Those that wait to be confirmed.
        pending: u64,
        /// Rows or inputs that did not get out; messages that were lost or refused on the way in.
        missed: u64,
        /// Lines, trades and quotes that were dropped for having come before.
        repeats: u64,
        gaps: u64,
        /// Nanoseconds since the last gap was found. Null if none has been.
        since_gap: f64,
        /// All that was received before this has been confirmed, or counted as missed.
        confirmed_until: Time,
        /// Empty while it works.
        error: Text<320>,
        last_gap: Text<640>,
    }
}

impl MonitorRow for KafkaStats {
    const TABLE: &str = "kafka_stats";
    const LOG_ROWS: usize = 256;
}

impl KafkaStats {
    /// What the log and `status` call it.
    pub fn subject(&self) -> String {
        match self.name.as_str() {
            "" => format!("Kafka {} of topic {}", self.role, self.topic),
            name => format!("Kafka {} {name} of topic {}", self.role, self.topic),
        }
    }

    pub fn has_new_gap(&self) -> bool {
        loss_or_error(self.since_gap, "").is_some()
    }

    pub(super) fn problem(&self) -> Option<String> {
        Some(format!("{}: {}", self.subject(), loss_or_error(self.since_gap, self.error.as_str())?))
    }
}

pub(super) const METRICS: &[Metric<KafkaStats>] = &[
    ("kafka_failing", "1 if it has an error, or found a gap in the last minute.", |it| flag(it.problem().is_some())),
    ("kafka_messages_total", "Messages that the brokers have confirmed, or that were read.", |it| it.messages as f64),
    ("kafka_pending_messages", "Messages that wait to be confirmed.", |it| it.pending as f64),
    ("kafka_missed_total", "Rows and inputs not sent, and messages lost or refused.", |it| it.missed as f64),
    ("kafka_repeats_total", "Lines, trades and quotes dropped as repeats.", |it| it.repeats as f64),
    ("kafka_gaps_total", "Times that something was found to be missing.", |it| it.gaps as f64),
];

pub(super) fn grid(topics: &[KafkaStats]) -> Grid {
    let rows = topics.iter().map(|it| {
        let [messages, pending, missed, repeats] =
            [it.messages, it.pending, it.missed, it.repeats].map(|count| count.to_string());
        let subject = format!("{} {}", it.role, it.name);
        [subject, it.topic.to_string(), it.state.to_string(), messages, pending, missed, repeats]
    });
    Grid::new(["kafka", "topic", "state", ">messages", ">pending", ">missed", ">repeats"], rows)
}
