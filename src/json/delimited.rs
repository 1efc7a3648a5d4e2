//! The cursor's scanners, lent to the reader of CSV.
#![allow(unsafe_code)]

use super::scan::{Portable, Scanner};
use crate::market::Decimal;

pub const BLOCK_BYTES: usize = 128;

pub trait CellScanner: Copy {
    /// `None` if it cannot take so few bytes.
    fn scanner_of(self, bytes: &[u8]) -> Option<impl Scanner>;

    /// The plainly spelled whole number at `bytes[at]`, and the place after it.
    #[inline(always)]
    fn digits(self, bytes: &[u8], at: usize) -> Option<(u64, usize)> {
        let (number, rest) = self.scanner_of(bytes)?.whole(bytes.get(at..)?)?;
        Some((number, bytes.len() - rest.len()))
    }

    /// The same for `digits[.digits]`.
    #[inline(always)]
    fn bare_decimal(self, bytes: &[u8], at: usize) -> Option<(Decimal, usize)> {
        let (number, rest) = self.scanner_of(bytes)?.bare_decimal(bytes.get(at..)?)?;
        Some((number, bytes.len() - rest.len()))
    }

    /// A bit for each `delimiter`, and a bit for each quote or line end.
    #[inline(always)]
    fn delimiters_and_stops(self, block: &[u8; BLOCK_BYTES], delimiter: u8) -> (u128, u128) {
        block.iter().rev().fold((0, 0), |(delimiters, stops), &byte| {
            let is_stop = matches!(byte, b'"' | b'\n' | b'\r');
            (delimiters << 1 | u128::from(byte == delimiter), stops << 1 | u128::from(is_stop))
        })
    }

    /// A bit for each byte that is `wanted`.
    #[inline(always)]
    fn equal(self, block: &[u8; 64], wanted: u8) -> u64 {
        block.iter().rev().fold(0, |marks, &byte| marks << 1 | u64::from(byte == wanted))
    }

    /// A bit for each byte of ASCII that is above `limit`.
    #[inline(always)]
    fn above(self, block: &[u8; 64], limit: u8) -> u64 {
        block.iter().rev().fold(0, |marks, &byte| marks << 1 | u64::from(byte as i8 > limit as i8))
    }

    /// Whether no byte is below its `least`, or more than its `leeway` above that.
    #[inline(always)]
    fn is_within(self, text: &[u8; 96], least: &[u8; 96], leeway: &[u8; 96]) -> bool {
        (0..96).fold(0, |excess, at| excess | text[at].wrapping_sub(least[at]).saturating_sub(leeway[at])) == 0
    }

    /// What is picked must be digits.
    #[inline(always)]
    fn numbers(self, text: &[u8; 256 + 16], picks: &Picks) -> [u64; 4] {
        std::array::from_fn(|number| {
            let places = picks.places[number].iter().filter(|&&place| place != Picks::NOTHING);
            let digits = places.map(|&place| text[usize::from(picks.starts[number]) + usize::from(place)] & 0xf);
            digits.fold(0, |value, digit| value * 10 + u64::from(digit))
        })
    }
}

/// Where the digits of four numbers are, each within 16 bytes.
#[derive(Clone, Copy)]
pub struct Picks {
    starts: [u8; 4],
    /// From the start. The last is that of the units.
    places: [[u8; 16]; 4],
}

impl Picks {
    pub const NONE: Self = Self { starts: [0; 4], places: [[Self::NOTHING; 16]; 4] };
    /// As a vector's shuffle has it.
    const NOTHING: u8 = 0x80;

    pub fn set(&mut self, number: usize, start: usize, digits: impl DoubleEndedIterator<Item = usize>) {
        self.starts[number] = start as u8;
        for (place, digit) in self.places[number].iter_mut().rev().zip(digits.rev()) {
            *place = (digit - start) as u8;
        }
    }
}

impl CellScanner for Portable {
    #[inline(always)]
    fn scanner_of(self, _: &[u8]) -> Option<impl Scanner> {
        Some(self)
    }
}

/// Work that is compiled once for each scanner.
pub trait CellScan: Sized {
    type Output;

    /// Mark it `#[inline(always)]`: only what is inlined is compiled for the processor's best instructions.
    fn run(self, scanner: impl CellScanner) -> Self::Output;

