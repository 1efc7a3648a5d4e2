//! Downloads Binance's public daily files of trades into a cache. `docs/ingest.md` describes it.

mod absence;
mod cache;
mod download;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::ensure;
use bytesize::ByteSize;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::notes::{progress, ranges, warn};
use super::{Day, Selection};
use crate::config::ingest::Settings;
use crate::config::{Config, ConfigError};
use crate::market::{InstrumentName, SECOND};
use absence::Absence;
use cache::Shelf;
use download::{Downloader, Outcome};

/// 2017-01-01. Binance opened in that year.
const EARLIEST: Day = Day::of(1_483_228_800 * SECOND);

/// After this many files in a row have failed, the fault is not theirs, and the rest are not tried.
const MAX_FAILURES_IN_A_ROW: usize = 8;

/// The files that one run is to download.
pub struct Order<'a> {
    settings: &'a Settings,
    shelves: Vec<Shelf>,
    /// Each with its place in `shelves`.
    files: Vec<(usize, Day)>,
    cached: usize,
    today: Day,
}

/// The stage of `batch`. Bars and features depend on all the history before them, so it starts where that does.
/// Unless it `is_demanded`, it runs only if there is a start date and something to download.
pub fn for_batch(config: &Config, selection: &Selection, is_demanded: bool) -> anyhow::Result<()> {
    let first_day = selection.first_day.into_iter().chain(config.ingest.first_day).min();
    let (shelves, _) = shelves(config, selection);
    if !is_demanded && (first_day.is_none() || shelves.is_empty()) {
        return Ok(());
    }
    // A hole has been named, and the bars around it will be marked incomplete.
    Order::new(config, &Selection { first_day, ..selection.clone() }, false)?.download().map(drop)
}

/// The cached files that the selected days depend on, each with its venue. The day after them closes their last bars.
pub fn cached(config: &Config, selection: &Selection) -> anyhow::Result<Vec<(PathBuf, String)>> {
    let first = config.ingest.first_day.map_or(Day::FIRST, |day| day.min(selection.first_day.unwrap_or(day)));
    let last = selection.last_day.map(|day| Day(day.0 + 1)).or(config.ingest.last_day).unwrap_or(Day::LAST);
    let mut files = Vec::new();
    for shelf in shelves(config, selection).0 {
        let days = shelf.days()?.into_iter().filter(|day| (first..=last).contains(day));
        files.extend(days.map(|day| (shelf.path(day), shelf.name.venue.clone())));
    }
    Ok(files)
}

/// Those whose history can be downloaded.
pub fn instruments(config: &Config) -> impl Iterator<Item = InstrumentName> {
    shelves(config, &Selection::default()).0.into_iter().map(|shelf| shelf.name)
}

/// Those of the selected instruments, and the names of the others.
fn shelves(config: &Config, selection: &Selection) -> (Vec<Shelf>, Vec<String>) {
    let (mut shelves, mut others) = (Vec::new(), Vec::new());
    for feed in &config.feeds {
        for name in feed.instruments().filter(|name| selection.takes(name)) {
            match Shelf::new(&config.ingest.dir, feed, &name) {
                Some(shelf) => shelves.push(shelf),
                None => others.push(name.to_string()),
            }
        }
    }
    (shelves, others)
}

/// The days to ask for. Those that have not ended are named, and left out.
fn days(settings: &Settings, selection: &Selection, today: Day) -> Result<RangeInclusive<Day>, ConfigError> {
    let first = selection.first_day.or(settings.first_day);
    let first =
        first.ok_or(ConfigError::new("say where history starts, with --start-date or `start_date` under [ingest]"))?;
    let yesterday = Day(today.0 - 1);
    let last = selection.last_day.or(settings.last_day).unwrap_or(yesterday.max(first));
    if first < EARLIEST {
        return Err(ConfigError::new(format!(
            "the start date is {first}, and Binance has no history before {EARLIEST}"
        )));
    } else if first > last {
        return Err(ConfigError::new(format!("the start date, {first}, is after the end date, {last}")));
    } else if last > yesterday {
        let unended: Vec<_> = (first.max(today).0..=last.0).map(Day).collect();
        warn(format!("no files for {}: {}", ranges(&unended), Absence::Unpublished.explanation()));
    }
    Ok(first..=last.min(yesterday))
}

