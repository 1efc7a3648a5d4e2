//! JSON for the hot path. A venue writes each message's [`Layout`] once, against the [`Json`] interface.
//!
//! A single-pass cursor reads the compact frames that venues send. It gives up on anything else (white space,
//! escapes, floats, errors), and then `simd-json`'s tape reads the frame and has the last word.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod cursor;
mod delimited;
mod members;
mod scan;
mod tape;

use crate::market::{Decimal, Level};
use cursor::Cursor;
pub use delimited::{BLOCK_BYTES, CellScan, CellScanner, Picks};
pub use members::Members;
pub(crate) use members::each_member;

/// Why a message was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

/// Never shown to anyone: a more general reader takes the frame next.
pub const UNUSUAL: Malformed = Malformed("not compact JSON");

pub const INVALID: Malformed = Malformed("not valid JSON, or nested more than 64 deep");

pub type Parsed<T> = Result<T, Malformed>;

/// Giving up, kept out of the way of the usual case.
#[inline(always)]
fn unusual<T>() -> Parsed<T> {
    std::hint::cold_path();
    Err(UNUSUAL)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Object,
    Array,
    String,
    /// A number, a boolean or null.
    Other,
}

/// A reader's place within an array.
pub struct Scope(usize);

/// Reads the values of a document in order. The methods that give an `Option` pass over a value of another type.
pub trait Json<'a>: Copy {
    /// The shape of the next value, which stays unread.
    fn shape(&self) -> Shape;
    /// Enters an object. [`each_member`] is made of this and the next three.
    fn members(&mut self) -> Parsed<Members>;
    /// Steps to the value, if the key at hand is `key`.
    fn take_key<const N: usize>(&mut self, members: &Members, key: &[u8; N]) -> bool;
    fn any_key(&mut self) -> Parsed<&'a [u8]>;
    /// After a value, steps to the next key or past the end.
    fn next_member(&mut self, members: &mut Members) -> Parsed<()>;
    fn array(&mut self) -> Parsed<Scope>;
    /// Whether the array has another element.
    fn element(&mut self, array: &mut Scope) -> Parsed<bool>;
    fn string(&mut self) -> Parsed<Option<&'a [u8]>>;
    fn unsigned(&mut self) -> Parsed<Option<u64>>;
    fn boolean(&mut self) -> Parsed<Option<bool>>;
    /// A number written as a string.
    fn decimal(&mut self) -> Parsed<Option<Decimal>>;
    /// A number written bare or as a string, read from its digits. The layout must set [`Layout::BARE_DECIMALS`].
    fn number(&mut self) -> Parsed<Option<Decimal>>;
    /// Appends an array of `[price, size, ...]` arrays. Prices must be positive, and sizes not negative.
    fn levels(&mut self, levels: &mut Vec<Level>) -> Parsed<()>;
    fn skip(&mut self) -> Parsed<()>;
    /// Checks that the document ends here.
    fn finish(&mut self) -> Parsed<()>;

    /// Steps over `text` if it stands next, byte for byte. For the layouts of [`Parser::parse_spelled`].
    fn takes<const N: usize>(&mut self, _text: &[u8; N]) -> bool {
        false
    }

    /// As [`Json::takes`], for a text that must be there.
    #[inline(always)]
    fn past<const N: usize>(&mut self, text: &[u8; N]) -> Parsed<&mut Self> {
        if self.takes(text) { Ok(self) } else { unusual() }
    }

    /// A whole number that is most likely milliseconds since the epoch. For the same layouts.
    fn epoch_time(&mut self) -> Parsed<u64> {
        unusual()
    }

    /// From after an opening quote, a price and a size in strings, with exactly `between` from the digits of one to
    /// those of the other. For the same layouts; it is faster than reading each by itself.
    fn pair<const N: usize>(&mut self, _between: &[u8; N]) -> Parsed<Level> {
        unusual()
    }

    /// Whether a string is the first of two words, if it is either.
    #[inline(always)]
    fn either<const A: usize, const B: usize>(&mut self, first: &[u8; A], second: &[u8; B]) -> Parsed<Option<bool>> {
        Ok(self.string()?.and_then(|word| (word == first || word == second).then_some(word == first)))
    }

    /// From a value, finds the value of a later key of the same object. Venues send what a body means before the
    /// body, and this serves when they do not.
    #[cold]
    fn later(mut self, mut members: Members, key: &[u8]) -> Parsed<Option<Self>> {
        loop {
            self.skip()?;
            self.next_member(&mut members)?;
            if !members.is_open() || self.any_key()? == key {
                return Ok(members.is_open().then_some(self));
            }
        }
    }

    #[cold]
    fn later_string(self, members: Members, key: &[u8]) -> Parsed<Option<&'a [u8]>> {
        self.later(members, key)?.map_or(Ok(None), |mut value| value.string())
    }

    /// A whole number, bare or in a string.
    #[inline(always)]
    fn whole(&mut self) -> Parsed<Option<u64>> {
        if self.shape() != Shape::String {
            return self.unsigned();
        }
        Ok(self.decimal()?.filter(|number| number.decimals() == 0).and_then(|number| number.units().try_into().ok()))
    }

    /// A number in a string, for values that take no part in exact sums and may have any number of digits.
    #[inline(always)]
    fn approximate(&mut self) -> Parsed<Option<f64>> {
        let number = self.string()?.and_then(|text| str::from_utf8(text).ok()?.parse().ok());
        Ok(number.filter(|number: &f64| number.is_finite()))
    }
}

pub trait Layout {
    /// Prices and sizes come as bare numbers, which must not pass through `f64`.
    const BARE_DECIMALS: bool = false;
    /// Every number reads as a string, whatever its sign and size. Only [`Backend::Tape`] does that.
    const NUMBERS_AS_TEXT: bool = false;

    /// It may be called again after an error, so it begins by undoing what an earlier call gave.
    ///
    /// Mark it `#[inline(always)]`: only what is inlined is compiled for the processor's best instructions.
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()>;
}

/// Which reader a [`Parser`] tries first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The cursor, with AVX2 if the processor has it.
    #[default]
    Fastest,
    PortableCursor,
    Tape,
}

#[derive(Default)]
pub struct Parser {
    pub backend: Backend,
    tape: tape::Buffers,
    #[cfg(target_arch = "x86_64")]
    processor: avx2::Processor,
    /// Documents that the cursor did not take.
    pub taped: u64,
}

impl Parser {
    #[inline]
    pub fn parse(&mut self, text: &str, layout: &mut impl Layout) -> Parsed<()> {
        if self.parse_spelled(text, layout) {
            return Ok(());
        }
        self.taped += 1;
        self.tape.parse(text, layout)
    }

    /// Tries the cursor alone, so that `layout` may count on the exact spelling.
    #[inline(always)]
    pub fn parse_spelled(&self, text: &str, layout: &mut impl Layout) -> bool {
        self.backend != Backend::Tape && self.by_cursor(text.as_bytes(), layout).is_ok()
    }

    #[inline(always)]
    fn by_cursor(&self, bytes: &[u8], layout: &mut impl Layout) -> Parsed<()> {
        #[cfg(target_arch = "x86_64")]
        if let (Backend::Fastest, Some(avx2)) = (self.backend, self.processor.0)
            && let Some(scanner) = avx2.scanner(bytes)
        {
            return scanner.read(bytes, layout);
        }
        by_portable_cursor(bytes, layout)
    }
}

#[inline(never)]
fn by_portable_cursor(bytes: &[u8], layout: &mut impl Layout) -> Parsed<()> {
    layout.read(&mut Cursor::new(bytes, scan::Portable))
}
