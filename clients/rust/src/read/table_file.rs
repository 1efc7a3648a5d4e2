use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use crate::Schema;
use crate::error::{Error, Result, if_present};
use crate::format::names::FileName;
use crate::format::table::Description;
use crate::format::{Opened, Role, table_word};
use crate::ring::{Fetch, Ring};
use crate::rows::Header;
use crate::sys::Mapping;

/// One generation of one shard of a table, mapped read-only.
pub struct TableFile {
    pub path: PathBuf,
    pub shard: u8,
    pub description: Description,
    pub mapping: Mapping,
}

impl TableFile {
    pub fn open(path: &Path, shard: u8) -> Result<Self> {
        let opened = Opened::open(path, Role::Table)?;
        let description = Description::decode(&opened)?;
        let file = Self { path: path.to_owned(), shard, description, mapping: opened.map()? };
        if !file.ring().is_consistent() {
            return Err(Error::corrupt(path, "its row count is ahead of its log"));
        }
        Ok(file)
    }

    /// The table's newest file and the shards that go with it, in shard order.
    /// During a restart the folder also holds files of the run before.
    pub fn open_current(dir: &Path, table: &str) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for file_name in FileName::list(dir)? {
            if let FileName::Table { name, shard } = &file_name
                && name == table
            {
                files.extend(if_present(Self::open(&file_name.path(dir), *shard))?);
            }
        }
        files.sort_by_key(|file| Reverse(file.generation()));
        let goes_with_newest =
            |file: &&Self| file.description.run == files[0].description.run && file.schema() == files[0].schema();
        files.truncate(files.iter().take_while(goes_with_newest).count());
        files.sort_by_key(|file| file.shard);
        // A listing may show a name twice if a file is renamed to it meanwhile.
        files.dedup_by_key(|file| file.shard);
        Ok(files)
    }

    #[inline]
    pub fn ring(&self) -> Ring<'_, AtomicU64> {
        Ring { words: self.mapping.words(), geometry: &self.description.layout.geometry }
    }

    /// The header of row `number` of this file, if the log holds it.
    pub fn header(&self, number: u64) -> Option<Header> {
        let mut words = [0; Header::WORDS];
        (self.ring().fetch(number, &mut words) == Fetch::Copied).then(|| *Header::of(&words))
    }

    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// One of [`state`](crate::format::state).
    pub fn state(&self) -> u64 {
        self.mapping.load(table_word::STATE)
    }

    pub fn schema(&self) -> &Schema {
        &self.description.schema
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.description.generation
    }

    /// The number of row `sequence` when the rows of earlier generations are counted too.
    pub fn position(&self, sequence: u64) -> u64 {
        self.description.rows_before.saturating_add(sequence)
    }
}
