//! Several tables in one loop, a whole message at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::log::Log;
use super::wait::{self, Source};
use super::watch::FolderFile;
use super::{Poll, Reader, Wait, Waited, WriterState};
use crate::error::{Error, Result};
use crate::format::{state, topic};
use crate::ring::Fetch;
use crate::rows::Header;

/// What a [`Follower`] has next. `table` is the index of one of its readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<R> {
    Row {
        table: usize,
        row: R,
    },
    /// Every row that this message has in these tables has been given, or reported as missed.
    MessageEnd {
        event_id: u64,
    },
    Empty,
    Missed {
        table: usize,
        count: u64,
    },
    Restarted {
        table: usize,
    },
}

/// The next thing to do in one shard.
enum Next {
    Nothing,
    /// There is a row, but its message may not be whole yet.
    Held,
    /// The table's next row may be given.
    Take {
        table: usize,
        event_id: u64,
    },
    /// The table's cursor has a loss or an error to report.
    Notice {
        table: usize,
    },
    /// The table's remaining rows are of messages that a dead writer never finished.
    Unfinished {
        table: usize,
    },
}

/// Gives the rows of several tables in the order of their messages, and within one in the order of the readers.
/// It gives no row until all of its message's rows are visible. Shards take turns, message by message.
pub struct Follower {
    readers: Vec<Reader>,
    shards: Vec<u8>,
    turn: usize,
    /// The shard and the message whose rows are being given.
    open: Option<(u8, u64)>,
    /// For each shard, the last message of which some table had already gone by a row at the start.
    partial: BTreeMap<u8, u64>,
    /// Whether the last look found a row that had to be held back.
    is_holding: bool,
}

impl Follower {
    /// Starts with the first message that all of `readers` still have whole.
    pub fn new(readers: Vec<Reader>) -> Result<Self> {
        let first = readers.first().ok_or(Error::BadFollower { reason: "there are none" })?;
        if readers.iter().any(|reader| reader.log.watch.dir() != first.log.watch.dir()) {
            return Err(Error::BadFollower { reason: "they are in different folders" });
        }
        let mut partial = BTreeMap::new();
        for cursor in readers.iter().flat_map(|reader| &reader.log.cursors).filter(|cursor| cursor.next > 0) {
            let passed = cursor.file.header(cursor.next - 1).or_else(|| cursor.file.header(cursor.next));
            let last = partial.entry(cursor.file.shard).or_insert(0);
            *last = passed.map_or(0, |header| header.event_id).max(*last);
        }
        let mut follower = Self { readers, shards: Vec::new(), turn: 0, open: None, partial, is_holding: false };
        follower.list_shards();
        Ok(follower)
    }

    /// For their schemas, latest rows and restarts. Polling one takes its rows from the follower.
    pub fn readers(&mut self) -> &mut [Reader] {
        &mut self.readers
    }

    /// It never waits.
    pub fn poll(&mut self) -> Result<Step<&[u64]>> {
        let (table, polled) = loop {
            let (shard, next) = if let Some((shard, _)) = self.open {
                (shard, self.next_in(shard))
            } else if let Some(notice) = self.settle()? {
                break notice;
            } else {
                let found = self.next_in_turn();
                if self.readers.iter().any(|reader| reader.log.successors.is_none() && reader.log.watch.has_changed()) {
                    // Part of the message may be in a file that has only just appeared.
                    continue;
                }
                found
            };
            match (next, self.open) {
                (Next::Notice { table }, _) => break (table, self.take(table, shard)?),
                (Next::Take { table, event_id }, open) if open.is_none_or(|open| open.1 == event_id) => {
                    let polled = self.take(table, shard)?;
                    if polled != Poll::Row(()) || self.partial.get(&shard).is_none_or(|&last| event_id > last) {
                        self.open = Some((shard, event_id));
                        break (table, polled);
                    }
                }
                (_, Some((_, event_id))) => {
                    self.open = None;
                    return Ok(Step::MessageEnd { event_id });
                }
                (Next::Unfinished { table }, None) => break (table, self.discard(table, shard)),
                (_, None) => return self.readers.iter_mut().try_for_each(|it| it.log.idle()).map(|()| Step::Empty),
            }
        };
        Ok(match polled {
            Poll::Row(()) => Step::Row { table, row: self.readers[table].row() },
            Poll::Empty => Step::Empty,
            Poll::Missed(count) => Step::Missed { table, count },
            Poll::Restarted => Step::Restarted { table },
        })
    }

    /// See [`Reader::wait`].
    pub fn wait(&mut self, how: Wait, timeout: Duration) -> Result<Waited> {
        wait::wait(self, how, timeout)
    }

