use std::collections::HashMap;
use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::files::{self, FILE_MODE};
use super::{ShardWriter, TableWriter};
use crate::Schema;
use crate::error::{Error, IoContext, Result};
use crate::format::names::{self, FileName};
use crate::format::table::{Description, Layout};
use crate::format::{PAGE_BYTES, Preamble, Role, folder_word, open_own};
use crate::read::TableFile;
use crate::sys::{self, Lock, Mapping};

const FOLDER_MODE: u32 = 0o750;
const WRITABLE_BY_OTHERS: u32 = 0o002;

/// A tables folder with this process as its only writer, until it and all the writers that it made are dropped.
pub struct Folder {
    dir: PathBuf,
    run: u64,
    mapping: Mapping,
    lock: Arc<Lock>,
    /// The files that this run has made.
    created: Mutex<HashMap<FileName, Weak<Lease>>>,
}

/// Held by the writer of one file, to keep the file from being replaced and the folder from being claimed.
pub(super) struct Lease {
    schema: Option<Schema>,
    _folder: Arc<Lock>,
}

impl Folder {
    /// Creates `dir` if need be. Fails with [`Error::InUse`] if it has a live writer.
    pub fn claim(dir: &Path) -> Result<Self> {
        create_trusted_folder(dir)?;
        let path = names::folder_file(dir);
        let (file, _) =
            open_own(&path, "claim", OpenOptions::new().read(true).write(true).create(true).mode(FILE_MODE))?;
        let lock = Lock::try_take(&file).during("lock", &path)?.ok_or_else(|| Error::InUse { path: dir.to_owned() })?;

        // Readers watch this one file across runs, so it is rewritten in place.
        let mapping =
            files::fill(&file, &path, bytemuck::bytes_of(&Preamble::new(Role::Folder, 0)), PAGE_BYTES as u64)?;
        // The count keeps runs in order if the clock steps back; the clock does if the folder was deleted.
        let run = sys::wall_clock_ns().max(mapping.load(folder_word::CHANGES).wrapping_add(1));
        mapping.store(folder_word::READY, 0);
        mapping.store(folder_word::RUN, run);
        mapping.store(folder_word::CHANGES, run);
        Ok(Self { dir: dir.to_owned(), run, mapping, lock: Arc::new(lock), created: Mutex::default() })
    }

    pub fn shard(&self, shard: u8) -> Result<ShardWriter> {
        let name = FileName::Shard(shard);
        self.create(&name, None, |lease| ShardWriter::create(&self.dir, &name, self.run, lease))
    }

    /// Starts a new generation of one shard of a table. `log_rows` is rounded up to a power of two.
    ///
    /// To replace a table within a run, first drop its writer; to change its schema, drop those of all its shards.
    pub fn table(
        &self,
        name: &str,
        shard: u8,
        schema: &Schema,
        log_rows: usize,
        instruments: usize,
    ) -> Result<TableWriter> {
        names::check_table_name(&self.dir, name)?;
        let name = FileName::Table { name: name.to_owned(), shard };
        let path = name.path(&self.dir);
        let layout = Layout::checked(schema, log_rows, instruments)
            .map_err(|reason| Error::BadTable { path: path.clone(), reason })?;
        self.create(&name, Some(schema), |lease| {
            // A damaged predecessor must not keep the server from starting.
            let rows_before = TableFile::open(&path, shard).map_or(0, |old| old.position(old.ring().rows_written()));
            let generation = self.mapping.load(folder_word::CHANGES);
            let description = Description { run: self.run, generation, rows_before, schema: schema.clone(), layout };
            TableWriter::create(&self.dir, &name, &description, lease)
        })
    }

    /// Removes the files of earlier runs that this one has not replaced. Call it once all shards and tables exist:
    /// readers of a table that is then missing are told so.
    pub fn remove_stale(&self) -> Result<()> {
        let created = self.created();
        for name in FileName::list(&self.dir)?.iter().filter(|name| !created.contains_key(name)) {
            match files::remove_own(&self.dir, name) {
                Ok(()) | Err(Error::Foreign { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.mapping.store(folder_word::READY, 1);
        self.announce_change();
        Ok(())
    }

    fn create<W>(
        &self,
        name: &FileName,
        schema: Option<&Schema>,
        make: impl FnOnce(Arc<Lease>) -> Result<W>,
    ) -> Result<W> {
        let mut created = self.created();
        for (other, lease) in created.iter() {
            let Some(lease) = lease.upgrade() else { continue };
            if other == name {
                return Err(Error::InUse { path: name.path(&self.dir) });
            }
            if other.table() == name.table() && lease.schema.as_ref() != schema {
                let reason = "another shard of the table has different columns".to_owned();
                return Err(Error::BadTable { path: name.path(&self.dir), reason });
            }
        }
        let lease = Arc::new(Lease { schema: schema.cloned(), _folder: Arc::clone(&self.lock) });
        let writer = make(Arc::clone(&lease))?;
        created.insert(name.clone(), Arc::downgrade(&lease));
        self.announce_change();
        Ok(writer)
    }

    /// The caller holds `created`, so no two changes share a number.
    fn announce_change(&self) {
        self.mapping.store(folder_word::CHANGES, self.mapping.load(folder_word::CHANGES).wrapping_add(1));
    }

    fn created(&self) -> MutexGuard<'_, HashMap<FileName, Weak<Lease>>> {
        self.created.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn create_trusted_folder(dir: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(dir).during("create", dir)?;
    let refuse = |reason| Err(Error::UntrustedFolder { dir: dir.to_owned(), reason });
    let folder = dir.metadata().during("inspect", dir)?;
    // Whoever owns a link can point it elsewhere. Collecting drops a final slash, which would hide the link.
    let link = dir.components().collect::<PathBuf>().symlink_metadata().during("inspect", dir)?;
    if folder.uid() != sys::effective_user() || ![0, folder.uid()].contains(&link.uid()) {
        return refuse("another user owns it");
    }
    if folder.mode() & WRITABLE_BY_OTHERS != 0 {
        return refuse("other users can write to it");
    }
    Ok(())
}
