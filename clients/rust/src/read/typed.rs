use std::path::Path;

use super::binding::Binding;
use super::log::Log;
use super::lookup::{Lookup, Need};
use super::{Poll, Start};
use crate::Row;
use crate::error::Result;

/// Reads one table, over all its shards, into the struct `T`.
pub struct TypedReader<T> {
    log: Log,
    binding: Binding<T>,
    latest: TypedLookup<T>,
}

impl<T: Row> TypedReader<T> {
    pub(super) fn open(dir: &Path, table: &str, start: Start) -> Result<Self> {
        let log = Log::open(dir, table, start)?;
        Ok(Self { binding: Binding::new(log.file())?, log, latest: TypedLookup::open(dir, table)? })
    }

    /// The next row, in order within each shard. It never waits.
    #[inline]
    pub fn poll(&mut self) -> Result<Poll<T>> {
        // A poll that changes the schema gives no row, so binding before each is soon enough.
        let binding = self.binding.follow(self.log.file())?;
        Ok(self.latest.lookup.keep_up_with(self.log.poll()?).map(|row| binding.read(row)))
    }

    /// The instrument's current row. It is an error if its writer is dead or hung.
    pub fn latest(&mut self, instrument: u64) -> Result<Option<T>> {
        self.latest.get(instrument, Need::Current)
    }

    /// The instrument's last row, however old: for tools, not for trading.
    pub fn last_known(&mut self, instrument: u64) -> Result<Option<T>> {
        self.latest.get(instrument, Need::LastKnown)
    }

    /// The rows published in the generation that is being polled, over all shards.
    pub fn rows_written(&self) -> u64 {
        self.log.rows_written()
    }
}

pub struct TypedLookup<T> {
    lookup: Lookup,
    binding: Binding<T>,
}

impl<T: Row> TypedLookup<T> {
    pub fn open(dir: &Path, table: &str) -> Result<Self> {
        let lookup = Lookup::open(dir, table)?;
        Ok(Self { binding: Binding::new(lookup.file())?, lookup })
    }

    pub fn get(&mut self, instrument: u64, need: Need) -> Result<Option<T>> {
        let Some((file, row)) = self.lookup.get(instrument, need)? else { return Ok(None) };
        Ok(Some(self.binding.follow(file)?.read(row)))
    }

    /// The last known row of every instrument.
    pub fn all(dir: &Path, table: &str) -> Result<Vec<T>> {
        let Self { mut lookup, binding } = Self::open(dir, table)?;
        let mut rows = Vec::new();
        lookup.for_each(|row| rows.push(binding.read(row)))?;
        Ok(rows)
    }
}
