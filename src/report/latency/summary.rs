//! A report as tables and as JSON.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Histogram, Report, Stage};
use crate::report::text::{self, Grid, RFC_3339, duration};

const PERCENTILES: [(&str, f64); 5] =
    [("p50_ns", 50.0), ("p90_ns", 90.0), ("p99_ns", 99.0), ("p999_ns", 99.9), ("max_ns", 100.0)];

/// In the terminal.
const SLOWEST_SHOWN: usize = 5;

/// The count, and each of [`PERCENTILES`].
fn figures(histogram: &Histogram) -> [String; 6] {
    let [a, b, c, d, e] = PERCENTILES.map(|(_, at)| duration(histogram.value_at_percentile(at) as f64));
    [histogram.len().to_string(), a, b, c, d, e]
}

impl Report {
    /// Each stage, over all messages.
    pub fn stage_grid(&self) -> Grid {
        let rows = self.stages().map(|(stage, histogram)| {
            let [count, a, b, c, d, e] = figures(&histogram);
            [stage.name().into(), count, a, b, c, d, e]
        });
        Grid::new(["stage", ">count", ">p50", ">p90", ">p99", ">p99.9", ">max"], rows)
    }

    pub(super) fn source_grid(&self) -> Grid {
        let rows = self.histograms().map(|(source, stage, histogram)| {
            let [count, a, b, c, d, e] = figures(histogram);
            [source.venue().into(), source.kind().into(), stage.name().into(), count, a, b, c, d, e]
        });
        Grid::new(["venue", "message", "stage", ">count", ">p50", ">p90", ">p99", ">p99.9", ">max"], rows)
    }

    pub(super) fn slowest_grid(&self, limit: usize) -> Grid {
        let rows = self.slowest().into_iter().take(limit).map(|(source, slow)| {
            let [a, b, c, d, e, f] = slow.spans.map(|span| duration(span.map_or(f64::NAN, |span| span as f64)));
            let time = text::time(slow.recv_time, "%F %T%.6f");
            [slow.event_id.to_string(), time, source.venue().into(), source.kind().into(), a, b, c, d, e, f]
        });
        let headings = [
            "event_id",
            "received, UTC",
            "venue",
            "message",
            ">lag",
            ">kernel",
            ">decode",
            ">state",
            ">features",
            ">total",
        ];
        Grid::new(headings, rows)
    }

    pub(super) fn period(&self) -> String {
        let [from, to] = [self.from, self.to].map(|time| text::time(time, "%F %T"));
        format!("{from} to {to} UTC ({})", duration(self.to as f64 - self.from as f64))
    }

    fn early(&self) -> u64 {
        self.sum.sources.values().map(|latencies| latencies.early).fold(0, u64::saturating_add)
    }

    /// The part of the period whose intervals could not be saved.
    fn unsaved(&self) -> Duration {
        Duration::from_nanos(self.to.abs_diff(self.from)).saturating_sub(self.sum.length)
    }

    /// What a reader has to know to trust the figures.
    pub(super) fn caveats(&self) -> impl Iterator<Item = String> {
        let (unsampled, early, unsaved) = (self.sum.unsampled, self.early(), self.unsaved().as_nanos() as f64);
        let caveats = [
            self.sum.sources.is_empty().then(|| "No such message arrived in this period.".to_owned()),
            (unsampled > 0).then(|| format!("{unsampled} messages came too fast to be sampled.")),
            (early > 0).then(|| {
                format!("{early} messages arrived before their send time, and count as a lag of 0: the local clock is behind.")
            }),
            (unsaved > 0.0).then(|| format!("The histograms of {} of this period are missing.", duration(unsaved))),
        ];
        caveats.into_iter().flatten()
    }

    pub fn table(&self) -> String {
        let mut text = format!("{}\n", self.period());
        if !self.sum.sources.is_empty() {
            let (sources, stages, slowest) = (self.source_grid(), self.stage_grid(), self.slowest_grid(SLOWEST_SHOWN));
            text += &format!("\n{sources}\nAll messages\n{stages}\nSlowest messages\n{slowest}");
        }
        text.extend(self.caveats().map(|caveat| format!("\n{caveat}\n")));
        text
    }

    pub fn json(&self) -> Value {
        let with_figures = |mut entry: Value, stage: Stage, histogram: &Histogram| {
            (entry["stage"], entry["count"]) = (stage.name().into(), histogram.len().into());
            PERCENTILES.into_iter().for_each(|(name, at)| entry[name] = histogram.value_at_percentile(at).into());
            entry
        };
        let with_stages = |mut entry: Value, suffix: &str, values: [Value; Stage::ALL.len()]| {
            Stage::ALL.iter().zip(values).for_each(|(stage, value)| entry[stage.name().to_owned() + suffix] = value);
            entry
        };
        let histograms = self.histograms().map(|(source, stage, histogram)| {
            with_figures(json!({ "venue": source.venue(), "kind": source.kind() }), stage, histogram)
        });
        let slowest = self.slowest().into_iter().map(|(source, slow)| {
            // Many JSON readers round numbers above 2⁵³.
            let (event_id, time) = (slow.event_id.to_string(), text::time(slow.recv_time, RFC_3339));
            let entry =
                json!({ "event_id": event_id, "recv_time": time, "venue": source.venue(), "kind": source.kind() });
            with_stages(entry, "_ns", slow.spans.map(Value::from))
        });
        let timeline = self.timeline.iter().map(|point| {
            with_stages(json!({ "end": text::time(point.end, RFC_3339) }), "_p99_ns", point.p99.map(Value::from))
        });
        json!({
            "from": text::time(self.from, RFC_3339),
            "to": text::time(self.to, RFC_3339),
            "histograms": Value::from_iter(histograms),
            "stages": Value::from_iter(self.stages().map(|(stage, it)| with_figures(json!({}), stage, &it))),
            "slowest": Value::from_iter(slowest),
            "timeline": Value::from_iter(timeline),
            "unsampled": self.sum.unsampled,
            "early": self.early(),
            "missing_ns": self.unsaved().as_nanos() as u64,
        })
    }
}
