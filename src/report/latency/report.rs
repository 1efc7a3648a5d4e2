//! Puts a report together from the saved intervals.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, anyhow};

use super::files::{Saved, TIERS, split, tier_paths, total_path};
use super::interval::{Histogram, Interval, Slow, Source, Stage};

/// What a report covers. An empty list allows everything.
#[derive(Default)]
pub struct Selection {
    /// Counted back from the last save. `None` is the whole run.
    pub last: Option<Duration>,
    pub venues: Vec<String>,
    pub kinds: Vec<String>,
}

/// The latencies of the last run on some tables, all shards together.
pub struct Report {
    /// Nanoseconds since the epoch.
    pub from: i64,
    pub to: i64,
    pub(super) sum: Interval,
    /// As far back as intervals are kept.
    pub timeline: Vec<Point>,
}

/// One interval of a report.
pub struct Point {
    /// Nanoseconds since the epoch.
    pub end: i64,
    /// By [`Stage`].
    pub p99: [Option<u64>; Stage::ALL.len()],
}

impl Report {
    /// The whole run, without a timeline. It reads one small file.
    pub fn since_start(dir: &Path) -> anyhow::Result<Self> {
        let total = read_total(dir)?;
        Ok(Self::new(&total, decode(&total, dir, &Selection::default())?, Vec::new()))
    }

    /// It takes whole intervals, of the finest tier that reaches back far enough.
    pub fn load(dir: &Path, selection: &Selection) -> anyhow::Result<Self> {
        let total = read_total(dir)?;
        let from = selection.last.map_or(Duration::ZERO, |last| total.end().saturating_sub(last));
        let mut tiers = Vec::<Vec<Saved>>::new();
        for (name, _) in TIERS {
            let tier = tiers.push_mut(read_tier(dir, name, &total)?);
            if tier.first().is_some_and(|first| first.start() <= from) {
                break;
            }
        }
        let (mut sum, mut timeline, mut reached) = (Interval::default(), Vec::new(), from);
        // The finer tiers supply what the coarsest has not finished yet, as one last interval.
        let mut tiers = tiers.iter().rev().skip_while(|tier| tier.is_empty());
        let mut take = |saved: &Saved, into: &mut Interval| -> anyhow::Result<()> {
            if saved.end() > reached {
                into.extend(&decode(saved, dir, selection)?);
                reached = saved.end();
            }
            Ok(())
        };
        let whole = tiers.next().into_iter().flatten().map(|saved| vec![saved]);
        for parts in whole.chain([tiers.flatten().collect()]) {
            let mut interval = Interval::default();
            parts.into_iter().try_for_each(|saved| take(saved, &mut interval))?;
            if !interval.length.is_zero() {
                timeline.push(Point::new(&interval, total.run()));
                sum.extend(&interval);
            }
        }
        Ok(Self::new(&total, if from.is_zero() { decode(&total, dir, selection)? } else { sum }, timeline))
    }

    fn new(total: &Saved, sum: Interval, timeline: Vec<Point>) -> Self {
        let from = if sum.length.is_zero() { total.end() } else { sum.start };
        Self { from: time_at(total.run(), from), to: time_at(total.run(), total.end()), sum, timeline }
    }

    /// Those that hold anything.
    pub fn histograms(&self) -> impl Iterator<Item = (Source, Stage, &Histogram)> {
        self.sum.histograms()
    }

    /// Each stage that has been measured, over all sources.
    pub fn stages(&self) -> impl Iterator<Item = (Stage, Histogram)> {
        Stage::ALL.into_iter().map(|stage| (stage, self.sum.merged(stage))).filter(|entry| !entry.1.is_empty())
    }

    /// A few of each source, slowest first.
    pub fn slowest(&self) -> Vec<(Source, Slow)> {
        let of_sources =
            self.sum.sources.iter().flat_map(|(source, it)| it.slowest.iter().map(|slow| (*source, *slow)));
        let mut slowest: Vec<_> = of_sources.collect();
        slowest.sort_by_key(|(_, slow)| std::cmp::Reverse(slow.delay()));
        slowest
    }
}

impl Point {
    fn new(interval: &Interval, run: i64) -> Self {
        let p99 = |stage| Some(interval.merged(stage)).filter(|it| !it.is_empty()).map(|it| it.value_at_quantile(0.99));
        Self { end: time_at(run, interval.start + interval.length), p99: Stage::ALL.map(p99) }
    }
}

fn time_at(run: i64, since_start: Duration) -> i64 {
    run.saturating_add_unsigned(since_start.as_nanos() as u64)
}

fn decode(saved: &Saved, dir: &Path, Selection { venues, kinds, .. }: &Selection) -> anyhow::Result<Interval> {
    let allows = |names: &[String], name: &str| names.is_empty() || names.iter().any(|it| it == name);
    let interval = saved.decode(|source| allows(venues, source.venue()) && allows(kinds, source.kind()));
    interval.with_context(|| format!("the latency histograms in {} are damaged", dir.display()))
}

fn read_total(dir: &Path) -> anyhow::Result<Saved> {
    let path = total_path(dir);
    let text = fs::read_to_string(&path)
        .with_context(|| format!("cannot read {}; has tickwell run on these tables?", path.display()))?;
    split(&text).and_then(|mut saved| saved.pop()).ok_or_else(|| damaged(&path))
}

/// Oldest first, and without what was saved after `total`.
fn read_tier(dir: &Path, name: &str, total: &Saved) -> anyhow::Result<Vec<Saved>> {
    let mut tier = Vec::new();
    // The newer file first: if it is put aside meanwhile, it is read twice rather than not at all.
    for path in tier_paths(dir, name) {
        match fs::read_to_string(&path) {
            Ok(text) => tier.extend(split(&text).ok_or_else(|| damaged(&path))?),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(cause).with_context(|| format!("cannot read {}", path.display())),
        }
    }
    tier.retain(|saved| saved.run() == total.run() && saved.end() <= total.end());
    tier.sort_by_key(Saved::start);
    Ok(tier)
}

fn damaged(path: &Path) -> anyhow::Error {
    anyhow!("{} is damaged", path.display())
}
