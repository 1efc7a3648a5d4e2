//! A reader's place in one file.

use std::mem;

use super::liveness::Pulse;
use super::{Poll, TableFile};
use crate::error::{Error, Result};
use crate::ring::Fetch;
use crate::rows::Header;

/// The instruments that a reader wants; all, if it names none.
#[derive(Default)]
pub struct Filter(Vec<u64>);

impl Filter {
    pub fn new(instruments: &[u64]) -> Self {
        let mut sorted = instruments.to_vec();
        sorted.sort_unstable();
        Self(sorted)
    }

    #[inline]
    pub fn admits(&self, instrument: u64) -> bool {
        self.0.is_empty() || self.0.binary_search(&instrument).is_ok()
    }
}

pub struct Cursor {
    pub file: TableFile,
    pub pulse: Pulse,
    pub next: u64,
    /// The shard's last whole message, when that was last asked.
    pub visible: u64,
    /// Where the cursor landed when it was last overtaken.
    landed: Option<u64>,
}

impl Cursor {
    pub fn new(file: TableFile) -> Self {
        file.mapping.prefault();
        Self { pulse: Pulse::new(&file), file, next: 0, visible: 0, landed: None }
    }

    /// Copies the next row that `filter` admits, or as much of it as `row` holds, and stays at it.
    #[inline]
    pub fn peek(&mut self, filter: &Filter, row: &mut [u64]) -> Fetch {
        let ring = self.file.ring();
        if !filter.0.is_empty() {
            let mut instrument = [0];
            loop {
                match ring.fetch(self.next, &mut instrument) {
                    Fetch::Copied if filter.admits(instrument[0]) => break,
                    Fetch::Copied => self.next += 1,
                    other => return other,
                }
            }
        }
        ring.fetch(self.next, row)
    }

    #[inline]
    pub fn poll(&mut self, filter: &Filter, row: &mut [u64]) -> Result<Poll<()>> {
        match self.peek(filter, row) {
            Fetch::Copied => {
                self.next += 1;
                Ok(Poll::Row(()))
            }
            Fetch::NotYet => Ok(Poll::Empty),
            Fetch::Overtaken { oldest } => Ok(Poll::Missed(self.skip(oldest))),
            Fetch::Corrupt => Err(Error::corrupt(&self.file.path, "a row in its log has an impossible number")),
        }
    }

    /// Whether `poll` would say anything but `Empty`.
    #[inline]
    pub fn is_ready(&mut self, filter: &Filter) -> bool {
        self.peek(filter, &mut []) != Fetch::NotYet
    }

    /// The oldest row is the next to be overwritten. A reader that has just lost that race would keep losing it,
    /// so the second time it gives up half of the log.
    fn skip(&mut self, oldest: u64) -> u64 {
        let headroom = if self.landed == Some(self.next) { self.file.ring().geometry.log_rows as u64 / 2 } else { 0 };
        let landing = oldest + headroom;
        self.landed = Some(landing);
        landing - mem::replace(&mut self.next, landing)
    }

    /// Goes to a sequence number, and returns how many rows from there on were in earlier generations.
    pub fn seek(&mut self, sequence: u64) -> Result<u64> {
        let (first, end) = (self.file.position(0), self.file.position(self.file.ring().rows_written()));
        if sequence > end {
            let reason = format!("it has had {end} rows, and not yet {sequence}");
            return Err(Error::BadStart { path: self.file.path.clone(), reason });
        }
        self.next = sequence.saturating_sub(first);
        Ok(first.saturating_sub(sequence))
    }

    /// The sequence number after the last row that was received before `time`; 0 if the log holds no such row.
    pub fn sequence_at(&self, time: i64) -> u64 {
        let (mut low, mut high, mut found) = (self.file.ring().oldest(), self.file.ring().rows_written(), 0);
        while low < high {
            let middle = low.midpoint(high);
            match self.file.header(middle) {
                Some(Header { recv_time, .. }) if recv_time >= time => high = middle,
                Some(_) => (low, found) = (middle + 1, self.file.position(middle + 1)),
                None => low = middle + 1,
            }
        }
        found
    }

    pub fn is_among(&self, files: &[TableFile]) -> bool {
        files.iter().any(|file| file.generation() == self.file.generation())
    }
}
