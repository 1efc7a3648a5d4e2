//! Creating and removing files without harm to a reader, or to a file that is not tickwell's.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result, if_present};
use crate::format::names::FileName;
use crate::format::{PAGE_BYTES, open_own};
use crate::sys::{self, Mapping};

pub const FILE_MODE: u32 = 0o640;

/// A file that readers cannot see yet. It is removed unless it is published.
pub struct Draft {
    pub file: File,
    temporary: PathBuf,
    path: PathBuf,
}

impl Draft {
    pub fn create(dir: &Path, name: &FileName) -> Result<Self> {
        let path = name.path(dir);
        if_present(check_own(dir, name))?;
        let temporary_name = name.temporary();
        remove_own(dir, &temporary_name)?;
        let temporary = temporary_name.path(dir);
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(FILE_MODE).open(&temporary);
        Ok(Self { file: file.during("create", &temporary)?, temporary, path })
    }

    /// Makes the file `bytes` long: `start`, and then zeros.
    pub fn fill(&self, start: &[u8], bytes: u64) -> Result<Mapping> {
        fill(&self.file, &self.path, start, bytes)
    }

    pub fn overwrite_start(&self, start: &[u8]) -> Result<()> {
        self.file.write_all_at(start, 0).during("write", &self.path)
    }

    /// A mapping of its own, so that whoever holds it shares no memory with the writer but the file's.
    pub fn observe(&self) -> Result<Mapping> {
        Mapping::read_only(&self.file).during("map", &self.path)
    }

    /// Takes the name over. Readers of the file that had it keep that file, intact.
    pub fn publish(self) -> Result<()> {
        fs::rename(&self.temporary, &self.path).during("publish", &self.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // Gone already if it was published; otherwise the next run removes what this cannot.
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Writes `start`, reserves `bytes`, and maps them with every page fault already taken.
pub fn fill(file: &File, path: &Path, start: &[u8], bytes: u64) -> Result<Mapping> {
    // The magic goes first, so that whatever a crash leaves is known to be tickwell's.
    file.write_all_at(start, 0).during("write", path)?;
    sys::reserve(file, bytes).during("reserve memory for", path)?;
    let mapping = Mapping::writable(file).during("map", path)?;
    for word in (0..mapping.words().len()).step_by(PAGE_BYTES / 8) {
        mapping.store(word, mapping.load(word));
    }
    Ok(mapping)
}

/// Removes the file if it is there. A file of someone else's is [`Error::Foreign`].
pub fn remove_own(dir: &Path, name: &FileName) -> Result<()> {
    let path = name.path(dir);
    if_present(check_own(dir, name).and_then(|()| fs::remove_file(&path).during("remove", &path))).map(drop)
}

fn check_own(dir: &Path, name: &FileName) -> Result<()> {
    let path = name.path(dir);
    let (_, bytes) = open_own(&path, "replace", OpenOptions::new().read(true))?;
    // Tickwell publishes no empty file, though a crash can leave a temporary one empty.
    if bytes == 0 && !matches!(name, FileName::Temporary(_)) {
        return Err(Error::Foreign { action: "replace", path });
    }
    Ok(())
}
