//! Noticing that a table's files have changed, at the cost of one load.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::TableFile;
use crate::error::{Error, IoContext, Result, if_present};
use crate::format::{Opened, Role, folder_word, names, topic};
use crate::sys::{self, Mapping};

/// How often an idle reader checks whether the folder was deleted and made again.
const REATTACH_INTERVAL_NS: u64 = 100_000_000;

/// The file that all runs in a folder share.
pub struct FolderFile {
    mapping: Mapping,
    identity: (u64, u64),
}

impl FolderFile {
    pub fn open(dir: &Path) -> Result<Self> {
        match if_present(Opened::open(&names::folder_file(dir), Role::Folder)) {
            Ok(Some(opened)) => {
                let metadata = opened.file.metadata().during("inspect", &opened.path)?;
                Ok(Self { mapping: opened.map()?, identity: identity(&metadata) })
            }
            // The folder's first writer grows the file to this size in steps.
            Ok(None) | Err(Error::Truncated { .. }) => Err(Error::NoTables { dir: dir.to_owned() }),
            Err(error) => Err(error),
        }
    }

    pub fn run(&self) -> u64 {
        self.mapping.load(folder_word::RUN)
    }

    #[inline]
    pub fn changes(&self) -> u64 {
        self.mapping.load(folder_word::CHANGES)
    }

    /// False once the folder has been deleted, whether or not it was made again.
    pub fn is_in(&self, dir: &Path) -> bool {
        names::folder_file(dir).metadata().is_ok_and(|found| identity(&found) == self.identity)
    }

    /// How often blocked readers have been woken.
    pub fn rings(&self) -> u32 {
        self.mapping.load(folder_word::BELL) as u32
    }

    /// Returns at once if the bell has rung since it stood at `rings`.
    pub fn sleep(&self, rings: u32, topics: u32, deadline_ns: u64) {
        self.mapping.sleep(folder_word::BELL, rings, topics, deadline_ns);
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

pub struct Watch {
    dir: PathBuf,
    table: String,
    folder: FolderFile,
    /// The folder's count of changes before the last scan that succeeded.
    scanned: Option<u64>,
    /// Whether that scan found that the writer has started without the table, rather than being yet to create it.
    is_absent: bool,
    next_reattach_ns: u64,
}

impl Watch {
    /// Starts watching, and returns the table's files: at least one.
    pub fn open(dir: &Path, table: &str) -> Result<(Self, Vec<TableFile>)> {
        names::check_table_name(dir, table)?;
        let folder = FolderFile::open(dir)?;
        let mut watch = Self {
            dir: dir.to_owned(),
            table: table.to_owned(),
            folder,
            scanned: None,
            is_absent: false,
            next_reattach_ns: 0,
        };
        match watch.scan()? {
            Some(files) => Ok((watch, files)),
            None => Err(watch.no_such_table()),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn folder(&self) -> &FolderFile {
        &self.folder
    }

    pub fn topic(&self) -> u32 {
        topic::table(&self.table)
    }

    #[inline]
    pub fn has_changed(&self) -> bool {
        self.scanned != Some(self.folder.changes())
    }

    /// The table's files, if it has any.
    pub fn scan(&mut self) -> Result<Option<Vec<TableFile>>> {
        // Both are read before the listing, so that a change during it leads to another.
        let changes = self.folder.changes();
        let ready = self.folder.mapping.load(folder_word::READY) != 0;
        let files = if_present(TableFile::open_current(&self.dir, &self.table))?;
        self.scanned = Some(changes);
        self.is_absent = ready && files.as_ref().is_some_and(Vec::is_empty);
        Ok(files.filter(|files| !files.is_empty()))
    }

    pub fn is_absent(&self) -> bool {
        self.is_absent
    }

    /// What is left to do when there is nothing to read. It is an error if the table is gone.
    #[inline]
    pub fn idle(&mut self) -> Result<()> {
        self.reattach_if_due()?;
        if self.is_absent && !self.has_changed() { Err(self.no_such_table()) } else { Ok(()) }
    }

    /// Moves to a folder that has taken the place of the watched one, whose writer cannot reach the old file.
    #[inline]
    pub fn reattach_if_due(&mut self) -> Result<()> {
        let now_ns = sys::coarse_monotonic_ns();
        if now_ns < self.next_reattach_ns {
            return Ok(());
        }
        self.next_reattach_ns = now_ns + REATTACH_INTERVAL_NS;
        self.reattach()
    }

    #[cold]
    fn reattach(&mut self) -> Result<()> {
        if !self.folder.is_in(&self.dir) {
            match FolderFile::open(&self.dir) {
                Ok(folder) => (self.folder, self.scanned) = (folder, None),
                Err(Error::NoTables { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn no_such_table(&self) -> Error {
        Error::NoSuchTable { dir: self.dir.clone(), name: self.table.clone() }
    }
}
