//! A file's rows have few shapes: they differ in their digits, and seldom in where those stand. So a stencil is cut of
//! each shape once, and a few vector instructions then check a row against it and gather its numbers.

use std::ops::Range;

use crate::json::{CellScanner, Picks};
use crate::market::{Decimal, MAX_TIME, Trade};

/// A line has more than `SHORTEST` bytes and at most these, with its end.
pub const LINE_BYTES: usize = SHORTEST + 64;
const SHORTEST: usize = 32;

/// Any byte is a place in it from which a number can be read.
pub type Window = [u8; 256 + 16];

const SLOT_BITS: u32 = 12;

#[derive(Clone)]
pub struct Stencil {
    /// For each byte of the line: the least that it may be, and by how much it may exceed that.
    least: [u8; LINE_BYTES],
    leeway: [u8; LINE_BYTES],
    /// The id, price, size and time.
    picks: Picks,
    fractions: [Fraction; 2],
    /// Of the time, in nanoseconds.
    unit: i64,
    bought: bool,
}

#[derive(Clone, Copy, Default)]
struct Fraction {
    /// Brings the bit of its last digit to the top of a word.
    shift: u32,
    digits: u32,
    /// The bit below those of its digits, after that.
    stop: u64,
}

pub struct Stencils {
    /// By a hash of the shape. The first stencil stands for none, and fits no line.
    slots: Box<[u16; 1 << SLOT_BITS]>,
    all: Vec<Stencil>,
}

/// Modulo 2⁶⁴, of the powers of five. Multiplying by one divides a multiple of that power.
const INVERSE_FIVES: [u64; 16] = {
    let (mut inverses, mut power) = ([1_u64; 16], 1);
    while power < 16 {
        inverses[power] = inverses[power - 1].wrapping_mul(0xcccc_cccc_cccc_cccd);
        power += 1;
    }
    inverses
};

impl Stencil {
    const BLANK: Self = Self {
        least: [0; _],
        leeway: [0; _],
        picks: Picks::NONE,
        fractions: [Fraction { shift: 0, digits: 0, stop: 0 }; 2],
        unit: 0,
        bought: false,
    };

    /// `cells` are the id, price, size and time. `None` unless they are plain numbers that a vector can hold.
    pub fn cut(line: &[u8], cells: [Range<usize>; 4], unit: i64, bought: bool) -> Option<Self> {
        let mut stencil = Self { leeway: [u8::MAX; _], unit, bought, ..Self::BLANK };
        for (place, &byte) in line.iter().enumerate() {
            (stencil.least[place], stencil.leeway[place]) = if byte.is_ascii_digit() { (b'0', 9) } else { (byte, 0) };
        }
        for (number, cell) in cells.into_iter().enumerate() {
            let point = cell.clone().find(|&place| line[place] == b'.');
            let (whole_end, end) = (point.unwrap_or(cell.end), cell.end.min(cell.start + 16));
            let is_plain = cell.clone().all(|place| line[place].is_ascii_digit() || Some(place) == point);
            if !is_plain
                || whole_end == cell.start
                || whole_end > end
                || point.is_some_and(|point| point + 1 == cell.end)
            {
                return None;
            }
            // What does not fit the vector must be trailing zeros.
            stencil.leeway[end..cell.end].fill(0);
            stencil.picks.set(number, cell.start, (cell.start..end).filter(|&place| Some(place) != point));
            if let Some(fraction) = stencil.fractions.get_mut(number.wrapping_sub(1)) {
                let (shift, digits) = (64_usize.checked_sub(end)? as u32, end.saturating_sub(whole_end + 1) as u32);
                *fraction = Fraction { shift, digits, stop: 1 << (63 - digits) };
            } else {
                (stencil.least[cell.start], stencil.leeway[cell.start]) = point.is_none().then_some((b'1', 8))?;
            }
        }
        let fits = line.iter().enumerate().all(|(at, byte)| byte.wrapping_sub(stencil.least[at]) <= stencil.leeway[at]);
        (fits && line.len() > SHORTEST).then_some(stencil)
    }

    /// The trade of a row that fits, if it can follow `last`.
    #[inline(always)]
    pub fn read(&self, scanner: impl CellScanner, window: &Window, last: &Trade) -> Option<Trade> {
        let [id, price, size, count] = scanner.numbers(window, &self.picks);
        let above_zero = scanner.above(window.first_chunk()?, b'0');
        let time = (count as i64).checked_mul(self.unit)?;
        if time < last.time || time >= MAX_TIME || price == 0 || size == 0 {
            return None;
        }
        let (price, size) = (self.fractions[0].trim(price, above_zero), self.fractions[1].trim(size, above_zero));
        Some(Trade { id, time, price, size, bought: self.bought, on_book: true, ..*last })
    }
}

impl Fraction {
    /// `above_zero` has a bit for each byte of the line.
    #[inline(always)]
    fn trim(self, units: u64, above_zero: u64) -> Decimal {
        let zeros = (above_zero << self.shift | self.stop).leading_zeros() & 15;
        Decimal::from_trimmed((units >> zeros).wrapping_mul(INVERSE_FIVES[zeros as usize]) as i64, self.digits - zeros)
    }
}

impl Default for Stencils {
    fn default() -> Self {
        Self { slots: Box::new([0; _]), all: vec![Stencil::BLANK] }
    }
}

/// The slot of the shape of the line that `window` begins with, and its length if it is one that can have a stencil.
#[inline(always)]
fn shape_of(scanner: impl CellScanner, window: &Window) -> Option<(usize, usize)> {
    // The next row waits for nothing but this search, so the processor reads several at once.
    let feeds = std::num::NonZero::new(scanner.equal(window[SHORTEST..].first_chunk()?, b'\n'))?;
    let length = SHORTEST + 1 + feeds.trailing_zeros() as usize;
    let digits = scanner.above(window.first_chunk()?, b'0' - 1) << 64_usize.saturating_sub(length);
    Some((((digits ^ length as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize, length))
}

impl Stencils {
    /// The one that the first line fits, and the length of that.
    #[inline(always)]
    pub fn find(&self, scanner: impl CellScanner, window: &Window) -> Option<(&Stencil, usize)> {
        let (slot, length) = shape_of(scanner, window)?;
        let stencil = self.all.get(usize::from(self.slots[slot]))?;
        scanner.is_within(window.first_chunk()?, &stencil.least, &stencil.leeway).then_some((stencil, length))
    }

    /// It takes the place of any other in its slot, so that their number is bounded.
    #[inline(always)]
    pub fn keep(&mut self, scanner: impl CellScanner, window: &Window, stencil: Stencil) {
        let Some((slot, _)) = shape_of(scanner, window) else { return };
        match self.slots[slot] {
            0 => {
                self.slots[slot] = self.all.len() as u16;
                self.all.push(stencil);
            }
            place => self.all[usize::from(place)] = stencil,
        }
    }
}
