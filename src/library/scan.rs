//! Just enough of a formula's structure to rewrite it. Whatever else is wrong with it is left to the compiler.

use std::ops::Range;

/// A fault at some bytes of a formula.
#[derive(Debug)]
pub struct Mistake {
    pub span: Range<usize>,
    pub message: String,
}

/// A name, a number, a quotation or one other character.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub start: usize,
    pub text: &'a str,
}

impl Piece<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

fn in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.')
}

/// Where `part` stands in `text`, if it does so once. Parts of longer words do not count.
pub fn only_place(text: &str, part: &str) -> Option<usize> {
    let is_whole = |&at: &usize| !text[..at].ends_with(in_word) && !text[at + part.len()..].starts_with(in_word);
    let mut places = text.match_indices(part).map(|found| found.0).filter(is_whole);
    places.next().filter(|_| !part.is_empty() && places.next().is_none())
}

pub fn pieces(formula: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut rest) = (Vec::new(), formula.trim_start());
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '"' | '\'' => rest[1..].find(first).map(|inner| inner + 2),
            _ if in_word(first) => rest.find(|letter| !in_word(letter)),
            _ => Some(first.len_utf8()),
        };
        let (text, after) = rest.split_at(len.unwrap_or(rest.len()));
        pieces.push(Piece { start: formula.len() - rest.len(), text });
        rest = after.trim_start();
    }
    pieces
}

pub fn is_called(pieces: &[Piece], index: usize) -> bool {
    pieces.get(index + 1).is_some_and(|next| next.text == "(")
}

pub fn one_line(formula: &str) -> String {
    formula.split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(")
}

/// Whether `text` is a plain name.
pub fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
