//! Writing and reading a table in rounds.

use std::marker::PhantomData;

use tickwell_tables::rows::Header;
use tickwell_tables::rows::flags::LAST_IN_MESSAGE;
use tickwell_tables::write::{Folder, TableWriter};
use tickwell_tables::{Poll, Start, Tables, TypedReader};

use super::rows::MonitorRow;

pub struct RoundWriter<T>(TableWriter, PhantomData<T>);

impl<T: MonitorRow> RoundWriter<T> {
    pub fn create(folder: &Folder) -> tickwell_tables::Result<Self> {
        Ok(Self(folder.table(T::TABLE, 0, &T::schema(), T::LOG_ROWS, 1)?, PhantomData))
    }

    pub fn publish(&mut self, time: i64, rows: impl IntoIterator<Item = T>) {
        let mut rows = rows.into_iter().peekable();
        while let Some(row) = rows.next() {
            let mut row = [row];
            let words = bytemuck::cast_slice_mut(&mut row);
            let header = Header::of_mut(words);
            (header.event_time, header.recv_time, header.publish_time) = (time, time, time);
            header.flags = if rows.peek().is_none() { LAST_IN_MESSAGE } else { 0 };
            self.0.publish(words, None);
        }
    }
}

pub struct RoundReader<T> {
    reader: TypedReader<T>,
    unfinished: Vec<T>,
    last: Vec<T>,
}

impl<T: MonitorRow> RoundReader<T> {
    pub fn open(tables: &Tables) -> tickwell_tables::Result<Self> {
        Ok(Self { reader: tables.typed(T::TABLE, Start::Oldest)?, unfinished: Vec::new(), last: Vec::new() })
    }

    /// The last whole round. A log holds two, so a round whose start was missed is never the last.
    pub fn last(&mut self) -> tickwell_tables::Result<Vec<T>> {
        loop {
            match self.reader.poll()? {
                Poll::Row(row) => {
                    self.unfinished.push(row);
                    if Header::of(bytemuck::cast_slice(&[row])).has(LAST_IN_MESSAGE) {
                        self.last = std::mem::take(&mut self.unfinished);
                    }
                }
                Poll::Missed(_) | Poll::Restarted => (self.unfinished, self.last) = Default::default(),
                Poll::Empty => return Ok(self.last.clone()),
            }
        }
    }
}
