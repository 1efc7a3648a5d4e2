//! Scanning 16 or 32 bytes at a time, for processors with AVX2 and BMI.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::cursor::Cursor;
use super::scan::{Portable, Scanner, after, chunk, level_array, pair_by_parts};
use super::{Layout, Parsed};
use crate::market::{Decimal, Level};

/// Proof that the processor has the instructions used in this file. Only [`Processor`] makes one.
#[derive(Clone, Copy)]
pub struct Avx2(());

/// A shuffle index that selects a zero.
const NOTHING: u8 = 0x80;

/// By `[digits before the point + 16 × digits after it]`: gathers those digits at the right end, without the point.
/// A number has a digit before its point, so the count there starts from 1.
static ALIGN_DIGITS: [[u8; 16]; 256] = {
    let mut table = [[NOTHING; 16]; 256];
    let mut entry = 1;
    while entry < 256 {
        let (whole, decimals) = ((entry - 1) % 16 + 1, (entry - 1) / 16);
        let mut digit = 0;
        while whole + decimals <= 16 && digit < whole + decimals {
            table[entry][16 - whole - decimals + digit] = (digit + (digit >= whole) as usize) as u8;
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
        if let Some(&whole) = chunk::<16>(bytes, at) {
            return Some(bytemuck::cast(whole));
        }
        let (last, shift) = (*bytes.last_chunk::<16>()?, *chunk::<16>(&SHIFT_DOWN, at + 16 - bytes.len())?);
        // SAFETY: `self` proves that the processor has the instruction.
        Some(unsafe { _mm_shuffle_epi8(bytemuck::cast(last), bytemuck::cast(shift)) })
    }

    /// The first quote, escape or control character in the 32 bytes from `at`.
    #[inline(always)]
    fn string_stop(self, bytes: &[u8], at: usize) -> Option<usize> {
        let start = at.min(bytes.len().checked_sub(32)?);
        let text = bytemuck::cast(*bytes[start..].first_chunk::<32>()?);
        // SAFETY: `self` proves that the processor has these instructions.
        let stops = unsafe {
            let quotes = _mm256_cmpeq_epi8(text, _mm256_set1_epi8(b'"' as i8));
            let escapes = _mm256_cmpeq_epi8(text, _mm256_set1_epi8(b'\\' as i8));
            let controls = _mm256_cmpeq_epi8(_mm256_min_epu8(text, _mm256_set1_epi8(b' ' as i8 - 1)), text);
            _mm256_movemask_epi8(_mm256_or_si256(quotes, _mm256_or_si256(escapes, controls))) as u32
        };
        let stops = u64::from(stops).wrapping_shr((at - start) as u32);
        (stops != 0).then(|| at + stops.trailing_zeros() as usize)
    }

    #[inline(always)]
    fn marks(self, text: __m128i) -> Marks {
        // SAFETY: every x86-64 processor has these instructions.
        unsafe {
            let values = _mm_sub_epi8(text, _mm_set1_epi8(b'0' as i8));
            Marks {
                others: _mm_movemask_epi8(_mm_adds_epu8(values, _mm_set1_epi8(TEN_TO_SIGN))) as u32,
                points: _mm_movemask_epi8(_mm_cmpeq_epi8(text, _mm_set1_epi8(b'.' as i8))) as u32,
                above_zero: _mm_movemask_epi8(_mm_cmpgt_epi8(values, _mm_setzero_si128())) as u32,
            }
        }
    }

    /// The digits of `text` that `shape` counts, as one number.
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

    /// `digits[.digits]`, of fewer than 16 bytes, and its length.
    #[inline(always)]
    fn short_decimal(self, text: __m128i) -> Option<(Decimal, usize)> {
        let marks = self.marks(text);
        let len = (marks.others & !marks.points).trailing_zeros();
        if len >= 16 || !marks.are_plain(1, len) {
            return None;
        }
        let shape = marks.shape(0, len);
        Some((Decimal::from_trimmed(self.value(text, shape) as i64, shape.1), len as usize))
    }

    /// `price","size` within 32 bytes, with plain numbers of fewer than 16, and its length. Both are read side by
    /// side, and only the search for the end stands between one level and the next.
    #[inline(always)]
    fn short_pair(self, text: &[u8; 36]) -> Option<(Level, usize)> {
        // SAFETY: `self` proves that the processor has these instructions.
        let marks = unsafe {
            let block = bytemuck::cast(*text.first_chunk::<32>()?);
            let values = _mm256_sub_epi8(block, _mm256_set1_epi8(b'0' as i8));
            Marks {
                others: _mm256_movemask_epi8(_mm256_adds_epu8(values, _mm256_set1_epi8(TEN_TO_SIGN))) as u32,
                points: _mm256_movemask_epi8(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(b'.' as i8))) as u32,
                above_zero: _mm256_movemask_epi8(_mm256_cmpgt_epi8(values, _mm256_setzero_si256())) as u32,
            }
        };
        let stops = marks.others & !marks.points;
        let price_end = stops.trailing_zeros();
        let size_end = (0..3).fold(stops, |stops, _| stops & stops.wrapping_sub(1)).trailing_zeros();
        let size_start = price_end + 3;
        if price_end >= 16 || size_end >= 32 || size_end >= size_start + 16 {
            return None;
        }
        let separator = u32::from_le_bytes(*chunk(text, price_end as usize)?) << 8;
        if separator != u32::from_le_bytes(*b"\0\",\"")
            || text[size_end as usize] != b'"'
            || !marks.are_plain(1 | 1 << size_start, size_end)
        {
            return None;
        }
        let (price_shape, size_shape) = (marks.shape(0, price_end), marks.shape(size_start, size_end));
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
        Some((Level { price, size }, size_end as usize))
    }
}

