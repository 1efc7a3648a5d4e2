use std::collections::HashMap;
use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::files::{self, Draft, FILE_MODE};
use super::waker::Waker;
use super::{Prepared, ShardWriter, TableWriter};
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
    claim: Arc<Claim>,
    created: Mutex<Created>,
}

/// The files that this run has made.
type Created = HashMap<FileName, Weak<Lease>>;

struct Claim {
    waker: Waker,
    _lock: Lock,
}

/// Held by the writer of one file, to keep the file from being replaced and the folder from being claimed.
pub(super) struct Lease {
    schema: Option<Schema>,
    _claim: Arc<Claim>,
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
        let waker = Mapping::writable(&file).and_then(Waker::start).during("start waking the readers of", dir)?;
        let claim = Arc::new(Claim { waker, _lock: lock });
        Ok(Self { dir: dir.to_owned(), run, mapping, claim, created: Mutex::default() })
    }

    pub fn shard(&self, shard: u8) -> Result<ShardWriter> {
        let (name, lease, mut created) = (FileName::Shard(shard), self.lease(None), self.created());
        self.check_free(&created, &name, None)?;
        let (writer, draft) = ShardWriter::create(&self.dir, &name, self.run, Arc::clone(&lease))?;
        self.install(&mut created, name, draft, &lease)?;
        self.announce_change();
        Ok(writer)
    }

    /// Starts a new generation of one shard of a table: [`Folder::prepare`] and [`Folder::publish`] in one.
    pub fn table(
        &self,
        name: &str,
        shard: u8,
        schema: &Schema,
        log_rows: usize,
        instruments: usize,
    ) -> Result<TableWriter> {
        let (writer, prepared) = self.prepare(name, shard, schema, log_rows, instruments)?;
        self.publish([prepared])?;
        Ok(writer)
    }

    /// Allocates the next generation of one shard of a table, while the present one may still be written. The writer
    /// works at once, and readers get its rows after [`Folder::publish`]. `log_rows` is rounded up to a power of two.
    pub fn prepare(
        &self,
        name: &str,
        shard: u8,
        schema: &Schema,
        log_rows: usize,
        instruments: usize,
    ) -> Result<(TableWriter, Prepared)> {
        names::check_table_name(&self.dir, name)?;
        let name = FileName::Table { name: name.to_owned(), shard };
        let layout = Layout::checked(schema, log_rows, instruments)
            .map_err(|reason| Error::BadTable { path: name.path(&self.dir), reason })?;
        let (reservation, mut created) = (self.lease(None), self.created());
        self.check_free(&created, &name.temporary(), None)?;
        created.insert(name.temporary(), Arc::downgrade(&reservation));
        drop(created);
        let prepared = Prepared {
            description: Description { run: self.run, generation: 0, rows_before: 0, schema: schema.clone(), layout },
            draft: Draft::create(&self.dir, &name)?,
            lease: self.lease(Some(schema)),
            _reservation: reservation,
            name,
            shard,
        };
        Ok((TableWriter::create(&prepared)?, prepared))
    }

    /// Shows prepared generations to readers. First drop the writers that they replace and, where the columns change,
    /// those of the table's other shards too. Give all the shards of a table together, so that it restarts once.
    pub fn publish(&self, prepared: impl IntoIterator<Item = Prepared>) -> Result<()> {
        let mut created = self.created();
        let mut last_change = self.mapping.load(folder_word::CHANGES);
        let published = prepared.into_iter().try_for_each(|mut next| {
            self.check_free(&created, &next.name, Some(&next.description.schema))?;
            // A damaged predecessor must not keep the server from starting.
            let old = TableFile::open(&next.name.path(&self.dir), next.shard);
            next.description.rows_before = old.map_or(0, |old| old.position(old.ring().rows_written()));
            next.description.generation = last_change;
            last_change = last_change.wrapping_add(1);
            next.draft.overwrite_start(&next.description.encode()[..Description::HEADER_BYTES])?;
            self.install(&mut created, next.name, next.draft, &next.lease)
        });
        self.mapping.store(folder_word::CHANGES, last_change);
        published
    }

    /// Removes every shard of a table whose writers have been dropped. Its readers get the rest of its rows, and are
    /// then told that it is gone.
    pub fn remove_table(&self, table: &str) -> Result<()> {
        let mut created = self.created();
        let names: Vec<_> = created.keys().filter(|name| name.table() == Some(table)).cloned().collect();
        names.iter().try_for_each(|name| self.check_unwritten(&created, name))?;
        let removed = names.iter().try_for_each(|name| {
            created.remove(name);
            self.claim.waker.forget(name);
            files::remove_own(&self.dir, name)
        });
        self.announce_change();
        removed
    }

    /// Removes the files of earlier runs that this one has not replaced. Call it once all shards and tables exist:
    /// readers of a table that is then missing are told so.
    pub fn remove_stale(&self) -> Result<()> {
        let mut created = self.created();
        created.retain(|name, lease| !matches!(name, FileName::Temporary(_)) || lease.strong_count() > 0);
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

    fn lease(&self, schema: Option<&Schema>) -> Arc<Lease> {
        Arc::new(Lease { schema: schema.cloned(), _claim: Arc::clone(&self.claim) })
    }

    fn check_unwritten(&self, created: &Created, name: &FileName) -> Result<()> {
        if created.get(name).is_some_and(|lease| lease.strong_count() > 0) {
            return Err(Error::InUse { path: name.path(&self.dir) });
        }
        Ok(())
    }

    fn check_free(&self, created: &Created, name: &FileName, schema: Option<&Schema>) -> Result<()> {
        self.check_unwritten(created, name)?;
        let siblings = created.iter().filter(|(other, _)| other.table() == name.table());
        if siblings.filter_map(|(_, lease)| lease.upgrade()).any(|lease| lease.schema.as_ref() != schema) {
            let reason = "another shard of the table has different columns".to_owned();
            return Err(Error::BadTable { path: name.path(&self.dir), reason });
        }
        Ok(())
    }

    fn install(&self, created: &mut Created, name: FileName, draft: Draft, lease: &Arc<Lease>) -> Result<()> {
        let observed = draft.observe()?;
        draft.publish()?;
        self.claim.waker.watch(&name, observed);
        created.insert(name, Arc::downgrade(lease));
        Ok(())
    }

    /// The caller holds `created`, so no two changes share a number.
    fn announce_change(&self) {
        self.mapping.store(folder_word::CHANGES, self.mapping.load(folder_word::CHANGES).wrapping_add(1));
    }

    fn created(&self) -> MutexGuard<'_, Created> {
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
