//! A [`Status`] and the latency histograms in Prometheus's text format. `docs/monitoring.md` lists the metrics.

use std::fmt::Write;

use tickwell_tables::WriterState;

use super::rows::{ArchiveStats, RingStats, ShardStats, VenueStats};
use super::status::{Condition, FeedState, InstrumentState, Status};
use crate::report::latency::Report;

/// A name without its prefix, its help, and how to read it from a `T`. A counter's name ends in `_total`.
pub(super) type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

pub(super) fn flag(is_set: bool) -> f64 {
    u8::from(is_set).into()
}

const APPLIANCE: &[Metric<Status>] = &[
    ("healthy", "1 if `tickwell status` finds no problem.", |it| flag(it.problems().is_empty())),
    ("alive", "1 if every shard has a heartbeat.", |it| flag(it.writer == WriterState::Alive)),
    ("counters_age_seconds", "Time since the control thread wrote the counters.", |it| it.age as f64 / 1e9),
    ("start_time_seconds", "When the appliance started.", |it| {
        it.shards.first().map_or(f64::NAN, |shard| shard.started as f64 / 1e9)
    }),
];

const VENUES: &[Metric<VenueStats>] = &[
    ("messages_total", "WebSocket messages and REST responses.", |it| it.messages as f64),
    ("received_bytes_total", "Their payload.", |it| it.bytes as f64),
    ("connections", "Open WebSocket connections.", |it| it.connections as f64),
    ("connections_wanted", "Connections that the unpaused feeds need.", |it| it.connections_wanted as f64),
    ("disconnects_total", "Connections that have ended, planned replacements included.", |it| it.disconnects as f64),
    ("gaps_total", "Times that book or quote data was lost or crossed.", |it| it.gaps as f64),
    ("trade_gaps_total", "Times that trades were lost.", |it| it.trade_gaps as f64),
    ("refusals_total", "Messages that could not be read.", |it| it.refusals as f64),
    ("failures_total", "Requests and connection attempts that failed.", |it| it.failures as f64),
    ("lag_seconds", "Mean receive time minus the venue's send time, over the last second.", |it| it.mean_lag / 1e9),
    ("silence_seconds", "Time without a message, while a feed is not paused.", |it| it.silence as f64 / 1e9),
];

const FEEDS: &[Metric<FeedState>] = &[("feed_paused", "1 if the feed is paused.", |it| it.member.paused as f64)];

const INSTRUMENTS: &[Metric<InstrumentState>] = &[
    ("instrument_safe", "1 if the instrument is safe to act on.", |it| flag(it.condition == Condition::Safe)),
    ("instrument_failing", "1 if it is unsafe, and neither paused nor halted.", |it| flag(it.condition.is_failure())),
];

const RINGS: &[Metric<RingStats>] = &[
    ("ring_depth_bytes", "The greatest depth of the ring in the last second.", |it| it.peak as f64),
    ("ring_capacity_bytes", "The size of the ring.", |it| it.capacity as f64),
];

const SHARDS: &[Metric<ShardStats>] =
    &[("latency_unsampled_total", "Messages missing from the latency histograms.", |it| it.unsampled as f64)];

const RECORDERS: &[Metric<ShardStats>] = &[
    ("recorder_failing", "1 if it has an error, or dropped inputs in the last minute.", |it| {
        flag(it.recorder_problem().is_some())
    }),
    ("recorder_written_bytes_total", "Bytes written to the recording.", |it| it.bytes_recorded as f64),
    ("recorder_dropped_inputs_total", "Inputs missing from the recording.", |it| it.inputs_dropped as f64),
];

const ARCHIVE: &[Metric<ArchiveStats>] = &[
    ("archive_failing", "1 if it has an error, or found a gap in the last minute.", |it| flag(it.problem().is_some())),
    ("archive_age_seconds", "Time since the last commit to the store.", |it| it.age as f64 / 1e9),
    ("archive_rows_total", "Rows committed to the store.", |it| it.rows as f64),
    ("archive_gaps_total", "Times that rows were found to be missing from the store.", |it| it.gaps as f64),
    ("archive_missed_rows_total", "Those rows, as far as they could be counted.", |it| it.rows_missed as f64),
];