impl<'a> Order<'a> {
    pub fn new(config: &'a Config, selection: &Selection, with_cached: bool) -> anyhow::Result<Self> {
        let names: Vec<_> = config.feeds.iter().flat_map(|feed| feed.instruments()).collect();
        if let Some(symbol) = selection.unknown_among(names.iter()) {
            return Err(ConfigError::new(format!("no [[feed]] has the symbol `{symbol:.80}`")).into());
        }
        let (shelves, others) = shelves(config, selection);
        if !others.is_empty() {
            warn(format!("no public history here for {}: only Binance's is downloaded", others.join(", ")));
        }
        if shelves.is_empty() {
            return Err(
                ConfigError::new("nothing to download: it takes a [[feed]] of binance-spot or binance-usdm").into()
            );
        }
        let today = Day::of(jiff::Timestamp::now().as_second() * SECOND);
        let days = days(&config.ingest, selection, today)?;
        let (mut files, mut cached) = (Vec::new(), 0);
        for (place, shelf) in shelves.iter().enumerate() {
            let present = shelf.days()?;
            for day in (days.start().0..=days.end().0).map(Day) {
                if with_cached || !present.contains(&day) { files.push((place, day)) } else { cached += 1 }
            }
        }
        Ok(Self { settings: &config.ingest, shelves, files, cached, today })
    }

    pub fn urls(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|&(shelf, day)| self.shelves[shelf].url(&self.settings.url, day))
    }

    pub fn forecast(&self) -> String {
        format!("{} to download, {} already in {}", self.files.len(), self.cached, self.settings.dir.display())
    }

    /// Names every day that it does not get. It fails if a download does, and else gives the number of files that the
    /// server lacks for no natural reason.
    pub fn download(&self) -> anyhow::Result<usize> {
        self.shelves.iter().for_each(Shelf::sweep);
        let (mut fetched, mut bytes) = (0, 0);
        let (mut absent, mut failed) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let outcomes = self.fetch_all()?;
        let present = self.shelves.iter().map(Shelf::days).collect::<anyhow::Result<Vec<_>>>()?;
        for ((shelf, day), outcome) in outcomes {
            match outcome {
                Outcome::Fetched(size) => (fetched, bytes) = (fetched + 1, bytes + size),
                Outcome::Absent if present[shelf].contains(&day) => {
                    failed.entry((shelf, "the server no longer has it".to_owned())).or_default().push(day);
                }
                Outcome::Absent => {
                    absent.entry((shelf, Absence::of(day, &present[shelf], self.today))).or_default().push(day);
                }
                Outcome::Failed(reason) => failed.entry((shelf, reason)).or_default().push(day),
            }
        }
        for ((shelf, absence), days) in &absent {
            warn(format!("{} has no file for {}: {}", self.shelves[*shelf].name, ranges(days), absence.explanation()));
        }
        for ((shelf, reason), days) in &failed {
            warn(format!("{} failed for {}: {reason}", self.shelves[*shelf].name, ranges(days)));
        }
        let (missing, failures) = (absent.values().flatten().count(), failed.values().flatten().count());
        eprintln!(
            "ingest: {fetched} downloaded ({}), {} already in {}, {missing} missing, {failures} failed",
            ByteSize(bytes),
            self.cached,
            self.settings.dir.display()
        );
        ensure!(
            failures == 0,
            "{failures} of the downloads from {} failed; a rerun tries them again",
            self.settings.url
        );
        Ok(absent.iter().filter(|((_, absence), _)| !absence.is_natural()).map(|(_, days)| days.len()).sum())
    }

    fn fetch_all(&self) -> anyhow::Result<BTreeMap<(usize, Day), Outcome>> {
        let (downloader, bar) = (Downloader::new(self.settings)?, progress(self.files.len(), "files")?);
        let failures_in_a_row = AtomicUsize::new(0);
        let fetch = |&(shelf, day): &(usize, Day)| {
            let outcome = match failures_in_a_row.load(Relaxed) {
                ..MAX_FAILURES_IN_A_ROW => downloader.fetch(&self.shelves[shelf], day),
                _ => Outcome::Failed(format!("not tried, as {MAX_FAILURES_IN_A_ROW} files in a row had failed")),
            };
            match outcome {
                Outcome::Failed(_) => _ = failures_in_a_row.fetch_add(1, Relaxed),
                _ => failures_in_a_row.store(0, Relaxed),
            }
            bar.inc(1);
            ((shelf, day), outcome)
        };
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.settings.parallel).build()?;
        Ok(threads.install(|| self.files.iter().par_bridge().map(fetch).collect()))
    }
}
