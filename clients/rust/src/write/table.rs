use std::path::Path;
use std::sync::Arc;

use super::files::Draft;
use super::folder::Lease;
use crate::Schema;
use crate::error::Result;
use crate::format::names::FileName;
use crate::format::table::{Description, Layout};
use crate::format::table_word;
use crate::ring::{Geometry, Ring};
use crate::sys::Mapping;

/// The writer of one shard of one table.
pub struct TableWriter {
    mapping: Mapping,
    geometry: Geometry,
    rows_written: u64,
    _lease: Arc<Lease>,
}

impl TableWriter {
    pub(super) fn create(dir: &Path, name: &FileName, description: &Description, lease: Arc<Lease>) -> Result<Self> {
        let draft = Draft::create(dir, name)?;
        let mapping = draft.fill(&description.encode(), description.layout.file_bytes)?;
        draft.publish()?;
        Ok(Self { mapping, geometry: description.layout.geometry, rows_written: 0, _lease: lease })
    }

    /// The size of the table's file; `u64::MAX` if it is beyond counting.
    pub fn bytes_needed(schema: &Schema, log_rows: usize, instruments: usize) -> u64 {
        Layout::new(schema, log_rows, instruments).map_or(u64::MAX, |layout| layout.file_bytes)
    }

    /// Appends `row` to the log, and stores it in the slot `latest` if there is one. An instrument must keep to one
    /// slot for the life of this writer, since readers remember where they found it.
    ///
    /// # Panics
    /// If the row's length is not the schema's, or the table has no such slot.
    #[inline]
    pub fn publish(&mut self, row: &[u64], latest: Option<u32>) {
        let ring = Ring { words: self.mapping.words(), geometry: &self.geometry };
        ring.publish(self.rows_written, row, latest.map(|slot| slot as usize));
        self.rows_written += 1;
    }
}

impl Drop for TableWriter {
    fn drop(&mut self) {
        self.mapping.store(table_word::CLOSED, 1);
    }
}
