//! The state of a core at the end of a day's input, from which a later run carries on. A run that finds none that fits
//! starts from its first file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::history::{Source, hash};
use crate::research::store::Store;

const FOLDER: &str = ".checkpoints";

/// The start of the file. The driver's state follows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The receive time of the last record played.
    pub time: i64,
    /// The configuration's fingerprint.
    pub config: u64,
    /// Every file that had begun by then, in this run or in those that it went on from.
    pub files: Vec<Played>,
    pub end: Option<End>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Played {
    pub name: String,
    pub identity: u64,
    pub first_time: i64,
    /// If it had been read to its end.
    pub last_time: Option<i64>,
}

/// The input ended here. The rows that came after, such as flushed bars, stand only until there is more input.
#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    /// Of the last record in any of the files.
    pub time: i64,
    /// What those rows are filed under.
    pub days: Vec<Day>,
}

/// The checkpoints of one set of instruments.
pub struct Shelf {
    dir: PathBuf,
    /// In order.
    pub times: Vec<i64>,
    /// By time, of those that [`Shelf::read_next`] has given.
    pub headers: BTreeMap<i64, Header>,
    /// The place in `times` of the one that it gives next.
    next: usize,
}

/// What a run has to remember of a stored checkpoint. Each lists all the files before it, which is too much to keep.
pub struct Header {
    pub config: u64,
    /// It was made from the run's own files.
    pub is_of_sources: bool,
    pub end: Option<End>,
}

/// What a run does to the checkpoints, once its rows are in the store.
pub enum Update {
    Put { from: PathBuf, to: PathBuf },
    Remove(PathBuf),
}

impl Played {
    pub fn of(source: &Source, last_time: Option<i64>) -> Self {
        let name = source.file.path.file_name().unwrap_or_default().display().to_string();
        Self { name, identity: source.identity, first_time: source.first_time, last_time }
    }

    pub fn overlaps(&self, from: i64, to: i64) -> bool {
        self.first_time <= to && self.last_time.is_none_or(|last| last >= from)
    }
}

impl End {
    /// The receive times of those rows. `time` is the checkpoint's.
    pub fn stopgaps(&self, time: i64) -> Range<i64> {
        time + 1..self.time + 2
    }
}

impl Checkpoint {
    /// Whether it was made from these files, as far as they had begun. It may have been from others too.
    pub fn is_of(&self, sources: &[&Source]) -> bool {
        let played: foldhash::HashSet<_> = self.files.iter().map(|file| file.identity).collect();
        sources.iter().all(|source| source.first_time > self.time || played.contains(&source.identity))
    }
}

impl Shelf {
    pub fn open(store: &Store, names: &[InstrumentName]) -> io::Result<Self> {
        let dir = store.dir().join(FOLDER).join(format!("{:016x}", fingerprint_of(names)));
        let time = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
        let mut times: Vec<i64> =
            if dir.exists() { fs::read_dir(&dir)?.filter_map(time).collect() } else { Vec::new() };
        times.sort_unstable();
        Ok(Self { dir, times, headers: BTreeMap::new(), next: 0 })
    }

    /// With a reader of the state. `None` if it is damaged, or another run has removed it.
    pub fn read(&self, time: i64) -> Option<(Checkpoint, impl Read + use<>)> {
        let mut file = BufReader::new(zstd::Decoder::new(File::open(self.path(time)).ok()?).ok()?);
        Some((rmp_serde::from_read(&mut file).ok()?, file))
    }

    /// Makes [`Shelf::read_next`] begin at `time`.
    pub fn skip_to(&mut self, time: i64) {
        self.next = self.times.partition_point(|&stored| stored < time);
    }

    /// The next that can be read, unless it is after `until`. Its header is kept.
    pub fn read_next(&mut self, until: i64, sources: &[&Source]) -> Option<Checkpoint> {
        loop {
            let time = *self.times.get(self.next).filter(|&&time| time <= until)?;
            self.next += 1;
            if let Some((checkpoint, _)) = self.read(time) {
                let (config, is_of_sources) = (checkpoint.config, checkpoint.is_of(sources));
                self.headers.insert(time, Header { config, is_of_sources, end: checkpoint.end.clone() });
                return Some(checkpoint);
            }
        }
    }

    /// Writes it into `drafts`.
    pub fn put(&self, checkpoint: &Checkpoint, state: &[u8], drafts: &Path) -> anyhow::Result<Update> {
        let from = drafts.join(format!("{}-{}", self.dir.file_name().unwrap_or_default().display(), checkpoint.time));
        fs::write(&from, zstd::bulk::compress(&[&rmp_serde::to_vec_named(checkpoint)?, state].concat(), 1)?)?;
        Ok(Update::Put { from, to: self.path(checkpoint.time) })
    }

    pub fn remove(&self, time: i64) -> Update {
        Update::Remove(self.path(time))
    }

    fn path(&self, time: i64) -> PathBuf {
        self.dir.join(time.to_string())
    }
}

/// Unlike that of a configuration, it outlasts the release: a later one must still find which rows were provisional.
fn fingerprint_of(names: &[InstrumentName]) -> u64 {
    names.iter().fold(0, |sum: u64, name| sum.rotate_left(11) ^ name.id())
}

/// It differs between releases, as their state may.
pub fn config_fingerprint(config: &Config) -> u64 {
    hash(format!("{:?}", (env!("CARGO_PKG_VERSION"), &config.computation, &config.source.libraries)))
}

impl Update {
    pub fn apply(&self) -> io::Result<()> {
        match self {
            Update::Put { from, to } => {
                to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to))
            }
            Update::Remove(path) if path.exists() => fs::remove_file(path),
            Update::Remove(_) => Ok(()),
        }
    }
}
