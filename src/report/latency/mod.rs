//! Latency histograms, by message kind and stage. They are kept beside the tables, in HdrHistogram's log format, so
//! that they outlive the process.

mod sample;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, IntervalLogWriterBuilder, LogEntry, Tag};
use hdrhistogram::serialization::{Deserializer, V2Serializer};

use crate::market::MessageKind;
pub use sample::{Arrival, Sample};

const FILE: &str = "latency.hlog";
const STAGES: [&str; 4] = ["decode", "state", "features", "total"];
const UNSAMPLED: &str = "#unsampled messages: ";
const PERCENTILES: [(&str, f64); 5] = [("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("p99.9", 99.9), ("max", 100.0)];

pub struct Recorder {
    path: PathBuf,
    /// By kind and stage, from the first sample of the kind.
    histograms: BTreeMap<u8, [Histogram<u64>; STAGES.len()]>,
    empty: Histogram<u64>,
    started: Instant,
}

impl Recorder {
    /// Replaces the histograms of an earlier run.
    pub fn new(tables_dir: &Path) -> anyhow::Result<Self> {
        let (empty, now) = (Histogram::new_with_bounds(1, u32::MAX.into(), 3)?, Instant::now());
        let path = tables_dir.join(FILE);
        let recorder = Self { path, histograms: BTreeMap::new(), empty, started: now };
        recorder.save(0)?;
        Ok(recorder)
    }

    pub fn record(&mut self, &Sample { arrival, after: [decoded, state, total], .. }: &Sample) {
        if arrival.venue().is_some() {
            let kind = arrival.kind() as u8;
            let histograms = self.histograms.entry(kind).or_insert_with(|| STAGES.map(|_| self.empty.clone()));
            let spans = [decoded, state.saturating_sub(decoded), total.saturating_sub(state), total];
            histograms.iter_mut().zip(spans).for_each(|(histogram, span)| histogram.saturating_record(span.into()));
        }
    }

    pub fn save(&self, unsampled: u64) -> anyhow::Result<()> {
        let (mut text, mut serializer) = (format!("{UNSAMPLED}{unsampled}\n").into_bytes(), V2Serializer::new());
        let mut log = IntervalLogWriterBuilder::new().begin_log_with(&mut text, &mut serializer)?;
        for (&kind, histograms) in &self.histograms {
            for (stage, histogram) in STAGES.iter().zip(histograms) {
                let tag = format!("{}.{stage}", MessageKind::ALL[usize::from(kind)].name());
                log.write_histogram(histogram, Duration::ZERO, self.started.elapsed(), Tag::new(&tag))?;
            }
        }
        let draft = self.path.with_extension("hlog.new");
        let file = fs::File::options().write(true).create(true).truncate(true).mode(0o640).open(&draft);
        let saved = file.and_then(|mut file| file.write_all(&text)).and_then(|()| fs::rename(&draft, &self.path));
        saved.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The histograms of the last run on some tables, all shards together.
pub struct Report {
    /// Kind, stage and nanoseconds.
    pub histograms: Vec<(String, String, Histogram<u64>)>,
    pub unsampled: u64,
}

impl Report {
    pub fn load(tables_dir: &Path) -> anyhow::Result<Self> {
        let path = tables_dir.join(FILE);
        let text = fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}; has tickwell run on these tables?", path.display()))?;
        Self::parse(&text).ok_or_else(|| anyhow!("{} is damaged", path.display()))
    }

    fn parse(text: &str) -> Option<Self> {
        let unsampled = text.lines().next()?.strip_prefix(UNSAMPLED)?.parse().ok()?;
        let mut histograms = Vec::new();
        for entry in IntervalLogIterator::new(text.as_bytes()) {
            let LogEntry::Interval(interval) = entry.ok()? else { continue };
            let (kind, stage) = interval.tag()?.as_str().split_once('.')?;
            let bytes = BASE64_STANDARD.decode(interval.encoded_histogram()).ok()?;
            histograms.push((
                kind.to_owned(),
                stage.to_owned(),
                Deserializer::new().deserialize(&mut &bytes[..]).ok()?,
            ));
        }
        Some(Self { histograms, unsampled })
    }

    pub fn table(&self) -> String {
        let mut text = format!("{:<9}{:<9}{:>10}", "message", "stage", "count");
        text.extend(PERCENTILES.map(|(name, _)| format!("{name:>10}")));
        text.push_str("  (µs)\n");
        for (kind, stage, histogram) in &self.histograms {
            let _ = write!(text, "{kind:<9}{stage:<9}{:>10}", histogram.len());
            text.extend(PERCENTILES.map(|(_, at)| format!("{:>10.2}", histogram.value_at_percentile(at) as f64 / 1e3)));
            text.push('\n');
        }
        if self.unsampled > 0 {
            let _ = writeln!(text, "{} messages came too fast to be sampled", self.unsampled);
        }
        text
    }

    pub fn json(&self) -> serde_json::Value {
        let entries = self.histograms.iter().map(|(kind, stage, histogram)| {
            let mut entry = serde_json::json!({ "kind": kind, "stage": stage, "count": histogram.len() });
            for (name, at) in PERCENTILES {
                entry[format!("{}_ns", name.replace('.', ""))] = histogram.value_at_percentile(at).into();
            }
            entry
        });
        serde_json::json!({ "histograms": entries.collect::<Vec<_>>(), "unsampled": self.unsampled })
    }
}
