//! What a stream has yet to take, because it is paused or catching up. When it is full, the oldest go.

use std::collections::VecDeque;
use std::mem::offset_of;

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

#[derive(Clone, Serialize, Deserialize)]
pub struct Backlog {
    /// Each entry is a kind and the words that the stream reads of a row, so it outlasts a change of other columns. That
    /// of a note is a header, with its numbers for times.
    words: VecDeque<u64>,
    pub width: usize,
    /// How many of the entries are rows.
    pub rows: u64,
    /// What is missing before the first entry.
    pub missed: Option<Missed>,
    /// The highest time of all that it has been given.
    #[serde(default)]
    latest: i64,
    #[serde(skip)]
    dropped: Vec<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Missed {
    /// As far as is known.
    pub rows: u64,
    /// The first and the last of their times. The rows that remain can be earlier.
    pub times: Option<[i64; 2]>,
}

impl Missed {
    fn of(query: &Query, item: Item) -> Self {
        match item {
            Item::Row(row) => {
                let (start, end) = (row[query.select.input.time_word] as i64, Header::of(row).event_time);
                Self { rows: 1, times: Some([if start > 0 { start } else { end }, end]) }
            }
            Item::Note(Note::Lost(rows) | Note::Revised(rows)) => {
                Self { rows: 0, times: Some([rows.times(true)[0], rows.times(false)[1]]) }
            }
            Item::Note(_) => Self::default(),
        }
    }
}

const ROW: u64 = 0;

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
            latest: 0,
            dropped: Vec::with_capacity(query.select.input.words),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn miss(&mut self, more: Missed) {
        let Missed { rows, times } = self.missed.get_or_insert_default();
        *rows += more.rows;
        *times = times.iter().copied().chain(more.times).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    }

    /// Gives up `rows` of those that waited in `old`, for another query.
    pub fn miss_of(&mut self, old: &Self, rows: u64) {
        old.missed.into_iter().for_each(|missed| self.miss(missed));
        if !old.is_empty() {
            self.miss(Missed { rows, times: Some([old.latest; 2]) });
        }
    }

    pub fn push(&mut self, query: &Query, instrument: u64, item: Item) {
        let most_rows = query.retained_rows - usize::from(matches!(item, Item::Row(_)));
        while self.rows > most_rows as u64 || self.words.len() >= ENTRIES_A_ROW * query.retained_rows * self.width {
            let mut row = std::mem::take(&mut self.dropped);
            let missed = Missed::of(query, self.pop(query, &mut row));
            self.miss(missed);
            self.dropped = row;
        }
        self.latest = self.latest.max(Missed::of(query, item).times.map_or(0, |[_, last]| last));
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

    /// Whether the next entry is another row of the message that brought `row`, for the same instrument.
    pub fn goes_on_with(&self, row: &[u64]) -> bool {
        let (Header { instrument, event_id, .. }, place) = (Header::of(row), 1 + offset_of!(Header, event_id) / 8);
        self.next_instrument() == Some(*instrument) && self.words[0] == ROW && self.words[place] == *event_id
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
        let (mut rest, mut entry) = (self.clone(), Vec::new());
        while let Some(instrument) = rest.next_instrument() {
            take(instrument, rest.pop(query, &mut entry));
        }
    }
}
