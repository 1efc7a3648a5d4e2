use std::path::{Path, PathBuf};

use super::TableFile;
use super::watch::FolderFile;
use crate::error::{Error, Result};
use crate::format::names::FileName;
use crate::format::{Opened, Role, shard_word};
use crate::sys::{self, Lock, Mapping};

const HUNG_AFTER_NS: u64 = 1_000_000_000;

/// A heartbeat this young stands in for the system call that tests the lock. It is two beats.
const FRESH_NS: u64 = 20_000_000;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WriterState {
    Alive,
    /// The process exists, but its last heartbeat is more than a second old.
    Hung,
    Dead,
}

impl WriterState {
    /// An error about the table file at `path`, unless the writer is alive.
    pub(super) fn require_alive(self, path: &Path) -> Result<()> {
        match self {
            Self::Alive => Ok(()),
            Self::Hung => Err(Error::WriterHung { path: path.to_owned() }),
            Self::Dead => Err(Error::WriterDead { path: path.to_owned() }),
        }
    }
}

/// The shards of a folder's last run, kept mapped: unmapping would interrupt every core of the process that asks.
pub struct Shards {
    folder: FolderFile,
    changes: u64,
    /// `None` for one that cannot be read.
    files: Vec<Option<ShardFile>>,
}

impl Shards {
    pub fn open(dir: &Path) -> Result<Self> {
        let folder = FolderFile::open(dir)?;
        let changes = folder.changes();
        let files = FileName::list(dir)?.into_iter().filter_map(|name| match name {
            FileName::Shard(shard) => match ShardFile::open(dir, shard) {
                Some(file) => (file.opened.run == folder.run()).then_some(Some(file)),
                None => name.path(dir).exists().then_some(None),
            },
            _ => None,
        });
        Ok(Self { files: files.collect(), folder, changes })
    }

    pub fn are_current(&self, dir: &Path) -> bool {
        self.changes == self.folder.changes() && self.folder.is_in(dir)
    }

    /// What cannot be read counts as dead.
    pub fn worst(&self) -> WriterState {
        let states = self.files.iter().map(|file| file.as_ref().map_or(WriterState::Dead, ShardFile::probe));
        states.max().unwrap_or(WriterState::Dead)
    }
}

struct ShardFile {
    opened: Opened,
    mapping: Mapping,
}

impl ShardFile {
    fn open(dir: &Path, shard: u8) -> Option<Self> {
        let opened = Opened::open(&FileName::Shard(shard).path(dir), Role::Shard).ok()?;
        Some(Self { mapping: opened.map().ok()?, opened })
    }

    fn probe(&self) -> WriterState {
        let age_ns = self.heartbeat_age_ns();
        match Lock::is_held(&self.opened.file) {
            Ok(true) if age_ns <= HUNG_AFTER_NS => WriterState::Alive,
            Ok(true) => WriterState::Hung,
            Ok(false) | Err(_) => WriterState::Dead,
        }
    }

    /// A heartbeat from the future is from another boot, and wraps to a great age.
    fn heartbeat_age_ns(&self) -> u64 {
        let heartbeat_ns = self.mapping.load(shard_word::HEARTBEAT);
        sys::monotonic_ns().wrapping_sub(heartbeat_ns)
    }
}

/// The state of one shard of one run, without a system call while it beats.
pub struct Pulse {
    dir: PathBuf,
    shard: u8,
    run: u64,
    file: Option<ShardFile>,
}

impl Pulse {
    /// Of the shard that writes `table`.
    pub fn new(table: &TableFile) -> Self {
        let mut pulse =
            Self { dir: table.dir().to_owned(), shard: table.shard, run: table.description.run, file: None };
        // Opened now, as the next run replaces it.
        pulse.file();
        pulse
    }

    fn file(&mut self) -> Option<&ShardFile> {
        if self.file.is_none() {
            self.file = ShardFile::open(&self.dir, self.shard).filter(|file| file.opened.run == self.run);
        }
        self.file.as_ref()
    }

    pub fn state(&mut self) -> WriterState {
        match self.file() {
            Some(file) if file.heartbeat_age_ns() <= FRESH_NS => WriterState::Alive,
            Some(file) => file.probe(),
            None => WriterState::Dead,
        }
    }

    /// The last `event_id` whose rows are all published.
    pub fn visible(&mut self) -> u64 {
        self.file().map_or(0, |file| file.mapping.load(shard_word::VISIBLE))
    }
}
