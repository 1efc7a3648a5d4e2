use std::path::Path;
use std::sync::Arc;

use super::files::Draft;
use super::folder::Lease;
use crate::error::{Error, IoContext, Result};
use crate::format::names::FileName;
use crate::format::{Opened, PAGE_BYTES, Preamble, Role, shard_word};
use crate::sys::{self, Lock, Mapping};

/// A shard's sign of life. Once it is dropped, readers take the shard's tables for dead.
pub struct ShardWriter {
    mapping: Mapping,
    alive: Option<Lock>,
    _lease: Arc<Lease>,
}

impl ShardWriter {
    pub(super) fn create(dir: &Path, name: &FileName, run: u64, lease: Arc<Lease>) -> Result<(Self, Draft)> {
        let path = name.path(dir);
        let draft = Draft::create(dir, name)?;
        let previous = Opened::open(&path, Role::Shard).and_then(|old| old.map());
        let previous_event_id = previous.map_or(0, |old| match old.load(shard_word::VISIBLE) {
            0 => old.load(shard_word::PREVIOUS),
            visible => visible,
        });
        let mapping = draft.fill(bytemuck::bytes_of(&Preamble::new(Role::Shard, run)), PAGE_BYTES as u64)?;
        let lock = Lock::try_take(&draft.file).during("lock", &path)?.ok_or(Error::InUse { path })?;
        // Not in `VISIBLE`, as this run's ids may be lower: a replay keeps those of its recording.
        mapping.store(shard_word::PREVIOUS, previous_event_id);
        let writer = Self { mapping, alive: Some(lock), _lease: lease };
        writer.beat();
        Ok((writer, draft))
    }

    /// The last visible event of an earlier run, or 0. A run that was killed may have published rows of later ones.
    pub fn previous_event_id(&self) -> u64 {
        self.mapping.load(shard_word::PREVIOUS)
    }

    /// Says that all rows of the events up to `event_id` are published.
    #[inline]
    pub fn set_visible(&self, event_id: u64) {
        self.mapping.store(shard_word::VISIBLE, event_id);
    }

    /// Call about every 10 ms. After a second without it, readers take the shard for hung.
    pub fn beat(&self) {
        self.mapping.store(shard_word::HEARTBEAT, sys::monotonic_ns());
    }
}

impl Drop for ShardWriter {
    fn drop(&mut self) {
        // Without a heartbeat readers test the lock at once. It goes first, or they would see a hung writer.
        self.alive = None;
        self.mapping.store(shard_word::HEARTBEAT, 0);
    }
}
