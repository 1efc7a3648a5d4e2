//! Kraken's CRC-32 of the best ten levels a side.

use serde::{Deserialize, Serialize};

use super::ladder::Key;
use super::{Book, Horizon};
use crate::market::Decimal;

const LEVELS: usize = 10;

/// No pair has more.
const MAX_DECIMALS: u32 = 12;

/// Two numbers of up to 19 digits, each padded.
const LEVEL_BYTES: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checksum {
    /// To how many decimals prices and sizes are padded.
    decimals: [u32; 2],
    /// It stays the same while updates keep beyond the horizon.
    value: Option<u32>,
    horizon: Horizon,
    /// Each side's levels as last spelled out. An update changes few of them.
    #[serde(skip)]
    spelled: [Vec<Spelled>; 2],
    #[serde(skip)]
    text: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Spelled {
    level: (Key, Decimal),
    len: usize,
    text: [u8; LEVEL_BYTES],
}

impl Checksum {
    /// Checks a snapshot, and learns the pair's decimals from it: they can change, and no list says so in time.
    pub fn learn(&mut self, book: &Book, expected: u32) -> bool {
        let known = [self.decimals].into_iter();
        let others =
            (book.price_decimals..=MAX_DECIMALS).flat_map(|price| (0..=MAX_DECIMALS).map(move |size| [price, size]));
        known.chain(others).any(|decimals| {
            self.decimals = decimals;
            self.holds(book, expected)
        })
    }

    #[inline]
    pub fn holds(&mut self, book: &Book, expected: u32) -> bool {
        if self.horizon.is_disturbed(book) {
            self.value = self.compute(book);
        }
        self.value == Some(expected)
    }

    fn compute(&mut self, book: &Book) -> Option<u32> {
        self.text.resize((2 * LEVELS + 1) * LEVEL_BYTES, 0);
        let mut len = 0;
        for side in [1, 0] {
            if self.horizon.is_reached(book, side) || self.spelled[side].is_empty() {
                self.respell(book, side)?;
            }
            for level in &self.spelled[side] {
                // A copy of a fixed length is fastest, and half is nearly always enough.
                match level.len <= LEVEL_BYTES / 2 {
                    true => self.text[len..][..LEVEL_BYTES / 2].copy_from_slice(&level.text[..LEVEL_BYTES / 2]),
                    false => self.text[len..][..level.len].copy_from_slice(&level.text[..level.len]),
                }
                len += level.len;
            }
        }
        Some(crc32fast::hash(&self.text[..len]))
    }

    fn respell(&mut self, book: &Book, side: usize) -> Option<()> {
        let (spelled, mut count) = (&mut self.spelled[side], 0);
        if book.sides[side].best_touched == Some(Key::MAX) {
            // The keys are those of another snapshot or scale.
            spelled.clear();
        }
        for level in book.sides[side].ladder.best_first().take(LEVELS) {
            while spelled.get(count).is_some_and(|old| old.level.0 > level.0) {
                spelled.remove(count);
            }
            match spelled.get_mut(count) {
                Some(old) if old.level == level => {}
                Some(old) if old.level.0 == level.0 => *old = Spelled::new(level, self.decimals, book.price_decimals)?,
                _ => spelled.insert(count, Spelled::new(level, self.decimals, book.price_decimals)?),
            }
            count += 1;
        }
        spelled.truncate(count);
        self.horizon.set(side, spelled.get(LEVELS - 1).map(|worst| worst.level.0));
        Some(())
    }
}

impl Spelled {
    /// Without its point and leading zeros, a number is its units and then its padding.
    /// `None` if it has more decimals than the pair.
    fn new(
        level @ (key, size): (Key, Decimal),
        [price_decimals, size_decimals]: [u32; 2],
        key_decimals: u32,
    ) -> Option<Self> {
        let mut spelled = Self { level, len: 0, text: [b'0'; LEVEL_BYTES] };
        let numbers = [
            (key.abs(), price_decimals.checked_sub(key_decimals)?),
            (size.units(), size_decimals.checked_sub(size.decimals())?),
        ];
        for (units, padding) in numbers {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(units).as_bytes();
            spelled.text[spelled.len..][..digits.len()].copy_from_slice(digits);
            spelled.len += digits.len() + padding as usize;
        }
        Some(spelled)
    }
}
