//! Scanning 16 or 32 bytes at a time, for processors with AVX2 and BMI.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::cursor::Cursor;
use super::scan::{Portable, Scanner, level_array, pair_by_parts};
use super::{Layout, Parsed};
use crate::market::{Decimal, Level};

/// Proof that the processor has the instructions used in this file. Only [`Processor`] makes one.
#[derive(Clone, Copy)]
pub struct Avx2(());

/// A shuffle index that selects a zero.
const NOTHING: u8 = 0x80;

/// By `[digits before the point][digits after it]`: gathers those digits at the right end, without the point.
static ALIGN_DIGITS: [[[u8; 16]; 16]; 17] = {
    let mut table = [[[NOTHING; 16]; 16]; 17];
    let mut entry = 0;
    while entry < 17 * 16 {
        let (whole, decimals) = (entry / 16, entry % 16);
        let mut digit = 0;
        while whole + decimals <= 16 && digit < whole + decimals {
            table[whole][decimals][16 - whole - decimals + digit] = (digit + (digit >= whole) as usize) as u8;
            digit += 1;
        }
        entry += 1;
    }
    table
};

/// Sixteen bytes of this from `n` shift a vector down by `n`.
static SHIFT_DOWN: [u8; 32] = {
    let mut table = [NOTHING; 32];
    let mut index = 0;
    while index < 16 {
        table[index] = index as u8;
        index += 1;
    }
    table
};

/// What the processor was found to have.
pub struct Processor(pub Option<Avx2>);

impl Default for Processor {
    fn default() -> Self {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt");
        Self(found.then_some(Avx2(())))
    }
}

impl Avx2 {
    #[inline]
    pub fn read(self, bytes: &[u8], layout: &mut impl Layout) -> Parsed<()> {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn read(scanner: Avx2, bytes: &[u8], layout: &mut impl Layout) -> Parsed<()> {
            layout.read(&mut Cursor::new(bytes, scanner))
        }
        // SAFETY: `self` proves that the processor has these features.
        unsafe { read(self, bytes, layout) }
    }

    /// The 16 bytes from `at`, with zeros past the end.
    #[inline(always)]
    fn window(self, bytes: &[u8], at: usize) -> Option<__m128i> {
        let rest = bytes.get(at..)?;
        if let Some(&whole) = rest.first_chunk::<16>() {
            return Some(bytemuck::cast(whole));
        }
        let (last, shift) = (*bytes.last_chunk::<16>()?, *SHIFT_DOWN[16 - rest.len()..].first_chunk::<16>()?);
        // SAFETY: `self` proves that the processor has the instruction.
        Some(unsafe { _mm_shuffle_epi8(bytemuck::cast(last), bytemuck::cast(shift)) })
    }

    /// A bit for each byte that equals `byte`.
    #[inline(always)]
    fn equal(self, text: __m128i, byte: u8) -> u32 {
        // SAFETY: every x86-64 processor has these instructions.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(text, _mm_set1_epi8(byte as i8))) as u32 }
    }

    /// A bit for each byte outside `low..=high`.
    #[inline(always)]
    fn outside(self, text: __m128i, low: u8, high: u8) -> u32 {
        // SAFETY: every x86-64 processor has these instructions.
        let excess =
            unsafe { _mm_subs_epu8(_mm_sub_epi8(text, _mm_set1_epi8(low as i8)), _mm_set1_epi8((high - low) as i8)) };
        self.equal(excess, 0) ^ 0xffff
    }

