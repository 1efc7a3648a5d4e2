//! Gathers samples on the cold thread, and saves them. Neither its memory nor its files grow with the length of a run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::Sample;
use super::files::{TIERS, encode, tier_paths, total_path};
use super::interval::Interval;

/// A tier's file is put aside at either of these, replacing the one before.
const FULL_INTERVALS: u32 = 90;
const FULL_BYTES: u64 = 2 << 20;

/// A file holds at least this many, so that a tier always covers the unfinished interval of the next.
const LEAST_INTERVALS: u32 = 15;

pub struct Recorder {
    dir: PathBuf,
    /// When the appliance started, in nanoseconds since the epoch.
    run: i64,
    current: Interval,
    total: Interval,
    tiers: [Tier; TIERS.len()],
}

#[derive(Default)]
struct Tier {
    unfinished: Interval,
    /// How many intervals of the tier before are in `unfinished`.
    parts: u32,
    file_intervals: u32,
    file_bytes: u64,
}

impl Recorder {
    /// Replaces the histograms of an earlier run.
    pub fn new(tables_dir: &Path, started: i64) -> anyhow::Result<Self> {
        let (dir, (current, total, tiers)) = (tables_dir.to_owned(), Default::default());
        let recorder = Self { dir, run: started, current, total, tiers };
        for path in TIERS.iter().flat_map(|tier| tier_paths(tables_dir, tier.0)) {
            open(&path).and_then(|file| file.set_len(0)).with_context(|| cannot_write(&path))?;
        }
        recorder.save_total()?;
        Ok(recorder)
    }

    #[inline]
    pub fn record(&mut self, sample: &Sample) {
        self.current.record(sample);
    }

    /// Ends an interval, of about a second. `unsampled` counts since the start. What cannot be saved now still counts
    /// in the longer intervals and in the total.
    pub fn save(&mut self, length: Duration, unsampled: u64) -> anyhow::Result<()> {
        let (start, unsampled) = (self.total.length, unsampled - self.total.unsampled);
        let mut finished = Interval { start, length, unsampled, ..std::mem::take(&mut self.current) };
        self.total.extend(&finished);
        let mut result = Ok(());
        for (tier, (name, parts)) in self.tiers.iter_mut().zip(TIERS) {
            tier.unfinished.extend(&finished);
            tier.parts = (tier.parts + 1) % parts;
            if tier.parts != 0 {
                break;
            }
            finished = std::mem::take(&mut tier.unfinished);
            let paths = tier_paths(&self.dir, name);
            result =
                result.and(tier.append(&paths, &encode(&finished, self.run)?).with_context(|| cannot_write(&paths[0])));
        }
        // Last, so that the tiers have all that a reader finds in it.
        result.and(self.save_total())
    }

    fn save_total(&self) -> anyhow::Result<()> {
        let (path, text) = (total_path(&self.dir), encode(&self.total, self.run)?);
        let draft = path.with_extension("hlog.new");
        let written = open(&draft).and_then(|mut file| file.set_len(0).and_then(|()| file.write_all(&text)));
        written.and_then(|()| fs::rename(&draft, &path)).with_context(|| cannot_write(&path))
    }
}

impl Tier {
    fn append(&mut self, [path, old]: &[PathBuf; 2], text: &[u8]) -> io::Result<()> {
        if self.file_intervals >= if self.file_bytes < FULL_BYTES { FULL_INTERVALS } else { LEAST_INTERVALS } {
            fs::rename(path, old)?;
            (self.file_intervals, self.file_bytes) = (0, 0);
        }
        let file = open(path)?;
        if file.metadata()?.len() < self.file_bytes {
            // Someone has cleared it away.
            (self.file_intervals, self.file_bytes) = (0, 0);
        }
        // Half an interval, as a full disk leaves it, would spoil the next.
        file.write_all_at(text, self.file_bytes).inspect_err(|_| drop(file.set_len(self.file_bytes)))?;
        self.file_intervals += 1;
        self.file_bytes += text.len() as u64;
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o640).open(path)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
