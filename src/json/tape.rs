//! The general reader, over `simd-json`'s tape.

use simd_json::{Node, StaticNode, Tape};

use super::{INVALID, Json, Layout, Malformed, Members, Parsed, Scope, Shape};
use crate::market::{Decimal, Level};

const MAX_DEPTH: usize = 64;

/// Buffers that one huge document has grown are given back, so that memory stays flat.
const MAX_KEPT_BYTES: usize = 1 << 20;

pub struct Buffers {
    /// `simd-json` unescapes in place, so it needs a copy.
    text: Vec<u8>,
    scratch: simd_json::Buffers,
    tape: Tape<'static>,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { text: Vec::new(), scratch: simd_json::Buffers::with_max_depth(0, MAX_DEPTH), tape: Tape(Vec::new()) }
    }
}

impl Buffers {
    #[cold]
    pub fn parse<L: Layout>(&mut self, text: &str, layout: &mut L) -> Parsed<()> {
        self.text.clear();
        if L::BARE_DECIMALS || L::NUMBERS_AS_TEXT {
            quote_numbers(text.as_bytes(), L::NUMBERS_AS_TEXT, &mut self.text);
        } else {
            self.text.extend_from_slice(text.as_bytes());
        }
        let mut tape = std::mem::replace(&mut self.tape, Tape(Vec::new())).reset();
        let result = simd_json::fill_tape(&mut self.text, &mut self.scratch, &mut tape)
            .map_err(|_| INVALID)
            .and_then(|()| layout.read(&mut Nodes(&tape.0)));
        self.tape = tape.reset();
        if text.len() > MAX_KEPT_BYTES {
            *self = Self::default();
        }
        result
    }
}

/// Copies a document with quotes around each number that is not whole, since the tape would round it to `f64`; or
/// around `all`.
fn quote_numbers(mut text: &[u8], all: bool, out: &mut Vec<u8>) {
    let (mut in_string, mut escaped) = (false, false);
    while let Some(&byte) = text.first() {
        let (mut len, mut is_number) = (1, false);
        if in_string {
            (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\');
        } else if byte == b'-' || byte.is_ascii_digit() {
            is_number = true;
            len = text.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')).count();
        } else {
            in_string = byte == b'"';
        }
        let token = text.split_off(..len).unwrap_or_default();
        let quote: &[u8] = if !(all && is_number) && token[1..].iter().all(u8::is_ascii_digit) { b"" } else { b"\"" };
        [quote, token, quote].into_iter().for_each(|part| out.extend_from_slice(part));
    }
}

/// The nodes still to be read.
#[derive(Clone, Copy)]
struct Nodes<'tape, 'a>(&'tape [Node<'a>]);

impl<'a> Nodes<'_, 'a> {
    /// Takes one node, and leaves its members.
    fn enter(&mut self) -> Option<Node<'a>> {
        self.0.split_off_first().copied()
    }

    /// Takes one value, with all its members.
    fn take(&mut self) -> Option<Node<'a>> {
        let node = self.enter()?;
        if let Node::Object { count, .. } | Node::Array { count, .. } = node {
            self.0 = self.0.get(count..)?;
        }
        Some(node)
    }

    fn level(&mut self) -> Option<Level> {
        let Node::Array { len: len @ 2.., .. } = self.enter()? else { return None };
        let level = Level { price: self.decimal().ok()??, size: self.decimal().ok()?? };
        for _ in 2..len {
            self.take()?;
        }
        (level.price.is_positive() && !level.size.is_negative()).then_some(level)
    }
}

impl<'a> Json<'a> for Nodes<'_, 'a> {
    fn shape(&self) -> Shape {
        match self.0.first() {
            Some(Node::Object { .. }) => Shape::Object,
            Some(Node::Array { .. }) => Shape::Array,
            Some(Node::String(_)) => Shape::String,
            _ => Shape::Other,
        }
    }

    fn members(&mut self) -> Parsed<Members> {
        let Some(Node::Object { len, .. }) = self.enter() else { return Err(Malformed("expected an object")) };
        Ok(Members { left: len, ahead: 0 })
    }

    fn take_key<const N: usize>(&mut self, members: &Members, key: &[u8; N]) -> bool {
        members.is_open()
            && matches!(self.0.first(), Some(Node::String(next)) if next.as_bytes() == key)
            && self.enter().is_some()
    }

    fn any_key(&mut self) -> Parsed<&'a [u8]> {
        self.string()?.ok_or(Malformed("expected a key"))
    }

    fn next_member(&mut self, members: &mut Members) -> Parsed<()> {
        members.left -= 1;
        Ok(())
    }

    fn array(&mut self) -> Parsed<Scope> {
        let Some(Node::Array { len, .. }) = self.enter() else { return Err(Malformed("expected an array")) };
        Ok(Scope(len))
    }

    fn element(&mut self, array: &mut Scope) -> Parsed<bool> {
        Ok(array.0.checked_sub(1).map(|left| array.0 = left).is_some())
    }

    fn string(&mut self) -> Parsed<Option<&'a [u8]>> {
        Ok(if let Some(Node::String(text)) = self.take() { Some(text.as_bytes()) } else { None })
    }

    fn unsigned(&mut self) -> Parsed<Option<u64>> {
        Ok(match self.take() {
            Some(Node::Static(StaticNode::U64(value))) => Some(value),
            Some(Node::Static(StaticNode::I64(value))) => value.try_into().ok(),
            _ => None,
        })
    }

    fn boolean(&mut self) -> Parsed<Option<bool>> {
        Ok(if let Some(Node::Static(StaticNode::Bool(value))) = self.take() { Some(value) } else { None })
    }

    fn decimal(&mut self) -> Parsed<Option<Decimal>> {
        Ok(self.string()?.and_then(Decimal::parse))
    }

    fn number(&mut self) -> Parsed<Option<Decimal>> {
        if self.shape() == Shape::String {
            return self.decimal();
        }
        Ok(self.unsigned()?.and_then(|whole| Decimal::new(whole.try_into().ok()?, 0)))
    }

    fn levels(&mut self, levels: &mut Vec<Level>) -> Parsed<()> {
        let mut array = self.array()?;
        while self.element(&mut array)? {
            levels.push(self.level().ok_or(Malformed("a level is not a positive price and a size"))?);
        }
        Ok(())
    }

    fn skip(&mut self) -> Parsed<()> {
        self.take();
        Ok(())
    }

    fn finish(&mut self) -> Parsed<()> {
        Ok(())
    }
}
