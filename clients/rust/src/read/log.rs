//! Following a table's log over its shards and generations.

use std::collections::HashMap;
use std::mem;
use std::path::Path;

use super::cursor::{Cursor, Filter};
use super::wait::Source;
use super::watch::{FolderFile, Scan, Watch};
use super::{TableFile, WriterState};
use crate::error::{Error, Result};
use crate::ring::Fetch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At the oldest row that the log still holds.
    Oldest,
    /// With the rows published from now on.
    Newest,
    /// At this row, counted from 0 over all generations. Only for a table of one shard: see
    /// [`Reader::seek`](super::Reader::seek).
    Sequence(u64),
    /// At the first row whose `recv_time` is this or later. If the log does not reach back before that, all the rows
    /// that it has lost are reported as missed, since any of them may have been wanted.
    Time(i64),
}

/// What changed at a [`Poll::Restarted`]. With neither, the running writer has only made the table anew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restart {
    /// Another process is writing.
    pub new_run: bool,
    /// The table's schema is another.
    pub new_columns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll<R> {
    Row(R),
    /// No new row yet.
    Empty,
    /// Exactly this many rows were lost before the reader got to them.
    Missed(u64),
    /// The rows that follow are from a new generation of the table, whose columns may differ.
    /// [`Reader::last_restart`](super::Reader::last_restart) says what changed.
    Restarted,
}

impl<R> Poll<R> {
    #[inline]
    pub fn map<T>(self, convert: impl FnOnce(R) -> T) -> Poll<T> {
        match self {
            Poll::Row(row) => Poll::Row(convert(row)),
            Poll::Empty => Poll::Empty,
            Poll::Missed(count) => Poll::Missed(count),
            Poll::Restarted => Poll::Restarted,
        }
    }
}

/// Where a reader stopped in a file that it has let go of.
struct Departure {
    generation: u64,
    position: u64,
}

pub struct Log {
    pub watch: Watch,
    /// Never empty, and all of one schema.
    pub cursors: Vec<Cursor>,
    pub filter: Filter,
    /// The row that was last copied.
    pub row: Vec<u64>,
    /// The files to move to, once those that they replace are drained.
    pub successors: Option<Vec<TableFile>>,
    pub last_restart: Restart,
    /// The cursor to try first, so that a busy shard starves no other.
    turn: usize,
    departures: HashMap<u8, Departure>,
    /// Rows of generations that the reader never saw.
    unreported: u64,
    absent: bool,
}

impl Log {
    pub fn open(dir: &Path, table: &str, start: Start) -> Result<Self> {
        let (watch, files) = Watch::open(dir, table)?;
        if matches!(start, Start::Sequence(_)) && files.len() > 1 {
            let reason = format!("each of the table's {} shards has its own sequence numbers", files.len());
            return Err(Error::BadStart { path: files[0].path.clone(), reason });
        }
        let mut log = Self {
            watch,
            row: vec![0; files[0].schema().row_words],
            cursors: files.into_iter().map(Cursor::new).collect(),
            filter: Filter::default(),
            successors: None,
            last_restart: Restart::default(),
            turn: 0,
            departures: HashMap::new(),
            unreported: 0,
            absent: false,
        };
        for index in 0..log.cursors.len() {
            let cursor @ Cursor { file, .. } = &log.cursors[index];
            let sequence = match start {
                Start::Oldest => file.position(file.ring().oldest()),
                Start::Newest => file.position(file.ring().rows_written()),
                Start::Sequence(sequence) => sequence,
                Start::Time(time) => cursor.sequence_at(time),
            };
            log.seek(file.shard, sequence)?;
        }
        Ok(log)
    }

    pub fn seek(&mut self, shard: u8, sequence: u64) -> Result<()> {
        let Some(index) = self.cursor_of(shard) else {
            return Err(Error::BadStart {
                path: self.file().path.clone(),
                reason: format!("there is no shard {shard}"),
            });
        };
        self.unreported = self.unreported.saturating_add(self.cursors[index].seek(sequence)?);
        Ok(())
    }

    pub fn cursor_of(&self, shard: u8) -> Option<usize> {
        self.cursors.iter().position(|cursor| cursor.file.shard == shard)
    }

    /// A file with the schema of the rows that `poll` gives.
    #[inline]
    pub fn file(&self) -> &TableFile {
        &self.cursors[0].file
    }

    /// Copies the next row to [`Log::row`], unless there is something else to say.
    #[inline]
    pub fn poll(&mut self) -> Result<Poll<()>> {
        match self.settle()? {
            Poll::Empty => {}
            notice => return Ok(notice),
        }
        for _ in 0..self.cursors.len() {
            let index = self.take_turn();
            match self.cursors[index].poll(&self.filter, &mut self.row)? {
                Poll::Empty => {}
                found => return Ok(found),
            }
        }
        self.idle().map(|()| Poll::Empty)
    }

