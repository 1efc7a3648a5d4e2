//! The histograms' files. An interval is a line for each histogram, as HdrHistogram's logs have them, and then a
//! comment with the rest, which also shows that it is whole.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, IntervalLogWriterBuilder, LogEntry, Tag};
use hdrhistogram::serialization::{Deserializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};

use super::interval::{Histogram, Interval, Slow, Source, Stage};
use crate::market::HOUR;

const CLOSING: &str = "#interval ";

/// Recent intervals are kept at several resolutions: each with its name, and how many of the one before it spans.
pub const TIERS: [(&str, u32); 5] = [("1s", 1), ("10s", 10), ("2m", 12), ("30m", 15), ("6h", 12)];

/// It holds one interval, the whole run.
pub fn total_path(dir: &Path) -> PathBuf {
    dir.join("latency.hlog")
}

/// The file that is being written, and the one before.
pub fn tier_paths(dir: &Path, tier: &str) -> [PathBuf; 2] {
    ["", ".old"].map(|age| dir.join(format!("latency.{tier}{age}.hlog")))
}

#[derive(Serialize, Deserialize)]
struct Closing {
    /// When the appliance started, in nanoseconds since the epoch.
    run: i64,
    start_ns: u64,
    length_ns: u64,
    unsampled: u64,
    /// The venue, the kind, how many came early, and the slowest.
    sources: Vec<(String, String, u64, Vec<Slow>)>,
}

pub fn encode(interval: &Interval, run: i64) -> anyhow::Result<Vec<u8>> {
    let (mut text, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
    let mut log = IntervalLogWriterBuilder::new().begin_log_with(&mut text, &mut serializer)?;
    let since_epoch = Duration::from_nanos(run as u64) + interval.start;
    for (source, stage, histogram) in interval.histograms() {
        log.write_histogram(histogram, since_epoch, interval.length, Tag::new(&source.tag(stage)))?;
    }
    let sources = interval.sources.iter();
    let closing = Closing {
        run,
        start_ns: interval.start.as_nanos() as u64,
        length_ns: interval.length.as_nanos() as u64,
        unsampled: interval.unsampled,
        sources: sources
            .map(|(it, rest)| (it.venue().into(), it.kind().into(), rest.early, rest.slowest.clone()))
            .collect(),
    };
    writeln!(text, "{CLOSING}{}", serde_json::to_string(&closing)?)?;
    Ok(text)
}

/// An interval whose histograms are still text, as most are never needed.
pub struct Saved {
    closing: Closing,
    histograms: String,
}

/// The whole intervals in a file. `None` if it is damaged.
pub fn split(text: &str) -> Option<Vec<Saved>> {
    let (mut saved, mut histograms) = (Vec::new(), String::new());
    for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        match line.strip_prefix(CLOSING) {
            Some(json) => saved
                .push(Saved { closing: serde_json::from_str(json).ok()?, histograms: std::mem::take(&mut histograms) }),
            None => histograms.push_str(line),
        }
    }
    Some(saved)
}

impl Saved {
    pub fn run(&self) -> i64 {
        self.closing.run
    }

    pub fn start(&self) -> Duration {
        Duration::from_nanos(self.closing.start_ns)
    }

    pub fn end(&self) -> Duration {
        self.start() + Duration::from_nanos(self.closing.length_ns)
    }

    /// With only the `wanted` sources. `None` if it is damaged.
    pub fn decode(&self, wanted: impl Fn(Source) -> bool) -> Option<Interval> {
        let mut encoded = BTreeMap::new();
        for entry in IntervalLogIterator::new(self.histograms.as_bytes()) {
            let LogEntry::Interval(line) = entry.ok()? else { continue };
            encoded.insert(line.tag()?.as_str(), line.encoded_histogram());
        }
        let (start, unsampled) = (self.start(), self.closing.unsampled);
        let mut interval = Interval { start, length: self.end() - start, sources: BTreeMap::new(), unsampled };
        for (venue, kind, early, slowest) in &self.closing.sources {
            let source = Source::named(venue, kind)?;
            if !wanted(source) {
                continue;
            }
            let latencies = interval.sources.entry(source).or_default();
            (latencies.early, latencies.slowest) = (*early, slowest.clone());
            for (stage, histogram) in Stage::ALL.into_iter().zip(&mut latencies.histograms) {
                match encoded.get(&*source.tag(stage)) {
                    Some(text) => histogram.add(decode_histogram(text)?).ok()?,
                    None if matches!(stage, Stage::Lag | Stage::Kernel) => {}
                    None => return None,
                }
            }
        }
        Some(interval)
    }
}

fn decode_histogram(text: &str) -> Option<Histogram> {
    let histogram: Histogram = Deserializer::new().deserialize(&mut &BASE64_STANDARD.decode(text).ok()?[..]).ok()?;
    (histogram.max() < 2 * HOUR as u64).then_some(histogram)
}
