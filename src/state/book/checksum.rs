//! Kraken's CRC-32 of the best ten levels a side.

use serde::{Deserialize, Serialize};

use super::{Book, Horizon};

const LEVELS: usize = 10;

/// No pair has more.
const MAX_DECIMALS: u32 = 12;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checksum {
    /// To how many decimals prices and sizes are padded.
    decimals: [u32; 2],
    /// It stays the same while updates keep beyond the horizon.
    value: Option<u32>,
    horizon: Horizon,
}

impl Checksum {
    /// Checks a snapshot, and learns the pair's decimals from it: they can change, and no list says so in time.
    pub fn learn(&mut self, book: &Book, expected: u32) -> bool {
        let known = [self.decimals].into_iter();
        let others =
            (book.price_decimals..=MAX_DECIMALS).flat_map(|price| (0..=MAX_DECIMALS).map(move |size| [price, size]));
        known.chain(others).any(|decimals| {
            self.decimals = decimals;
            self.compute(book);
            self.value == Some(expected)
        })
    }

    #[inline]
    pub fn holds(&mut self, book: &Book, expected: u32) -> bool {
        if self.horizon.is_disturbed(book) {
            self.compute(book);
        }
        self.value == Some(expected)
    }

    fn compute(&mut self, book: &Book) {
        self.value = None;
        let Some(price_zeros) = self.decimals[0].checked_sub(book.price_decimals) else { return };
        let (mut text, mut len) = ([b'0'; 4 * LEVELS * 32], 0);
        // A number without its point and leading zeros is its units, and then the zeros that the buffer already holds.
        let mut write = |units: i64, zeros: u32| {
            let digits = units.ilog10() as usize + 1;
            write_digits(units as u64, &mut text[len..len + digits]);
            len += digits + zeros as usize;
        };
        for side in [1, 0] {
            let mut levels = book.sides[side].ladder.best_first().take(LEVELS).enumerate();
            let mut last = None;
            for (place, (key, size)) in &mut levels {
                let Some(size_zeros) = self.decimals[1].checked_sub(size.decimals()) else { return };
                write(key.abs(), price_zeros);
                write(size.units(), size_zeros);
                last = (place == LEVELS - 1).then_some(key);
            }
            self.horizon.set(side, last);
        }
        self.value = Some(crc32fast::hash(&text[..len]));
    }
}

/// Fills `text` with the number, two digits at a time.
#[inline(always)]
fn write_digits(mut number: u64, text: &mut [u8]) {
    let (odd, pairs) = text.as_rchunks_mut::<2>();
    for pair in pairs.iter_mut().rev() {
        let two = (number % 100) as u8;
        (*pair, number) = ([b'0' + two / 10, b'0' + two % 10], number / 100);
    }
    odd.fill(b'0' + number as u8);
}