/// The upper bounds of the latency buckets, in nanoseconds: 250 ns to 10 s.
fn bounds() -> impl Iterator<Item = u64> {
    (2..10).flat_map(|power| [25, 50, 100].map(|step| step * 10_u64.pow(power - 1)))
}

/// `latency` is that of the whole run, if its file can be read.
pub fn exposition(status: &Status, latency: Option<&Report>) -> String {
    let mut out = String::new();
    let shard = |it: &ShardStats| labels([("shard", &it.shard.to_string())]);
    write_all(&mut out, APPLIANCE, [status], |_| String::new());
    write_all(&mut out, VENUES, &status.venues, |it| labels([("venue", it.venue.as_str())]));
    write_all(&mut out, FEEDS, &status.feeds, |FeedState { member, .. }| {
        labels([("feed", member.feed.as_str()), ("venue", member.venue.as_str()), ("shard", &member.shard.to_string())])
    });
    write_all(&mut out, super::polls::METRICS, &status.polls, |it| labels([("poll", it.poll.as_str())]));
    write_all(&mut out, super::streams::METRICS, &status.streams, |it| {
        labels([("stream", it.stream.as_str()), ("shard", &it.shard.to_string())])
    });
    write_all(&mut out, INSTRUMENTS, &status.instruments, |InstrumentState { listing, .. }| {
        labels([("venue", listing.venue.as_str()), ("symbol", listing.symbol.as_str())])
    });
    write_all(&mut out, RINGS, &status.rings, |it| {
        labels([("shard", &it.shard.to_string()), ("ring", it.ring.as_str())])
    });
    write_all(&mut out, SHARDS, &status.shards, shard);
    write_all(&mut out, RECORDERS, status.shards.iter().filter(|it| it.recording == 1), shard);
    write_all(&mut out, ARCHIVE, &status.archive, |_| String::new());
    write_all(&mut out, super::kafka::METRICS, &status.kafka, |it| {
        labels([("role", it.role.as_str()), ("name", it.name.as_str()), ("topic", it.topic.as_str())])
    });

    write_heading(&mut out, "latency_seconds", "histogram", "The time that messages spend in each stage.");
    for (source, stage, histogram) in latency.iter().flat_map(|report| report.histograms()) {
        let labels = labels([("venue", source.venue()), ("kind", source.kind()), ("stage", stage.name())]);
        let count = histogram.len() as f64;
        let buckets = bounds().map(|it| ((it as f64 / 1e9).to_string(), histogram.count_between(0, it) as f64));
        for (bound, count) in buckets.chain([("+Inf".into(), count)]) {
            write_sample(&mut out, "latency_seconds_bucket", &format!("{labels},le=\"{bound}\""), count);
        }
        // Not from the mean, whose rounding could make the sum step back.
        let values = histogram.iter_recorded();
        let sum =
            values.map(|it| histogram.median_equivalent(it.value_iterated_to()) as f64 * it.count_at_value() as f64);
        write_sample(&mut out, "latency_seconds_sum", &labels, sum.sum::<f64>() / 1e9);
        write_sample(&mut out, "latency_seconds_count", &labels, count);
    }
    out
}

fn write_all<'a, T: 'a>(
    out: &mut String,
    metrics: &[Metric<T>],
    subjects: impl IntoIterator<Item = &'a T>,
    labels: impl Fn(&T) -> String,
) {
    let subjects: Vec<_> = subjects.into_iter().map(|subject| (labels(subject), subject)).collect();
    for (name, help, read) in metrics {
        write_heading(out, name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        subjects.iter().for_each(|(labels, subject)| write_sample(out, name, labels, read(subject)));
    }
}

fn write_heading(out: &mut String, name: &str, kind: &str, help: &str) {
    let _ = writeln!(out, "# HELP tickwell_{name} {help}\n# TYPE tickwell_{name} {kind}");
}

/// A value that is not known is left out.
fn write_sample(out: &mut String, name: &str, labels: &str, value: f64) {
    let _ = match labels {
        _ if !value.is_finite() => Ok(()),
        "" => writeln!(out, "tickwell_{name} {value}"),
        _ => writeln!(out, "tickwell_{name}{{{labels}}} {value}"),
    };
}

fn labels<const N: usize>(pairs: [(&str, &str); N]) -> String {
    let escape = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    pairs.map(|(name, value)| format!("{name}=\"{}\"", escape(value))).join(",")
}