    fn run_fastest(self) -> Self::Output {
        #[cfg(target_arch = "x86_64")]
        if let Some(scanner) = super::avx2::Processor::default().0
            && is_x86_feature_detected!("popcnt")
        {
            // SAFETY: the scanner and the test above prove that the processor has these features.
            return unsafe { avx2::run(self, scanner) };
        }
        self.run(Portable)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{BLOCK_BYTES, CellScan, CellScanner, Picks, Scanner};
    use crate::json::avx2::Avx2;

    #[inline(never)]
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    pub fn run<W: CellScan>(work: W, scanner: Avx2) -> W::Output {
        work.run(scanner)
    }

    impl CellScanner for Avx2 {
        #[inline(always)]
        fn scanner_of(self, bytes: &[u8]) -> Option<impl Scanner> {
            self.scanner(bytes)
        }

        #[inline(always)]
        fn delimiters_and_stops(self, block: &[u8; BLOCK_BYTES], delimiter: u8) -> (u128, u128) {
            let (texts, mut delimiters, mut stops): ([__m256i; 4], u128, u128) = (cast(*block), 0, 0);
            for (place, text) in texts.into_iter().enumerate() {
                // SAFETY: `self` proves that the processor has these instructions.
                unsafe {
                    let quotes = _mm256_cmpeq_epi8(text, _mm256_set1_epi8(b'"' as i8));
                    let feeds = _mm256_cmpeq_epi8(text, _mm256_set1_epi8(b'\n' as i8));
                    let returns = _mm256_cmpeq_epi8(text, _mm256_set1_epi8(b'\r' as i8));
                    let found = _mm256_movemask_epi8(_mm256_or_si256(quotes, _mm256_or_si256(feeds, returns)));
                    stops |= u128::from(found as u32) << (32 * place);
                    let found = _mm256_movemask_epi8(_mm256_cmpeq_epi8(text, _mm256_set1_epi8(delimiter as i8)));
                    delimiters |= u128::from(found as u32) << (32 * place);
                }
            }
            (delimiters, stops)
        }

        #[inline(always)]
        fn equal(self, block: &[u8; 64], wanted: u8) -> u64 {
            let [first, second]: [__m256i; 2] = cast(*block);
            // SAFETY: `self` proves that the processor has these instructions.
            unsafe {
                let wanted = _mm256_set1_epi8(wanted as i8);
                self.bits(_mm256_cmpeq_epi8(first, wanted), _mm256_cmpeq_epi8(second, wanted))
            }
        }

        #[inline(always)]
        fn above(self, block: &[u8; 64], limit: u8) -> u64 {
            let [first, second]: [__m256i; 2] = cast(*block);
            // SAFETY: `self` proves that the processor has these instructions.
            unsafe {
                let limit = _mm256_set1_epi8(limit as i8);
                self.bits(_mm256_cmpgt_epi8(first, limit), _mm256_cmpgt_epi8(second, limit))
            }
        }

        #[inline(always)]
        fn is_within(self, text: &[u8; 96], least: &[u8; 96], leeway: &[u8; 96]) -> bool {
            let [text, least, leeway]: [[__m256i; 3]; 3] = [cast(*text), cast(*least), cast(*leeway)];
            // SAFETY: `self` proves that the processor has these instructions.
            unsafe {
                let mut excess = _mm256_setzero_si256();
                for part in 0..3 {
                    let over = _mm256_subs_epu8(_mm256_sub_epi8(text[part], least[part]), leeway[part]);
                    excess = _mm256_or_si256(excess, over);
                }
                _mm256_testz_si256(excess, excess) == 1
            }
        }

        #[inline(always)]
        fn numbers(self, text: &[u8; 256 + 16], picks: &Picks) -> [u64; 4] {
            let texts: [[u8; 16]; 4] = std::array::from_fn(
                #[inline(always)]
                |number| *text[picks.starts[number].into()..].first_chunk().expect("any start leaves 16 bytes"),
            );
            let [mut fours, places]: [[__m256i; 2]; 2] = [cast(texts), cast(picks.places)];
            // SAFETY: `self` proves that the processor has these instructions.
            let [first, third, second, fourth]: [u64; 4] = cast(unsafe {
                for (fours, places) in fours.iter_mut().zip(places) {
                    let digits = _mm256_shuffle_epi8(_mm256_and_si256(*fours, _mm256_set1_epi8(0xf)), places);
                    let twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
                    *fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
                }
                let eights =
                    _mm256_madd_epi16(_mm256_packus_epi32(fours[0], fours[1]), _mm256_set1_epi32(1 << 16 | 10_000));
                _mm256_add_epi64(
                    _mm256_mul_epu32(eights, _mm256_set1_epi64x(100_000_000)),
                    _mm256_srli_epi64::<32>(eights),
                )
            });
            [first, second, third, fourth]
        }
    }

    impl Avx2 {
        /// The top bit of each byte.
        #[inline(always)]
        fn bits(self, first: __m256i, second: __m256i) -> u64 {
            // SAFETY: `self` proves that the processor has the instruction.
            unsafe {
                u64::from(_mm256_movemask_epi8(first) as u32) | u64::from(_mm256_movemask_epi8(second) as u32) << 32
            }
        }
    }

    #[test]
    fn both_scanners_mark_the_same_bytes() {
        let Some(scanner) = crate::json::avx2::Processor::default().0 else { return };
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let block = [(); BLOCK_BYTES].map(|()| random.u8(..));
            let half = block.first_chunk().unwrap();
            assert_eq!(scanner.equal(half, block[7]), super::Portable.equal(half, block[7]));
            assert_eq!(scanner.above(half, b'0'), super::Portable.above(half, b'0'));
            let (text, least) = (block.first_chunk().unwrap(), [random.u8(..4); 96]);
            let leeway = [random.u8(250..); 96];
            assert_eq!(scanner.is_within(text, &least, &leeway), super::Portable.is_within(text, &least, &leeway));
            let (digits, mut picks) = ([(); _].map(|()| random.u8(b'0'..=b'9')), Picks::NONE);
            for (number, start) in [(); 4].map(|()| random.usize(..256)).into_iter().enumerate() {
                picks.set(number, start, (start..start + random.usize(..=16)).filter(|place| place % 23 > 0));
            }
            assert_eq!(scanner.numbers(&digits, &picks), super::Portable.numbers(&digits, &picks));
            assert_eq!(scanner.delimiters_and_stops(&block, b';'), super::Portable.delimiters_and_stops(&block, b';'));
        }
    }
}