    /// Copies a further row if there is one, and leaves all else for `poll` to say.
    #[inline]
    pub fn more(&mut self) -> bool {
        (0..self.cursors.len()).any(|_| {
            let index = self.take_turn();
            let cursor = &mut self.cursors[index];
            let copied = cursor.peek(&self.filter, &mut self.row) == Fetch::Copied;
            cursor.next += u64::from(copied);
            copied
        })
    }

    #[inline]
    fn take_turn(&mut self) -> usize {
        let index = if self.turn < self.cursors.len() { self.turn } else { 0 };
        self.turn = index + 1;
        index
    }

    /// What is left to do when there are no rows.
    #[inline]
    pub fn idle(&mut self) -> Result<()> {
        self.watch.reattach_if_due()?;
        if self.absent { Err(self.watch.no_such_table()) } else { Ok(()) }
    }

    /// Follows changes to the table's files. It gives no row.
    #[inline]
    pub fn settle(&mut self) -> Result<Poll<()>> {
        if self.is_unsettled() { self.follow_change() } else { Ok(Poll::Empty) }
    }

    #[inline]
    pub fn is_unsettled(&self) -> bool {
        self.watch.has_changed() || self.successors.is_some() || self.unreported > 0
    }

    #[cold]
    fn follow_change(&mut self) -> Result<Poll<()>> {
        if self.unreported == 0 {
            if self.successors.is_none() && self.watch.has_changed() {
                self.find_successors()?;
            }
            // A file is replaced only after its writer has gone, so a drained one stays so.
            let drained = self.successors.take_if(|successors| {
                self.cursors.iter_mut().all(|cursor| cursor.is_among(successors) || !cursor.is_ready(&self.filter))
            });
            if drained.is_some_and(|successors| self.move_to(successors)) {
                return Ok(Poll::Restarted);
            }
        }
        Ok(match mem::take(&mut self.unreported) {
            0 => Poll::Empty,
            count => Poll::Missed(count),
        })
    }

    /// Moves to a generation with other columns, if there is one, without draining this. Returns whether it has.
    pub fn abandon(&mut self) -> Result<bool> {
        self.watch.reattach_if_due()?;
        if self.watch.has_changed() {
            self.find_successors()?;
        }
        let others = self.successors.take().filter(|files| files[0].schema() != self.file().schema());
        Ok(others.is_some_and(|files| self.move_to(files)))
    }

    fn find_successors(&mut self) -> Result<()> {
        let scan = self.watch.scan()?;
        self.absent = matches!(scan, Scan::Absent);
        if let Scan::Files(mut files) = scan {
            files.retain(|file| {
                self.departures.get(&file.shard).is_none_or(|left| left.generation != file.generation())
            });
            self.successors = (!files.is_empty()).then_some(files);
        }
        Ok(())
    }

    /// Returns whether any file was left behind. A shard that only joins the others is no restart.
    fn move_to(&mut self, mut files: Vec<TableFile>) -> bool {
        let mut restarted = false;
        for Cursor { file, next, .. } in self.cursors.extract_if(.., |cursor| !cursor.is_among(&files)) {
            self.departures
                .insert(file.shard, Departure { generation: file.generation(), position: file.position(next) });
            self.last_restart = Restart {
                new_run: file.description.run != files[0].description.run,
                new_columns: file.schema() != files[0].schema(),
            };
            restarted = true;
        }
        files.retain(|file| self.cursors.iter().all(|cursor| cursor.file.generation() != file.generation()));
        for file in files {
            if let Some(left) = self.departures.get(&file.shard) {
                self.unreported = self.unreported.saturating_add(file.position(0).saturating_sub(left.position));
            }
            self.cursors.push(Cursor::new(file));
        }
        self.row.resize(self.file().schema().row_words, 0);
        restarted
    }
}

impl Source for Log {
    #[inline]
    fn is_ready(&mut self) -> bool {
        self.is_unsettled() || self.cursors.iter_mut().any(|cursor| cursor.is_ready(&self.filter))
    }

    fn writer(&mut self) -> Result<WriterState> {
        self.watch.reattach_if_due()?;
        Ok(self.cursors.iter_mut().map(|cursor| cursor.pulse.state()).fold(WriterState::Alive, Ord::max))
    }

    fn bell(&self) -> (&FolderFile, u32) {
        (self.watch.folder(), self.watch.topic())
    }
}
