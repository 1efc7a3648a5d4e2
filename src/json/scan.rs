//! The scanning that the cursor spends its time in, and its portable form.

use crate::market::{Decimal, Level};

/// Of a document that the cursor reads.
pub const MAX_BYTES: usize = u32::MAX as usize;

/// Each method starts at `bytes[at]`, and gives what it read with the place after it, or `None` to give up.
pub trait Scanner: Copy {
    /// From after an opening quote, the place of the closing one. Gives up at an escape or a control character.
    #[inline(always)]
    fn string_end(self, bytes: &[u8], at: usize) -> Option<usize> {
        let end = at + bytes.get(at..)?.iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        (bytes[end] == b'"').then_some(end)
    }

    /// A run of at least one digit.
    #[inline(always)]
    fn digits(self, bytes: &[u8], at: usize) -> Option<(u64, usize)> {
        let (mut value, mut end) = (0_u64, at);
        while let Some(digit @ b'0'..=b'9') = bytes.get(end) {
            (value, end) = (value.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?, end + 1);
        }
        (end > at).then_some((value, end))
    }

    /// From after an opening quote, a number and its closing quote.
    #[inline(always)]
    fn decimal(self, bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
        let end = self.string_end(bytes, at)?;
        Some((Decimal::parse(&bytes[at..end])?, end + 1))
    }

    /// `digits[.digits]`, without quotes.
    #[inline(always)]
    fn bare_decimal(self, bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
        let end = at + bytes.get(at..)?.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b'.'))?;
        Some((Decimal::parse(&bytes[at..end])?, end))
    }

    /// From after `["`, `price","size`, where the size is not negative. The place is that of what ends the size.
    #[inline(always)]
    fn pair(self, bytes: &[u8], at: usize) -> Option<(Level, usize)> {
        pair_by_parts(self, bytes, at)
    }

    /// An array of `["price","size"]`, each perhaps with further strings, where the prices are positive.
    #[inline(always)]
    fn levels(self, bytes: &[u8], at: usize, levels: &mut Vec<Level>) -> Option<usize> {
        level_array(self, bytes, at, levels)
    }
}

#[inline(always)]
pub fn pair_by_parts(scanner: impl Scanner, bytes: &[u8], at: usize) -> Option<(Level, usize)> {
    let (price, at) = scanner.decimal(bytes, at)?;
    let (size, at) = scanner.decimal(bytes, after(bytes, at, b",\"")?)?;
    (!size.is_negative()).then_some((Level { price, size }, at - 1))
}

#[inline(always)]
pub fn level_array(scanner: impl Scanner, bytes: &[u8], at: usize, levels: &mut Vec<Level>) -> Option<usize> {
    let Some(mut at) = after(bytes, at, b"[[\"") else { return after(bytes, at, b"[]") };
    loop {
        let (level, mut end) = scanner.pair(bytes, at)?;
        if !level.price.is_positive() {
            return None;
        }
        levels.push(level);
        at = loop {
            if let Some(next) = after(bytes, end, b"\"],[\"") {
                break next;
            }
            // OKX adds a zero and a number of orders, which is mostly one digit.
            if let Some([b'"', b',', b'"', b'0', b'"', b',', b'"', b'0'..=b'9', b'"']) = chunk(bytes, end) {
                end += 8;
                continue;
            }
            let Some(further) = after(bytes, end, b"\",\"") else {
                return after(bytes, end, b"\"]]");
            };
            end = scanner.string_end(bytes, further)?;
        };
    }
}

/// `at` is below [`MAX_BYTES`]. Saying so leaves one bounds check where there would be two.
#[inline(always)]
pub fn span(bytes: &[u8], at: usize, len: usize) -> Option<&[u8]> {
    let at = at as u32 as usize;
    bytes.get(at..at + len)
}

#[inline(always)]
pub fn chunk<const N: usize>(bytes: &[u8], at: usize) -> Option<&[u8; N]> {
    span(bytes, at, N)?.first_chunk()
}

/// The place after `literal`, if it stands at `at`.
#[inline(always)]
pub fn after<const N: usize>(bytes: &[u8], at: usize, literal: &[u8; N]) -> Option<usize> {
    (chunk(bytes, at)? == literal).then_some(at + N)
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Scanner for Portable {}
