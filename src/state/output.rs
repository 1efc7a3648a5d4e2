use tickwell_tables::rows::{Header, flags};

use super::signals::Signals;
use crate::market::Slot;

/// A table's place in the plan.
pub type TableId = u16;

/// The rows that one stage made of one message, in order. The buffer is reused from message to message.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// For each row a [`Place`], then the row.
    words: Vec<u64>,
    /// By table: in which use of the buffer it last got a row, and where that starts.
    last_rows: Vec<(u64, usize)>,
    uses: u64,
    /// Nobody wants the rows of imported trades, so they may be left out.
    pub omits_trades: bool,
    pub signals: Signals,
}

/// Where a row goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub table: TableId,
    /// `None` for a row about a whole feed.
    pub slot: Option<Slot>,
    /// It is the instrument's latest row. A revision of an old bar is not.
    pub is_latest: bool,
}

const NO_SLOT: u64 = 0x7fff;

#[inline]
fn place(word: u64) -> Place {
    let slot = Some(word >> 1 & NO_SLOT).filter(|&slot| slot != NO_SLOT).map(|slot| slot as Slot);
    Place { table: (word >> 16) as TableId, slot, is_latest: word & 1 == 1 }
}

impl Rows {
    pub const PARTS: usize = 3;

    #[inline]
    pub fn clear(&mut self) {
        self.words.clear();
        self.signals.clear();
        self.uses += 1;
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether a row of `table` has been pushed since the buffer was cleared.
    #[inline]
    pub fn has(&self, table: TableId) -> bool {
        self.last_rows.get(usize::from(table)).is_some_and(|last| last.0 == self.uses)
    }

    /// Appends the row `head` + `tail`, which becomes the last of its message in its table.
    #[inline(always)]
    pub fn push(&mut self, place: Place, head: &[u64], tail: &[u64]) {
        let slot = place.slot.map_or(NO_SLOT, u64::from);
        let len = (head.len() + tail.len()) as u64;
        self.words.push(len << 32 | u64::from(place.table) << 16 | slot << 1 | u64::from(place.is_latest));
        let start = self.words.len();
        self.words.extend_from_slice(head);
        self.words.extend_from_slice(tail);
        Header::of_mut(&mut self.words[start..]).flags |= flags::LAST_IN_MESSAGE;

        let table = usize::from(place.table);
        if table >= self.last_rows.len() {
            std::hint::cold_path();
            self.last_rows.resize(table + 1, (u64::MAX, 0));
        }
        let (in_use, earlier) = std::mem::replace(&mut self.last_rows[table], (self.uses, start));
        if in_use == self.uses {
            Header::of_mut(&mut self.words[earlier..]).flags &= !flags::LAST_IN_MESSAGE;
        }
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Place, &mut [u64])> {
        let mut rest = &mut self.words[..];
        std::iter::from_fn(move || {
            let word = *rest.split_off_first_mut()?;
            Some((place(word), rest.split_off_mut(..(word >> 32) as usize)?))
        })
    }

    /// The row, if there is just one.
    #[inline]
    pub fn only(&self) -> Option<(Place, &[u64])> {
        let (&word, row) = self.words.split_first()?;
        (row.len() as u64 == word >> 32).then(|| (place(word), row))
    }

    /// Each row with its offset, for [`Rows::at`].
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, Place, &[u64])> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let (offset, (place, row)) = (next, (next < self.words.len()).then(|| self.at(next))?);
            next += 1 + row.len();
            Some((offset, place, row))
        })
    }

    #[inline]
    pub fn at(&self, offset: usize) -> (Place, &[u64]) {
        let word = self.words[offset];
        (place(word), &self.words[offset + 1..][..(word >> 32) as usize])
    }

    /// The offset that the next row will have.
    #[inline]
    pub fn end(&self) -> usize {
        self.words.len()
    }

    /// All of it as plain words, to cross a ring.
    pub fn parts_mut(&mut self) -> [&mut Vec<u64>; Self::PARTS] {
        [&mut self.words, &mut self.signals.words, &mut self.signals.readings]
    }
}
