use std::path::Path;

use super::watch::FolderFile;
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
    /// The worst state among the shards of the folder's last run. What cannot be read counts as dead.
    pub(super) fn of_folder(dir: &Path) -> Self {
        let (Ok(folder), Ok(names)) = (FolderFile::open(dir), FileName::list(dir)) else { return Self::Dead };
        let states = names.into_iter().filter_map(|name| match name {
            FileName::Shard(shard) => match ShardFile::open(dir, shard) {
                Some(file) => (file.opened.run == folder.run()).then(|| file.probe()),
                None => name.path(dir).exists().then_some(Self::Dead),
            },
            _ => None,
        });
        states.max().unwrap_or(Self::Dead)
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
    shard: u8,
    run: u64,
    /// Held only while the writer was alive or hung at the last probe.
    file: Option<ShardFile>,
}

impl Pulse {
    pub fn new(shard: u8, run: u64) -> Self {
        Self { shard, run, file: None }
    }

    pub fn state(&mut self, dir: &Path) -> WriterState {
        if self.file.as_ref().is_some_and(|file| file.heartbeat_age_ns() <= FRESH_NS) {
            return WriterState::Alive;
        }
        let open = || ShardFile::open(dir, self.shard).filter(|file| file.opened.run == self.run);
        let Some(file) = self.file.take().or_else(open) else { return WriterState::Dead };
        let state = file.probe();
        self.file = (state != WriterState::Dead).then_some(file);
        state
    }
}