    /// The digits of `text` that its [`shape`] counts, as one number.
    #[inline(always)]
    fn value(self, text: __m128i, shape: (u32, u32)) -> u64 {
        let align = bytemuck::cast(alignment(shape));
        // SAFETY: `self` proves that the processor has these instructions.
        let halves = unsafe {
            let digits = _mm_shuffle_epi8(_mm_sub_epi8(text, _mm_set1_epi8(b'0' as i8)), align);
            let twos = _mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10));
            let fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
            let eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10_000));
            _mm_cvtsi128_si64(eights) as u64
        };
        (halves & 0xffff_ffff) * 100_000_000 + (halves >> 32)
    }

    /// The first `len` bytes of `text`, fewer than 16, if they are `digits[.digits]`.
    #[inline(always)]
    fn plain_decimal(self, text: __m128i, len: u32) -> Option<Decimal> {
        let end = 1_u32 << len;
        let others = self.outside(text, b'0', b'9') & (end - 1);
        let point = others & others.wrapping_neg() & self.equal(text, b'.') & !(1 | end >> 1);
        if others != point || len == 0 {
            return None;
        }
        let shape = shape(point | end, !self.equal(text, b'0') & (end - 1));
        Some(Decimal::from_trimmed(self.value(text, shape) as i64, shape.1))
    }

    /// `price","size"` within 32 bytes, with plain numbers of fewer than 16. Both are read side by side, and only
    /// the search for quotes stands between one level and the next.
    #[inline(always)]
    fn short_pair(self, text: &[u8; 36]) -> Option<(Level, usize)> {
        // SAFETY: `self` proves that the processor has these instructions.
        let [quotes, points, zeros, digits] = unsafe {
            let block = bytemuck::cast(*text.first_chunk::<32>()?);
            let values = _mm256_sub_epi8(block, _mm256_set1_epi8(b'0' as i8));
            [
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(b'"' as i8))) as u32,
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(b'.' as i8))) as u32,
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(values, _mm256_setzero_si256())) as u32,
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_min_epu8(values, _mm256_set1_epi8(9)), values)) as u32,
            ]
        };
        let without_first = |bits: u32| bits & bits.wrapping_sub(1);
        let last_quotes = without_first(without_first(quotes));
        let (price_end, size_end) = (quotes.trailing_zeros(), last_quotes.trailing_zeros());
        let size_start = price_end + 3;
        if price_end >= 16 || size_end >= 32 || size_end.wrapping_sub(size_start) >= 16 {
            return None;
        }
        let (price_bytes, all_bytes) = ((1 << price_end) - 1, last_quotes ^ (last_quotes - 1));
        let (others, points) = (!digits & all_bytes, points & all_bytes);
        let (price_point, size_point) = (points & price_bytes, points >> size_start);
        // Only the separator may have a non-digit next to another or first, so every point has digits on both sides.
        let faults = (others ^ points ^ (7 << price_end | 1 << size_end))
            | (others & (others << 1 | 1) ^ 6 << price_end)
            | without_first(price_point)
            | without_first(size_point);
        if faults != 0 || text[price_end as usize + 1..][..2] != *b",\"" {
            return None;
        }
        let price_shape = shape(price_point | 1 << price_end, !zeros & price_bytes);
        let size_shape = shape(size_point | last_quotes >> size_start, (!zeros & all_bytes >> 1) >> size_start);
        let numbers = [*text.first_chunk::<16>()?, *text[size_start as usize..].first_chunk::<16>()?];
        // SAFETY: `self` proves that the processor has these instructions.
        let [price, _, size, _]: [i64; 4] = bytemuck::cast(unsafe {
            let values = _mm256_sub_epi8(bytemuck::cast(numbers), _mm256_set1_epi8(b'0' as i8));
            let digits = _mm256_shuffle_epi8(values, bytemuck::cast([alignment(price_shape), alignment(size_shape)]));
            let twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
            let fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
            let eights = _mm256_madd_epi16(_mm256_packus_epi32(fours, fours), _mm256_set1_epi32(1 << 16 | 10_000));
            _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(100_000_000)), _mm256_srli_epi64::<32>(eights))
        });
        let (price, size) = (Decimal::from_trimmed(price, price_shape.1), Decimal::from_trimmed(size, size_shape.1));
        Some((Level { price, size }, size_end as usize + 1))
    }
}

/// A number's digits before the point, and after it without trailing zeros. `stops` has bits at its point and its
/// end, and `not_zero` at each of its bytes other than `0`.
#[inline(always)]
fn shape(stops: u32, not_zero: u32) -> (u32, u32) {
    let whole = stops.trailing_zeros();
    (whole, (32 - not_zero.leading_zeros()).saturating_sub(whole + 1))
}

#[inline(always)]
fn alignment((whole, decimals): (u32, u32)) -> [u8; 16] {
    ALIGN_DIGITS[whole.min(16) as usize][decimals as usize & 15]
}

impl Scanner for Avx2 {
    #[inline(always)]
    fn string_end(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let text = self.window(bytes, at)?;
            let quotes = self.equal(text, b'"');
            let refused = self.equal(text, b'\\') | self.outside(text, b' ', u8::MAX);
            if refused & (quotes ^ quotes.wrapping_sub(1)) != 0 {
                return None;
            }
            if quotes != 0 {
                return Some(at + quotes.trailing_zeros() as usize);
            }
            at += 16;
        }
    }

    #[inline(always)]
    fn digits(self, bytes: &[u8], at: usize) -> Option<(u64, usize)> {
        let text = self.window(bytes, at)?;
        let len = (self.outside(text, b'0', b'9') | 1 << 16).trailing_zeros();
        if len == 0 || (len == 16 && bytes.get(at + 16).is_some_and(u8::is_ascii_digit)) {
            return long_digits(bytes, at);
        }
        Some((self.value(text, (len, 0)), at + len as usize))
    }

    #[inline(always)]
    fn decimal(self, bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
        let text = self.window(bytes, at)?;
        let len = self.equal(text, b'"').trailing_zeros();
        if len < 16
            && let Some(number) = self.plain_decimal(text, len)
        {
            return Some((number, at + len as usize + 1));
        }
        long_decimal(bytes, at)
    }

    #[inline(always)]
    fn bare_decimal(self, bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
        let text = self.window(bytes, at)?;
        match self.outside(text, b'.', b'9').trailing_zeros() {
            len @ ..16 => Some((self.plain_decimal(text, len)?, at + len as usize)),
            _ => long_bare_decimal(bytes, at),
        }
    }

    #[inline(always)]
    fn pair(self, bytes: &[u8], at: usize) -> Option<(Level, usize)> {
        if let Some(text) = bytes.get(at..)?.first_chunk()
            && let Some((level, len)) = self.short_pair(text)
        {
            return Some((level, at + len));
        }
        pair_by_parts(self, bytes, at)
    }

    #[inline(always)]
    fn levels(self, bytes: &[u8], at: usize, levels: &mut Vec<Level>) -> Option<usize> {
        // Out of line, so that the loop has the registers to itself.
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn read(scanner: Avx2, bytes: &[u8], at: usize, levels: &mut Vec<Level>) -> Option<usize> {
            level_array(scanner, bytes, at, levels)
        }
        // SAFETY: `self` proves that the processor has these features.
        unsafe { read(self, bytes, at, levels) }
    }
}

#[cold]
fn long_digits(bytes: &[u8], at: usize) -> Option<(u64, usize)> {
    Portable.digits(bytes, at)
}

#[cold]
fn long_decimal(bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
    Portable.decimal(bytes, at)
}

#[cold]
fn long_bare_decimal(bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
    Portable.bare_decimal(bytes, at)
}
