//! What a stream has yet to take, because it is paused or catching up. When it is full, the oldest go.

use std::collections::VecDeque;

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};
use tickwell_tables::rows::Header;

use crate::stream::Query;
use crate::stream::note::{Note, Stretch};

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Row(&'a [u64]),
    Note(Note),
}

#[derive(Serialize, Deserialize)]
pub struct Backlog {
    /// Each entry is a kind and the words that the stream reads of a row, so it outlasts a change of other columns. That
    /// of a note is a header, with its numbers for times.
    words: VecDeque<u64>,
    pub width: usize,
    /// How many of the entries are rows.
    pub rows: u64,
    /// Something is missing before the first entry: this many rows, as far as is known.
    pub missed: Option<u64>,
    /// The highest `event_time` of the rows that have gone. Those that remain can be earlier.
    #[serde(default)]
    pub missed_until: i64,
}

const ROW: u64 = 0;

/// Its place in an entry.
const EVENT_TIME: usize = 1 + std::mem::offset_of!(Header, event_time) / 8;

/// It has room for as many notes as rows.
const ENTRIES_A_ROW: usize = 2;

impl Backlog {
    /// Its memory is reserved, and first touched when it is needed.
    pub fn new(query: &Query) -> Self {
        let width = 1 + query.select.input.read.len();
        Self {
            words: VecDeque::with_capacity(ENTRIES_A_ROW * query.retained_rows * width),
            width,
            rows: 0,
            missed: None,
            missed_until: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn miss(&mut self, rows: u64) {
        *self.missed.get_or_insert(0) += rows;
    }

    pub fn push(&mut self, query: &Query, instrument: u64, item: Item) {
        let most_rows = query.retained_rows - usize::from(matches!(item, Item::Row(_)));
        while self.rows > most_rows as u64 || self.words.len() >= ENTRIES_A_ROW * query.retained_rows * self.width {
            let rows = u64::from(self.words[0] == ROW);
            if rows == 1 {
                self.missed_until = self.missed_until.max(self.words[EVENT_TIME] as i64);
            }
            self.words.drain(..self.width);
            self.rows -= rows;
            self.miss(rows);
        }
        let (kind, [event_time, recv_time, publish_time]) = match item {
            Item::Row(row) => {
                self.rows += 1;
                self.words.push_back(ROW);
                return self.words.extend(query.select.input.read.iter().map(|&word| row[word]));
            }
            Item::Note(Note::Seen(time)) => (1, [time, 0, 0]),
            Item::Note(Note::Lost(Stretch { from, to, length })) => (2, [from, to, length]),
            Item::Note(Note::Disconnected) => (3, [0; 3]),
            Item::Note(Note::Restarted) => (4, [0; 3]),
            Item::Note(Note::End) => (5, [0; 3]),
            Item::Note(Note::Revised(Stretch { from, to, length })) => (6, [from, to, length]),
        };
        let end = self.words.len() + self.width;
        self.words.push_back(kind);
        let header = Header { instrument, event_time, recv_time, publish_time, ..Header::default() };
        self.words.extend(cast_slice::<_, u64>(&[header]));
        self.words.resize(end, 0);
    }

    pub fn next_instrument(&self) -> Option<u64> {
        self.words.get(1).copied()
    }

    /// There must be an entry. The words of a row that the stream does not read are 0.
    pub fn pop<'a>(&mut self, query: &Query, row: &'a mut Vec<u64>) -> Item<'a> {
        let (input, kind) = (&query.select.input, self.words[0]);
        row.clear();
        row.resize(input.words, 0);
        self.words.drain(..self.width).skip(1).zip(&input.read).for_each(|(value, &word)| row[word] = value);
        let Header { event_time: from, recv_time: to, publish_time: length, .. } = *Header::of(row);
        self.rows -= u64::from(kind == ROW);
        Item::Note(match kind {
            ROW => return Item::Row(row),
            1 => Note::Seen(from),
            2 => Note::Lost(Stretch { from, to, length }),
            3 => Note::Disconnected,
            4 => Note::Restarted,
            5 => Note::End,
            _ => Note::Revised(Stretch { from, to, length }),
        })
    }

    /// Calls `take` with each entry's instrument and item, and keeps them.
    pub fn for_each(&self, query: &Query, mut take: impl FnMut(u64, Item)) {
        let (mut rest, mut entry) = (Self { words: self.words.clone(), ..*self }, Vec::new());
        while let Some(instrument) = rest.next_instrument() {
            take(instrument, rest.pop(query, &mut entry));
        }
    }
}
