//! The archiver of each run, which the seed lets fall behind, and what must hold of the store in the end.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tickwell::archive::Parts;
use tickwell::config::Config;
use tickwell::pipeline::{Output, Plan};
use tickwell_tables::rows::Header;

use crate::parquet_rows::{self, time};
use crate::support::SECOND;
use crate::world::CLOCK_ERRORS;

const INTERVAL: i64 = 6 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// The copier gets no turn, so that logs run ahead of it.
    Copier,
    /// The committer gets none, as when another run has the store's lock.
    Committer,
    /// Nothing can be written.
    Disk,
}

pub struct Archive {
    dir: PathBuf,
    archiver: Option<Parts>,
    /// The local clock.
    time: Arc<AtomicI64>,
    /// By [`Hindrance`].
    hindered_until: [i64; 3],
    delivered_at: i64,
    /// Less what the store has been found to have.
    published: BTreeMap<Key, i64>,
}

/// A row's table, `event_id`, `recv_time` and `event_time`.
type Key = (String, [i64; 3]);

/// A line of `archive-gaps.txt`.
struct Gap {
    times: RangeInclusive<i64>,
    rows: Option<i64>,
}

impl Archive {
    pub fn new(config: &Config) -> Option<Self> {
        let (archiver, time, hindered_until, delivered_at, published) = Default::default();
        let dir = config.store.dir.clone();
        config.archive.map(|_| Self { dir, archiver, time, hindered_until, delivered_at, published })
    }

    /// Before the tables of a run are made. The archiver of the run before is killed, unless it has been stopped.
    pub fn start(&mut self, config: &Config, tables_dir: &Path, time: i64) {
        self.archiver = None;
        self.time.store(time, Relaxed);
        let time = self.time.clone();
        self.archiver = Parts::new(config, tables_dir, Box::new(move || time.load(Relaxed))).unwrap();
        self.archiver.iter_mut().for_each(Parts::begin);
    }

    pub fn archiver(&mut self, time: i64) -> &mut Parts {
        self.time.store(time, Relaxed);
        self.archiver.as_mut().unwrap()
    }

    pub fn stop(&mut self, time: i64) {
        self.time.store(time, Relaxed);
        self.archiver.take().unwrap().finish();
    }

    pub fn hinder(&mut self, hindrance: Hindrance, until: i64) {
        let [drafts, aside] = self.drafts();
        if hindrance == Hindrance::Disk && drafts.is_dir() {
            fs::rename(&drafts, aside).and_then(|()| fs::write(drafts, "")).unwrap();
        }
        self.hindered_until[hindrance as usize] = until;
    }

    /// The store's folder of drafts, and where that is while a file has its place.
    fn drafts(&self) -> [PathBuf; 2] {
        [".drafts", ".drafts-aside"].map(|name| self.dir.join(name))
    }

    /// `time` is by the local clock.
    pub fn run(&mut self, now: i64, time: i64) {
        if self.hindered_until[Hindrance::Disk as usize] != 0 && now >= self.hindered_until[Hindrance::Disk as usize] {
            self.hindered_until[Hindrance::Disk as usize] = 0;
            let [drafts, aside] = self.drafts();
            if aside.is_dir() {
                fs::remove_file(&drafts).and_then(|()| fs::rename(aside, drafts)).unwrap();
            }
        }
        let [may_copy, may_commit, _] = self.hindered_until.map(|until| now >= until);
        let is_due = may_copy && now >= self.delivered_at + INTERVAL;
        self.delivered_at = if is_due { now } else { self.delivered_at };
        let archiver = self.archiver(time);
        if may_commit {
            archiver.commit();
        }
        if may_copy {
            archiver.copy(is_due);
        }
    }

    pub fn note(&mut self, plan: &Plan, output: &Output) {
        for (_, place, row) in output.rows.iter().flat_map(|rows| rows.iter()) {
            let (header, table) = (Header::of(row), plan.tables[usize::from(place.table)].name.clone());
            *self
                .published
                .entry((table, [header.event_id as i64, header.recv_time, header.event_time]))
                .or_default() += 1;
        }
    }

    /// For after the last stop. Unless something `was_amiss`, no gap may have been reported.
    pub fn assert_has_each_row_once_or_a_gap(mut self, was_amiss: bool) {
        for (partition, rows) in parquet_rows::contents(&self.dir) {
            for row in rows {
                let event_id = parquet_rows::number(&row, "event_id") as i64;
                let table = partition.split('/').next().unwrap().to_owned();
                let key = (table, [event_id, time(&row, "recv_time"), time(&row, "event_time")]);
                let left = self.published.get_mut(&key).filter(|left| **left > 0);
                *left.unwrap_or_else(|| {
                    panic!("{partition} has a row twice, or one that was never published: {row:?}")
                }) -= 1;
            }
        }
        let list = fs::read_to_string(self.dir.join("archive-gaps.txt")).unwrap_or_default();
        assert!(was_amiss || list.is_empty(), "{list}");
        let (gaps, mut counted) = (Vec::from_iter(list.lines().map(Gap::of)), 0);
        for (key @ (_, [_, recv_time, _]), &missing) in self.published.iter().filter(|entry| *entry.1 > 0) {
            let around: Vec<_> = gaps.iter().filter(|gap| gap.times.contains(recv_time)).collect();
            assert!(!around.is_empty(), "the archive lacks {key:?}, and has reported only:\n{list}");
            counted += if around.iter().all(|gap| gap.rows.is_some()) { missing } else { 0 };
        }
        let reported: i64 = gaps.iter().filter_map(|gap| gap.rows).sum();
        assert!(counted <= reported, "the archive lacks {counted} rows, and has reported only:\n{list}");
    }
}

impl Gap {
    fn of(line: &str) -> Self {
        let (count, rest) = line.strip_prefix("the archive lacks ").unwrap().split_once("rows from ").unwrap();
        let (from, to) = rest.split_once(": ").unwrap().0.split_once(" to ").unwrap();
        let [from, to] = [from, to].map(|time| time.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64);
        // The next run says where such a gap ends, by a clock that may have been set back.
        let set_back = if line.contains("did not stop cleanly") { CLOCK_ERRORS.end - CLOCK_ERRORS.start } else { 0 };
        Self { times: from..=to + set_back, rows: count.trim().parse().ok() }
    }
}