    fn list_shards(&mut self) {
        let cursors = self.readers.iter().flat_map(|reader| &reader.log.cursors);
        self.shards = cursors.map(|cursor| cursor.file.shard).collect::<BTreeSet<_>>().into_iter().collect();
    }

    fn settle(&mut self) -> Result<Option<(usize, Poll<()>)>> {
        for table in 0..self.readers.len() {
            if self.readers[table].log.is_unsettled() {
                let notice = self.readers[table].step(Log::settle)?;
                self.list_shards();
                if notice != Poll::Empty {
                    return Ok(Some((table, notice)));
                }
            }
        }
        Ok(None)
    }

    fn next_in_turn(&mut self) -> (u8, Next) {
        self.is_holding = false;
        for _ in 0..self.shards.len() {
            self.turn = (self.turn + 1) % self.shards.len();
            let shard = self.shards[self.turn];
            match self.next_in(shard) {
                Next::Nothing => {}
                Next::Held => self.is_holding = true,
                next => return (shard, next),
            }
        }
        (0, Next::Nothing)
    }

    fn next_in(&mut self, shard: u8) -> Next {
        loop {
            let mut earliest = None;
            for (table, Reader { log, .. }) in self.readers.iter_mut().enumerate() {
                let Some(index) = log.cursor_of(shard) else { continue };
                let mut header = [0; Header::WORDS];
                match log.cursors[index].peek(&log.filter, &mut header) {
                    Fetch::Copied => {
                        let found = (Header::of(&header).event_id, table, index);
                        earliest = Some(earliest.unwrap_or(found).min(found));
                    }
                    Fetch::NotYet => {}
                    Fetch::Overtaken { .. } | Fetch::Corrupt => return Next::Notice { table },
                }
            }
            let Some((event_id, table, index)) = earliest else { return Next::Nothing };
            let cursor = &mut self.readers[table].log.cursors[index];
            // Only a number from before the look proves that the look found all the rows up to it.
            if event_id <= cursor.visible {
                let is_begun = self.open == Some((shard, event_id));
                return if !is_begun && self.is_in_limbo(shard, event_id) {
                    Next::Held
                } else {
                    Next::Take { table, event_id }
                };
            }
            cursor.visible = cursor.pulse.visible();
            if event_id > cursor.visible {
                let is_final = cursor.pulse.state() == WriterState::Dead && event_id > cursor.pulse.visible();
                return if is_final { Next::Unfinished { table } } else { Next::Held };
            }
        }
    }

    /// Whether a table may have rows up to `event_id` in a generation that its reader has not reached.
    fn is_in_limbo(&mut self, shard: u8, event_id: u64) -> bool {
        self.readers.iter_mut().any(|Reader { log, .. }| {
            let mut cursor = log.cursor_of(shard).map(|index| &mut log.cursors[index]);
            let is_present = |generation| cursor.as_ref().is_some_and(|it| it.file.generation() == generation);
            let successor =
                log.successors.iter().flatten().find(|file| file.shard == shard && !is_present(file.generation()));
            match (successor, &mut cursor) {
                (Some(successor), _) => successor.header(0).is_some_and(|first| first.event_id <= event_id),
                (None, Some(cursor)) => {
                    cursor.file.state() == state::REPLACED
                        && !cursor.is_ready(&log.filter)
                        && cursor.pulse.state() != WriterState::Dead
                }
                (None, None) => false,
            }
        })
    }

    fn take(&mut self, table: usize, shard: u8) -> Result<Poll<()>> {
        self.readers[table].step(|log| match log.cursor_of(shard) {
            Some(index) => log.cursors[index].poll(&log.filter, &mut log.row),
            None => Ok(Poll::Empty),
        })
    }

    fn discard(&mut self, table: usize, shard: u8) -> Poll<()> {
        let cursors = self.readers[table].log.cursors.iter_mut().filter(|cursor| cursor.file.shard == shard);
        let skipped = cursors.map(|cursor| {
            let end = cursor.file.ring().rows_written();
            end.saturating_sub(std::mem::replace(&mut cursor.next, end))
        });
        Poll::Missed(skipped.sum())
    }
}

impl Source for Follower {
    fn is_ready(&mut self) -> bool {
        self.readers.iter().any(|reader| reader.log.is_unsettled())
            || self.open.is_some()
            || !matches!(self.next_in_turn().1, Next::Nothing)
    }

    fn writer(&mut self) -> Result<WriterState> {
        self.readers.iter_mut().try_fold(WriterState::Alive, |worst, reader| Ok(reader.log.writer()?.max(worst)))
    }

    fn bell(&self) -> (&FolderFile, u32) {
        let held = if self.is_holding { topic::VISIBLE } else { 0 };
        let topics = self.readers.iter().fold(held, |topics, reader| topics | reader.log.watch.topic());
        (self.readers[0].log.watch.folder(), topics)
    }
}