/// Adding this sets the sign bit of each byte from 10 up.
const TEN_TO_SIGN: i8 = i8::MAX - 9;

/// Each has a bit for each byte of a text.
#[derive(Clone, Copy)]
struct Marks {
    /// Not a digit.
    others: u32,
    points: u32,
    /// Among digits and points, 1 to 9.
    above_zero: u32,
}

impl Marks {
    /// Whether the runs of digits and points that begin at the bits of `starts`, the last of which stops at `end`,
    /// are each `digits[.digits]`.
    #[inline(always)]
    fn are_plain(self, starts: u32, end: u32) -> bool {
        let points = self.points & ((1 << end) - 1);
        // A carry from after each point runs through its digits, and must not land on another.
        ((starts | points << 1) & self.others) | ((!self.others).wrapping_add(points << 1) & points) == 0
    }

    /// A plain number's digits before the point, and after it without trailing zeros.
    #[inline(always)]
    fn shape(self, start: u32, end: u32) -> (u32, u32) {
        let whole = (self.others >> start).trailing_zeros();
        let fraction = (self.above_zero & ((1 << end) - 1)).wrapping_shr(start + whole) >> 1;
        (whole, u32::BITS - fraction.leading_zeros())
    }
}

#[inline(always)]
fn alignment((whole, decimals): (u32, u32)) -> [u8; 16] {
    ALIGN_DIGITS[usize::from((whole + 16 * decimals) as u8)]
}

impl Scanner for Avx2 {
    #[inline(always)]
    fn string_end(self, bytes: &[u8], at: usize) -> Option<usize> {
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn long(scanner: Avx2, bytes: &[u8], at: usize) -> Option<usize> {
            if bytes.len() < 32 {
                return Portable.string_end(bytes, at);
            }
            for at in (at..bytes.len()).step_by(32) {
                if let Some(end) = scanner.string_stop(bytes, at) {
                    return (bytes[end] == b'"').then_some(end);
                }
            }
            None
        }
        match self.string_stop(bytes, at) {
            Some(end) if bytes.get(end) == Some(&b'"') => Some(end),
            _ => {
                std::hint::cold_path();
                // SAFETY: `self` proves that the processor has these features.
                unsafe { long(self, bytes, at) }
            }
        }
    }

    #[inline(always)]
    fn digits(self, bytes: &[u8], at: usize) -> Option<(u64, usize)> {
        let text = self.window(bytes, at)?;
        let len = (self.marks(text).others | 1 << 16).trailing_zeros();
        if len == 0 || (len == 16 && bytes.get(at + 16).is_some_and(u8::is_ascii_digit)) {
            return long_digits(bytes, at);
        }
        Some((self.value(text, (len, 0)), at + len as usize))
    }

    #[inline(always)]
    fn decimal(self, bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
        if let Some((number, len)) = self.short_decimal(self.window(bytes, at)?)
            && let Some(next) = after(bytes, at + len, b"\"")
        {
            return Some((number, next));
        }
        long_decimal(bytes, at)
    }

    #[inline(always)]
    fn bare_decimal(self, bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
        match self.short_decimal(self.window(bytes, at)?) {
            Some((number, len)) => Some((number, at + len)),
            None => long_bare_decimal(bytes, at),
        }
    }

    #[inline(always)]
    fn pair(self, bytes: &[u8], at: usize) -> Option<(Level, usize)> {
        // Out of line, so that the loop over levels has the registers to itself.
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn by_parts(scanner: Avx2, bytes: &[u8], at: usize) -> Option<(Level, usize)> {
            pair_by_parts(scanner, bytes, at)
        }
        if let Some(text) = chunk(bytes, at)
            && let Some((level, len)) = self.short_pair(text)
        {
            return Some((level, at + len));
        }
        std::hint::cold_path();
        // SAFETY: `self` proves that the processor has these features.
        unsafe { by_parts(self, bytes, at) }
    }

    #[inline(always)]
    fn levels(self, bytes: &[u8], at: usize, levels: &mut Vec<Level>) -> Option<usize> {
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
