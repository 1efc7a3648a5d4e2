//! The files of a tables folder. `docs/table-format.md` draws them.

pub mod names;
pub mod table;

use std::fs::{File, OpenOptions};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, IoContext, Result};
use crate::sys::Mapping;

pub const MAGIC: [u8; 8] = *b"TICKWELL";
pub const VERSION: u32 = 1;
const _: () = assert!(cfg!(target_endian = "little"), "the format is little-endian");

/// The size of the folder's file and of a shard's, and the alignment of a table's slots.
pub const PAGE_BYTES: usize = 4096;

// Words that change at different rates are 128 bytes apart, since processors fetch cache lines in pairs.

/// The changing words of the folder's file.
pub mod folder_word {
    /// [`Preamble::run`](super::Preamble::run), which each new writer overwrites.
    pub const RUN: usize = 2;
    /// Rises after each file is published or removed.
    pub const CHANGES: usize = 16;
    /// 1 once the run has created all of its tables.
    pub const READY: usize = 17;
    /// The futex of blocked readers, in the low half. It rises before each wake.
    pub const BELL: usize = 32;
}

/// The futex bits that say what a reader is waiting for.
pub mod topic {
    pub const ALL: u32 = u32::MAX;
    /// A shard's `visible` has moved.
    pub const VISIBLE: u32 = 1 << 31;

    /// Tables may share a bit, which costs their readers only a needless look.
    pub fn table(name: &str) -> u32 {
        1 << (super::fnv1a(name.bytes()) % 31)
    }
}

pub fn fnv1a(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// The changing words of a shard's file.
pub mod shard_word {
    /// `CLOCK_MONOTONIC` in nanoseconds; 0 after a clean stop.
    pub const HEARTBEAT: usize = 16;
    /// The last `event_id` of this run whose rows are all visible, or 0.
    pub const VISIBLE: usize = 32;
    /// The last `VISIBLE` of an earlier run, kept so that a run without events does not lose it.
    pub const PREVIOUS: usize = 33;
}

/// The changing words of a table's file.
pub mod table_word {
    /// One of [`state`](super::state).
    pub const STATE: usize = 16;
    pub const HEAD: usize = 32;
}

/// Whether a table's file is still being written.
pub mod state {
    pub const OPEN: u64 = 0;
    /// The writer has let go of the table.
    pub const CLOSED: u64 = 1;
    /// The writer has gone on to the next generation, which may not be published yet.
    pub const REPLACED: u64 = 2;
}

#[derive(Clone, Copy)]
pub enum Role {
    Folder = 1,
    Shard = 2,
    Table = 3,
}

/// The start of every file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Preamble {
    magic: [u8; 8],
    version: u32,
    role: u32,
    /// The writer that made the file. A later run has a higher number.
    pub run: u64,
}

impl Preamble {
    pub fn new(role: Role, run: u64) -> Self {
        Self { magic: MAGIC, version: VERSION, role: role as u32, run }
    }
}

/// A file of the expected role and version, open for reading.
pub struct Opened {
    pub path: PathBuf,
    pub file: File,
    pub run: u64,
    pub bytes: u64,
}

impl Opened {
    pub fn open(path: &Path, role: Role) -> Result<Self> {
        let (file, bytes) = open_own(path, "read", OpenOptions::new().read(true))?;
        let mut opened = Self { path: path.to_owned(), file, run: 0, bytes };
        let preamble: Preamble = opened.read_start()?;
        if preamble.version != VERSION {
            return Err(Error::Version { path: opened.path, found: preamble.version, supported: VERSION });
        }
        if preamble.role != role as u32 {
            return Err(Error::corrupt(path, "its name and its contents are of different kinds"));
        }
        opened.require(PAGE_BYTES as u64)?;
        opened.run = preamble.run;
        Ok(opened)
    }

    pub fn require(&self, bytes: u64) -> Result<()> {
        if self.bytes < bytes {
            return Err(Error::Truncated { path: self.path.clone(), bytes: self.bytes });
        }
        Ok(())
    }

    pub fn map(&self) -> Result<Mapping> {
        Mapping::read_only(&self.file).during("map", &self.path)
    }

    fn read_start<T: Pod>(&self) -> Result<T> {
        Ok(self.read_array(0, 1)?[0])
    }

    fn read_array<T: Pod>(&self, offset: usize, len: usize) -> Result<Vec<T>> {
        self.require((offset + len * size_of::<T>()) as u64)?;
        let mut items = vec![T::zeroed(); len];
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut items), offset as u64).during("read", &self.path)?;
        Ok(items)
    }
}

/// Opens a plain file that starts with the magic or is still empty, and returns its size too.
pub fn open_own(path: &Path, action: &'static str, options: &mut OpenOptions) -> Result<(File, u64)> {
    let foreign = || Error::Foreign { action, path: path.to_owned() };
    // Checked before opening, as opening a pipe would block.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(foreign());
    }
    let file = options.custom_flags(libc::O_NOFOLLOW).open(path).during(action, path)?;
    let bytes = file.metadata().during(action, path)?.len();
    let mut magic = [0; MAGIC.len()];
    file.read_at(&mut magic, 0).during(action, path)?;
    if bytes > 0 && magic != MAGIC {
        return Err(foreign());
    }
    Ok((file, bytes))
}
