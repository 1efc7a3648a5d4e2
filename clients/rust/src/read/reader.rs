use std::path::Path;

use super::log::Log;
use super::lookup::{Lookup, Need};
use super::{Poll, Start};
use crate::Schema;
use crate::error::{Error, Result};

/// Reads one table, over all its shards, as rows of words.
pub struct Reader {
    log: Log,
    lookup: Lookup,
    /// A generation of the lookup and one of the log that are known to have the same schema.
    same_schema: Option<(u64, u64)>,
}

impl Reader {
    pub(super) fn open(dir: &Path, table: &str, start: Start) -> Result<Self> {
        Ok(Self { log: Log::open(dir, table, start)?, lookup: Lookup::open(dir, table)?, same_schema: None })
    }

    /// The schema of every row that this reader gives. It changes only with [`Poll::Restarted`].
    pub fn schema(&self) -> &Schema {
        self.log.file().schema()
    }

    /// The next row, in order within each shard. It never waits.
    #[inline]
    pub fn poll(&mut self) -> Result<Poll<&[u64]>> {
        Ok(self.lookup.keep_up_with(self.log.poll()?))
    }

    /// The instrument's current row. It is an error if its writer is dead or hung.
    pub fn latest(&mut self, instrument: u64) -> Result<Option<&[u64]>> {
        self.look_up(instrument, Need::Current)
    }

    /// The instrument's last row, however old: for tools, not for trading.
    pub fn last_known(&mut self, instrument: u64) -> Result<Option<&[u64]>> {
        self.look_up(instrument, Need::LastKnown)
    }

    /// The rows published in the generation that is being polled, over all shards.
    pub fn rows_written(&self) -> u64 {
        self.log.rows_written()
    }

    fn look_up(&mut self, instrument: u64, need: Need) -> Result<Option<&[u64]>> {
        let Some((file, row)) = self.lookup.get(instrument, need)? else { return Ok(None) };
        let generations = Some((file.generation(), self.log.file().generation()));
        if self.same_schema != generations && file.schema() != self.log.file().schema() {
            return Err(Error::SchemaChanged { path: file.path.clone() });
        }
        self.same_schema = generations;
        Ok(Some(row))
    }
}
