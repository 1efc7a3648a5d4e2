//! The single-pass reader of compact JSON.

use super::scan::{Scanner, after};
use super::{Json, Malformed, Parsed, Scope, Shape};
use crate::market::{Decimal, Level};

/// Never shown to anyone: the tape reads the frame next.
const UNUSUAL: Malformed = Malformed("not compact JSON");

const MAX_SKIPPED_DEPTH: u32 = 8;

/// A scope whose first member is still to come has no comma before it.
const FIRST: usize = 0;
const LATER: usize = 1;

#[derive(Clone, Copy)]
pub struct Cursor<'a, S> {
    bytes: &'a [u8],
    at: usize,
    scanner: S,
}

impl<'a, S: Scanner> Cursor<'a, S> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], scanner: S) -> Self {
        Self { bytes, at: 0, scanner }
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, literal: &[u8; N]) -> bool {
        match after(self.bytes, self.at, literal) {
            Some(next) => self.at = next,
            None => return false,
        }
        true
    }

    #[inline(always)]
    fn expect<const N: usize>(&mut self, literal: &[u8; N]) -> Parsed<()> {
        if self.eat(literal) { Ok(()) } else { Err(UNUSUAL) }
    }

    /// Steps to the next member of a scope, or past its end.
    #[inline(always)]
    fn next_member(&mut self, scope: &mut Scope, close: &[u8; 1]) -> Parsed<bool> {
        if std::mem::replace(&mut scope.0, LATER) == FIRST {
            return Ok(!self.eat(close));
        }
        if self.eat(b",") { Ok(true) } else { self.expect(close).map(|()| false) }
    }

    #[inline(always)]
    fn text(&mut self) -> Parsed<&'a [u8]> {
        self.expect(b"\"")?;
        let end = self.scanner.string_end(self.bytes, self.at).ok_or(UNUSUAL)?;
        let text = self.bytes.get(self.at..end).ok_or(UNUSUAL)?;
        self.at = end + 1;
        Ok(text)
    }

    #[inline(always)]
    fn skip_within(&mut self, depth: u32) -> Parsed<()> {
        match self.bytes.get(self.at) {
            Some(b'"') => self.text().map(drop),
            Some(b'{' | b'[') => self.after_container(depth).map(|next| self.at = next),
            Some(b't' | b'f') => self.boolean().map(drop),
            Some(b'n') => self.expect(b"null"),
            _ => {
                self.unsigned()?;
                if self.eat(b".") {
                    self.at = self.scanner.digits(self.bytes, self.at).ok_or(UNUSUAL)?.1;
                }
                Ok(())
            }
        }
    }

    /// Takes the cursor by value, so that the caller's can stay in registers.
    #[cold]
    fn after_container(mut self, depth: u32) -> Parsed<usize> {
        let depth = depth.checked_sub(1).ok_or(UNUSUAL)?;
        if self.shape() == Shape::Object {
            let mut object = self.object()?;
            while self.key(&mut object)?.is_some() {
                self.skip_within(depth)?;
            }
        } else {
            let mut array = self.array()?;
            while self.element(&mut array)? {
                self.skip_within(depth)?;
            }
        }
        Ok(self.at)
    }
}

impl<'a, S: Scanner> Json<'a> for Cursor<'a, S> {
    #[inline(always)]
    fn shape(&self) -> Shape {
        match self.bytes.get(self.at) {
            Some(b'"') => Shape::String,
            Some(b'[') => Shape::Array,
            Some(b'{') => Shape::Object,
            _ => Shape::Other,
        }
    }

    #[inline(always)]
    fn object(&mut self) -> Parsed<Scope> {
        self.expect(b"{").map(|()| Scope(FIRST))
    }

    #[inline(always)]
    fn key(&mut self, object: &mut Scope) -> Parsed<Option<&'a [u8]>> {
        if !self.next_member(object, b"}")? {
            return Ok(None);
        }
        // Most keys of busy messages are one letter.
        if let Some(quoted @ [b'"', letter, b'"', b':', ..]) = self.bytes.get(self.at..)
            && letter.is_ascii_alphabetic()
        {
            self.at += 4;
            return Ok(Some(&quoted[1..2]));
        }
        let key = self.text()?;
        self.expect(b":").map(|()| Some(key))
    }

    #[inline(always)]
    fn array(&mut self) -> Parsed<Scope> {
        self.expect(b"[").map(|()| Scope(FIRST))
    }

    #[inline(always)]
    fn element(&mut self, array: &mut Scope) -> Parsed<bool> {
        self.next_member(array, b"]")
    }

    #[inline(always)]
    fn string(&mut self) -> Parsed<Option<&'a [u8]>> {
        self.text().map(Some)
    }

    #[inline(always)]
    fn unsigned(&mut self) -> Parsed<Option<u64>> {
        let negative = self.eat(b"-");
        let (value, end) = self.scanner.digits(self.bytes, self.at).ok_or(UNUSUAL)?;
        let padded = self.bytes.get(self.at) == Some(&b'0') && end > self.at + 1;
        if padded || (negative && value as i64 <= 0) {
            return Err(UNUSUAL);
        }
        self.at = end;
        Ok((!negative).then_some(value))
    }

    #[inline(always)]
    fn boolean(&mut self) -> Parsed<Option<bool>> {
        if self.eat(b"true") { Ok(Some(true)) } else { self.expect(b"false").map(|()| Some(false)) }
    }

    #[inline(always)]
    fn decimal(&mut self) -> Parsed<Option<Decimal>> {
        self.expect(b"\"")?;
        let (number, next) = self.scanner.decimal(self.bytes, self.at).ok_or(UNUSUAL)?;
        self.at = next;
        Ok(Some(number))
    }

    #[inline(always)]
    fn number(&mut self) -> Parsed<Option<Decimal>> {
        if self.shape() == Shape::String {
            return self.decimal();
        }
        let (number, end) = self.scanner.bare_decimal(self.bytes, self.at).ok_or(UNUSUAL)?;
        if let Some([b'0', b'0'..=b'9', ..]) = self.bytes.get(self.at..) {
            return Err(UNUSUAL);
        }
        self.at = end;
        Ok(Some(number))
    }

    #[inline(always)]
    fn levels(&mut self, levels: &mut Vec<Level>) -> Parsed<()> {
        self.at = self.scanner.levels(self.bytes, self.at, levels).ok_or(UNUSUAL)?;
        Ok(())
    }

    #[inline(always)]
    fn skip(&mut self) -> Parsed<()> {
        self.skip_within(MAX_SKIPPED_DEPTH)
    }

    #[inline(always)]
    fn finish(&mut self) -> Parsed<()> {
        if self.at == self.bytes.len() { Ok(()) } else { Err(UNUSUAL) }
    }
}
