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
    /// Rows before `next`, of generations that the reader never saw, that it has yet to report.
    pub unreported: u64,
    /// For a start at the oldest row, until a row is given: the file's end at the opening; otherwise 0. The oldest row
    /// of a full log is the next to go, so it often has by the first poll. That is a later start, not a gap.
    pub history_end: u64,
    /// For a start at a time, until a row has reached it.
    pub not_before: Option<i64>,
    /// Where the cursor landed when it was last overtaken.
    landed: Option<u64>,
}

impl Cursor {
    pub fn new(file: TableFile) -> Self {
        file.mapping.prefault();
        Self {
            pulse: Pulse::new(&file),
            file,
            next: 0,
            visible: 0,
            unreported: 0,
            history_end: 0,
            not_before: None,
            landed: None,
        }
    }

    /// Copies the next row that `filter` admits, or as much of it as `row` holds, and stays at it.
    #[inline]
    pub fn peek(&mut self, filter: &Filter, row: &mut [u64]) -> Fetch {
        if let Some(time) = self.not_before
            && let Some(obstacle) = self.reach(time)
        {
            return obstacle;
        }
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

    /// Passes over the rows received before `time`, and says what stopped it short of a later one.
    #[cold]
    fn reach(&mut self, time: i64) -> Option<Fetch> {
        let mut header = [0; Header::WORDS];
        loop {
            match self.file.ring().fetch(self.next, &mut header) {
                Fetch::Copied if Header::of(&header).recv_time < time => self.next += 1,
                Fetch::Copied => break,
                obstacle => return Some(obstacle),
            }
        }
        self.not_before = None;
        None
    }

    /// Moves past a row that is given to the caller.
    #[inline]
    pub fn advance(&mut self) {
        (self.next, self.history_end) = (self.next + 1, 0);
    }

    /// `Missed(0)` says that only history was lost: poll again.
    #[inline]
    pub fn poll(&mut self, filter: &Filter, row: &mut [u64]) -> Result<Poll<()>> {
        match self.peek(filter, row) {
            Fetch::Copied => {
                self.advance();
                Ok(Poll::Row(()))
            }
            Fetch::NotYet => Ok(Poll::Empty),
            Fetch::Overtaken { oldest } => Ok(Poll::Missed(self.skip(oldest))),
            Fetch::Corrupt => Err(self.corrupt()),
        }
    }

    #[cold]
    pub fn corrupt(&self) -> Error {
        Error::corrupt(&self.file.path, "a row in its log has an impossible number")
    }

    /// Passes over the rows of the messages up to `event_id`, and counts those that were wanted and not history.
    pub fn pass(&mut self, filter: &Filter, event_id: u64) -> u64 {
        let (has_just_landed, mut header, mut count) = (self.landed == Some(self.next), [0; Header::WORDS], 0);
        while self.peek(filter, &mut header) == Fetch::Copied && (1..=event_id).contains(&Header::of(&header).event_id)
        {
            count += u64::from(self.next >= self.history_end);
            self.next += 1;
        }
        self.landed = has_just_landed.then_some(self.next);
        count
    }

    /// Whether `poll` would say anything but `Empty`.
    #[inline]
    pub fn is_ready(&mut self, filter: &Filter) -> bool {
        self.peek(filter, &mut []) != Fetch::NotYet
    }

    /// The oldest row is the next to be overwritten. A reader that has just lost that race would keep losing it,
    /// so the second time it gives up half of the log. Returns how many rows to report.
    pub fn skip(&mut self, oldest: u64) -> u64 {
        let headroom = if self.landed == Some(self.next) { self.file.ring().geometry.log_rows as u64 / 2 } else { 0 };
        let is_history = oldest <= self.history_end;
        let landing = if is_history { self.history_end.min(oldest + headroom) } else { oldest + headroom };
        self.landed = Some(landing);
        let lost = landing - mem::replace(&mut self.next, landing);
        if is_history { 0 } else { lost }
    }

    /// The sequence number of the next row that has been neither given nor reported as missed.
    pub fn sequence(&self) -> u64 {
        self.file.position(self.next).saturating_sub(self.unreported)
    }

    /// Goes to a sequence number, which may be in an earlier generation.
    pub fn seek(&mut self, sequence: u64) -> Result<()> {
        let (first, end) = (self.file.position(0), self.file.position(self.file.ring().rows_written()));
        if sequence > end {
            let reason = format!("it has had {end} rows, and not yet {sequence}");
            return Err(Error::BadStart { path: self.file.path.clone(), reason });
        }
        (self.next, self.unreported) = (sequence.saturating_sub(first), first.saturating_sub(sequence));
        self.not_before = None;
        Ok(())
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
