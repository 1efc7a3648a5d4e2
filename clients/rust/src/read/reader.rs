use std::path::Path;
use std::time::Duration;

use super::binding::{self, Binding, arrange};
use super::cursor::Filter;
use super::log::Log;
use super::lookup::{Lookup, Need};
use super::{Poll, Restart, Start, Wait, Waited, wait};
use crate::Schema;
use crate::error::{Error, Result};

/// Reads one table, over all its shards, as rows of words.
pub struct Reader {
    pub(super) log: Log,
    log_binding: Option<Binding>,
    lookup: Lookup,
    lookup_binding: Option<Binding>,
    /// A generation of the lookup and one of the log that are known to have the same schema.
    same_schema: Option<(u64, u64)>,
}

impl Reader {
    pub(super) fn open(dir: &Path, table: &str, start: Start) -> Result<Self> {
        let (log, lookup) = (Log::open(dir, table, start)?, Lookup::open(dir, table)?);
        Ok(Self { log, log_binding: None, lookup, lookup_binding: None, same_schema: None })
    }

    /// From now on the log gives only the rows of these instruments, or of all if there are none. The others are
    /// passed over without being copied.
    pub fn only(&mut self, instruments: &[u64]) {
        self.log.filter = Filter::new(instruments);
    }

    /// From now on rows come in `layout`, whose columns are found by name in each generation. One that is missing, or
    /// of another type, is an error.
    pub fn bind(&mut self, layout: Schema) -> Result<()> {
        self.log_binding = Some(Binding::new(layout, self.log.file())?);
        self.lookup_binding = self.log_binding.clone();
        Ok(())
    }

    /// [`Reader::bind`] to the header followed by these columns, each from the next whole word.
    pub fn select(&mut self, columns: &[impl AsRef<str>]) -> Result<()> {
        self.bind(binding::select(self.log.file(), columns)?)
    }

    /// The schema of every row that this reader gives. Unless it is bound, it can change with [`Poll::Restarted`].
    pub fn schema(&self) -> &Schema {
        self.log_binding.as_ref().map_or(self.log.file().schema(), Binding::layout)
    }

    /// The next row, in order within each shard. It never waits.
    #[inline]
    pub fn poll(&mut self) -> Result<Poll<&[u64]>> {
        Ok(self.step(Log::poll)?.map(|()| self.row()))
    }

    /// As [`Reader::poll`], for as many rows as are there and fit. They are put end to end, and `Row` has their count.
    pub fn read_chunk(&mut self, buffer: &mut [u64]) -> Result<Poll<usize>> {
        let row_words = self.schema().row_words;
        if buffer.len() < row_words {
            let (bytes, row_bytes) = (size_of_val(buffer), row_words * 8);
            return Err(Error::SmallBuffer { path: self.log.file().path.clone(), bytes, row_bytes });
        }
        Ok(self.step(Log::poll)?.map(|()| {
            let mut count = 0;
            for place in buffer.chunks_exact_mut(row_words) {
                if count > 0 && !self.log.more() {
                    break;
                }
                place.copy_from_slice(self.row());
                count += 1;
            }
            count
        }))
    }

    /// Returns when there is something to poll, the writer has failed, or `timeout` has passed. It takes no row.
    #[inline]
    pub fn wait(&mut self, how: Wait, timeout: Duration) -> Result<Waited> {
        wait::wait(&mut self.log, how, timeout)
    }

    /// What changed at the last [`Poll::Restarted`].
    pub fn last_restart(&self) -> Restart {
        self.log.last_restart
    }

    /// Each shard, with the sequence number of its first row that has been neither given nor reported as missed.
    pub fn sequences(&self) -> impl Iterator<Item = (u8, u64)> {
        self.log.cursors.iter().map(|cursor| (cursor.file.shard, cursor.sequence()))
    }

    /// Goes on from one of [`Reader::sequences`]. Rows that the log has lost since are reported as missed.
    pub fn seek(&mut self, shard: u8, sequence: u64) -> Result<()> {
        self.log.seek(shard, sequence)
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
        self.log.cursors.iter().map(|cursor| cursor.file.ring().rows_written()).fold(0, u64::saturating_add)
    }

    /// Moves the log on by `advance`, and keeps the rest up with it.
    #[inline]
    pub(super) fn step(&mut self, advance: impl FnOnce(&mut Log) -> Result<Poll<()>>) -> Result<Poll<()>> {
        // A step that changes the schema gives no row, so binding before each is soon enough.
        if let Some(binding) = &mut self.log_binding
            && let Err(unbound) = binding.follow(self.log.file())
        {
            return self.leave_unbound_generation(unbound);
        }
        let polled = advance(&mut self.log)?;
        if polled == Poll::Restarted {
            // Or a reader that only polls would pin the old files' memory. The next look-up meets any error again.
            let _ = self.lookup.refresh();
        }
        Ok(polled)
    }

    /// A generation that lacks a bound column is an error for as long as it lasts, and then its rows are missed.
    #[cold]
    fn leave_unbound_generation(&mut self, unbound: Error) -> Result<Poll<()>> {
        self.log.abandon()?.then_some(Poll::Restarted).ok_or(unbound)
    }

    /// The row of the last step.
    #[inline]
    pub(super) fn row(&mut self) -> &[u64] {
        arrange(&mut self.log_binding, &self.log.row)
    }

    fn look_up(&mut self, instrument: u64, need: Need) -> Result<Option<&[u64]>> {
        let Some((file, row)) = self.lookup.get(instrument, need)? else { return Ok(None) };
        if let Some(binding) = &mut self.lookup_binding {
            binding.follow(file)?;
            return Ok(Some(binding.apply(row)));
        }
        let generations = Some((file.generation(), self.log.file().generation()));
        if self.same_schema != generations && file.schema() != self.log.file().schema() {
            let new_run = file.description.run != self.log.file().description.run;
            return Err(Error::SchemaChanged { path: file.path.clone(), new_run });
        }
        self.same_schema = generations;
        Ok(Some(row))
    }
}
