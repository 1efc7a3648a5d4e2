//! The cells of one row.

use anyhow::{bail, ensure};

use crate::json::CellScanner;
use crate::market::Decimal;

pub const MAX_LINE_BYTES: usize = 64 << 10;

/// How far down the header is looked for.
pub const MAX_LINES_ABOVE: usize = 100;

/// A comma comes last, as it may also be a decimal mark.
pub const DELIMITERS: [u8; 4] = *b"\t;|,";

/// Of the first line, with its end.
pub fn line_length(text: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', text)
        .map_or(text.len(), |end| end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
}

/// Up to the last column that has a name.
pub fn named_width(names: &[String]) -> usize {
    names.iter().rposition(|name| !name.is_empty()).map_or(names.len(), |last| last + 1)
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub bytes: &'a [u8],
    /// Where each cell begins, and where one more would. A byte that is no part of a number stands between two.
    pub starts: &'a [u32],
}

impl Row<'_> {
    #[inline(always)]
    fn span(self, column: usize) -> (usize, usize) {
        (self.starts[column] as usize, self.starts[column + 1] as usize - 1)
    }

    /// Whether it has at least `least` cells, and nothing beyond `width`.
    pub fn fits(self, least: usize, width: usize) -> bool {
        self.width() >= least && self.cells().skip(width).all(<[u8]>::is_empty)
    }
}

/// A row of a table of any format. The `plain_` methods are short ways to what a cell's text says, and leave all but
/// the plainest cells to the readers of text.
pub trait Cells<'a>: Copy {
    fn width(self) -> usize;
    fn text(self, column: usize) -> &'a [u8];
    fn plain_whole(self, scanner: impl CellScanner, column: usize) -> Option<u64>;
    fn plain_decimal(self, scanner: impl CellScanner, column: usize) -> Option<Decimal>;
    fn plain_either(self, column: usize, words: [&[u8]; 2]) -> Option<bool>;

    #[inline(always)]
    fn is_null(self, column: usize) -> bool {
        super::is_null(self.text(column))
    }

    fn cells(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        (0..self.width()).map(move |column| self.text(column))
    }

    fn is_blank(self) -> bool {
        self.cells().all(<[u8]>::is_empty)
    }

    fn spells(self, names: &[String]) -> bool {
        self.cells().zip(names).all(|(cell, name)| cell.eq_ignore_ascii_case(name.as_bytes()))
    }
}

impl<'a> Cells<'a> for Row<'a> {
    fn width(self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    fn text(self, column: usize) -> &'a [u8] {
        let (start, end) = self.span(column);
        self.bytes[start..end].trim_ascii()
    }

    #[inline(always)]
    fn plain_whole(self, scanner: impl CellScanner, column: usize) -> Option<u64> {
        let (start, end) = self.span(column);
        let (whole, stop) = scanner.digits(self.bytes, start)?;
        (stop == end).then_some(whole)
    }

    #[inline(always)]
    fn plain_decimal(self, scanner: impl CellScanner, column: usize) -> Option<Decimal> {
        let (start, end) = self.span(column);
        let (number, stop) = scanner.bare_decimal(self.bytes, start)?;
        (stop == end).then_some(number)
    }

    #[inline(always)]
    fn plain_either(self, column: usize, words: [&[u8]; 2]) -> Option<bool> {
        either(self.bytes, self.span(column), words)
    }
}

/// Whether a cell is the first of two short words, if it is either, in any case. No branch depends on which it is.
#[inline(always)]
fn either(bytes: &[u8], (start, end): (usize, usize), words: [&[u8]; 2]) -> Option<bool> {
    let text = u64::from_le_bytes(*bytes[start..].first_chunk()?) | 0x2020_2020_2020_2020;
    let difference = |word: &[u8]| {
        let letters = word.iter().rev().fold(0, |letters, &letter| letters << 8 | u64::from(letter));
        (text ^ letters) << (64 - 8 * word.len()) | ((end - start) ^ word.len()) as u64
    };
    let (first, second) = (difference(words[0]), difference(words[1]));
    (first.min(second) == 0).then_some(first == 0)
}

/// A row without its quotes.
///
/// The `csv` crate cannot take over in the middle of a buffer, and lets a stray quote swallow the rows after it.
#[derive(Default)]
pub struct Unquoted {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl Unquoted {
    pub fn row(&self) -> Row<'_> {
        Row { bytes: &self.bytes, starts: &self.starts }
    }

    /// Adds empty cells, up to `width`.
    pub fn widen(&mut self, width: usize) {
        while self.starts.len() <= width {
            self.end_cell();
        }
    }

    fn end_cell(&mut self) {
        self.bytes.push(b'\n');
        self.starts.push(self.bytes.len() as u32);
    }

    /// Reads the row that `text` begins with, and gives its length with its line end. `None` if it may go on beyond
    /// `text`, which it cannot where that `is_all`.
    pub fn read(&mut self, text: &[u8], delimiter: u8, is_all: bool) -> anyhow::Result<Option<usize>> {
        let (text, is_all) = (&text[..text.len().min(MAX_LINE_BYTES + 2)], is_all && text.len() <= MAX_LINE_BYTES);
        let length = self.read_within(text, delimiter, is_all)?;
        ensure!(
            length.is_some() || text.len() <= MAX_LINE_BYTES,
            "the row is longer than {} KiB, or a quote is not closed",
            MAX_LINE_BYTES >> 10
        );
        Ok(length)
    }

    fn read_within(&mut self, text: &[u8], delimiter: u8, is_all: bool) -> anyhow::Result<Option<usize>> {
        self.bytes.clear();
        self.starts.clear();
        self.starts.push(0);
        let after_spaces = |at: usize| at + text[at..].iter().take_while(|&&byte| byte == b' ').count();
        let mut at = 0;
        loop {
            at = after_spaces(at);
            if text.get(at) == Some(&b'"') {
                let Some(end) = self.unquote(text, at) else {
                    return if is_all { bail!("a quote is not closed") } else { Ok(None) };
                };
                at = after_spaces(end);
            } else {
                let cell = text[at..].split(|&byte| byte == delimiter || byte == b'\n' || byte == b'\r').next();
                self.bytes.extend_from_slice(cell.unwrap_or_default());
                at += cell.map_or(0, <[u8]>::len);
            }
            self.end_cell();
            match text[at..] {
                [] | [b'\r'] if !is_all => return Ok(None),
                [] => return Ok(Some(at)),
                [b'\r', b'\n', ..] => return Ok(Some(at + 2)),
                [b'\r' | b'\n', ..] => return Ok(Some(at + 1)),
                [byte, ..] if byte == delimiter => at += 1,
                _ => bail!("a cell goes on after its closing quote"),
            }
        }
    }

    /// From an opening quote, gives the place after the closing one.
    fn unquote(&mut self, text: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let end = at + 1 + memchr::memchr(b'"', &text[at + 1..])?;
            self.bytes.extend_from_slice(&text[at + 1..end]);
            if text.get(end + 1) != Some(&b'"') {
                return Some(end + 1);
            }
            self.bytes.push(b'"');
            at = end + 1;
        }
    }
}
