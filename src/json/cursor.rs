//! The single-pass reader of compact JSON.

use super::scan::{Scanner, after, chunk, span};
use super::{Json, Members, Parsed, Scope, Shape, UNUSUAL};
use crate::market::{Decimal, Level};

const MAX_SKIPPED_DEPTH: u32 = 8;

/// An array whose first element is still to come has no comma before it.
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
    fn expect<const N: usize>(&mut self, literal: &[u8; N]) -> Parsed<()> {
        if self.takes(literal) { Ok(()) } else { Err(UNUSUAL) }
    }

    /// The next eight bytes, with zeros past the end.
    #[inline(always)]
    fn ahead(&self) -> u64 {
        match chunk(self.bytes, self.at) {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => padded_word(self.bytes.get(self.at..).unwrap_or_default()),
        }
    }

    /// Steps over `"text"` and what follows it, if those stand next.
    #[inline(always)]
    fn eat_quoted<const N: usize, const M: usize>(&mut self, text: &[u8; N], close: &[u8; M]) -> bool {
        let Some([b'"', rest @ ..]) = span(self.bytes, self.at, 1 + N + M) else {
            return false;
        };
        let found = rest.first_chunk() == Some(text) && rest.last_chunk() == Some(close);
        if found {
            self.at += 1 + N + M;
        }
        found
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
                if self.takes(b".") {
                    self.at = self.scanner.digits(self.bytes, self.at).ok_or(UNUSUAL)?.1;
                }
                Ok(())
            }
        }
    }

    /// Digits without a leading zero.
    #[inline(always)]
    fn whole_at(&self, at: usize) -> Option<(u64, usize)> {
        let is_zero = *self.bytes.get(at)? == b'0';
        self.scanner.digits(self.bytes, at).filter(|&(_, end)| !is_zero || end == at + 1)
    }

    #[cold]
    fn after_negative(self) -> Parsed<usize> {
        let magnitude = after(self.bytes, self.at, b"-").and_then(|at| self.whole_at(at));
        Ok(magnitude.filter(|&(value, _)| value as i64 > 0).ok_or(UNUSUAL)?.1)
    }

    /// Takes the cursor by value, so that the caller's can stay in registers.
    #[cold]
    fn after_container(mut self, depth: u32) -> Parsed<usize> {
        let depth = depth.checked_sub(1).ok_or(UNUSUAL)?;
        if self.shape() == Shape::Object {
            let mut members = self.members()?;
            while members.is_open() {
                self.any_key()?;
                self.skip_within(depth)?;
                self.next_member(&mut members)?;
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
    fn takes<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        match after(self.bytes, self.at, text) {
            Some(next) => self.at = next,
            None => return false,
        }
        true
    }

    #[inline(always)]
    fn members(&mut self) -> Parsed<Members> {
        self.expect(b"{")?;
        Ok(if self.takes(b"}") { Members { left: 0, ahead: 0 } } else { Members { left: 1, ahead: self.ahead() } })
    }

    #[inline(always)]
    fn take_key<const N: usize>(&mut self, members: &Members, key: &[u8; N]) -> bool {
        let mut quoted = [b'"'; 8];
        for place in 1..8 {
            quoted[place] = if place <= N { key[place - 1] } else { [b'"', b':'][usize::from(place > N + 1)] };
        }
        if (members.ahead ^ u64::from_le_bytes(quoted)) << (8 * 5_usize.saturating_sub(N)) != 0 {
            return false;
        }
        if N > 5 {
            return self.eat_quoted(key, b"\":");
        }
        self.at += N + 3;
        true
    }

    #[inline(always)]
    fn any_key(&mut self) -> Parsed<&'a [u8]> {
        let key = self.text()?;
        self.expect(b":").map(|()| key)
    }

    #[inline(always)]
    fn next_member(&mut self, members: &mut Members) -> Parsed<()> {
        if self.takes(b",") {
            members.ahead = self.ahead();
            return Ok(());
        }
        *members = Members { left: 0, ahead: 0 };
        self.expect(b"}")
    }

    #[inline(always)]
    fn array(&mut self) -> Parsed<Scope> {
        self.expect(b"[").map(|()| Scope(FIRST))
    }

    #[inline(always)]
    fn element(&mut self, array: &mut Scope) -> Parsed<bool> {
        if std::mem::replace(&mut array.0, LATER) == FIRST {
            return Ok(!self.takes(b"]"));
        }
        if self.takes(b",") { Ok(true) } else { self.expect(b"]").map(|()| false) }
    }

    #[inline(always)]
    fn string(&mut self) -> Parsed<Option<&'a [u8]>> {
        self.text().map(Some)
    }

    #[inline(always)]
    fn either<const A: usize, const B: usize>(&mut self, first: &[u8; A], second: &[u8; B]) -> Parsed<Option<bool>> {
        if self.eat_quoted(first, b"\"") {
            return Ok(Some(true));
        }
        if self.eat_quoted(second, b"\"") { Ok(Some(false)) } else { self.text().map(|_| None) }
    }

    #[inline(always)]
    fn unsigned(&mut self) -> Parsed<Option<u64>> {
        let Some((value, end)) = self.whole_at(self.at) else {
            return self.after_negative().map(|end| self.at = end).map(|()| None);
        };
        self.at = end;
        Ok(Some(value))
    }

    #[inline(always)]
    fn boolean(&mut self) -> Parsed<Option<bool>> {
        if self.takes(b"true") { Ok(Some(true)) } else { self.expect(b"false").map(|()| Some(false)) }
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
        if let Some([b'0', b'0'..=b'9']) = chunk(self.bytes, self.at) {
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

#[cold]
fn padded_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
