//! Cuts a stream of text into rows. Plain ones stay where they are, and any other is left to [`Unquoted`].

use std::io::{self, Read};

use anyhow::bail;

use super::header::Header;
use super::values::PREVIEWED_ROWS;
use crate::cells::{Cells, MAX_LINE_BYTES, Row, Unquoted, named_width};
use crate::json::{BLOCK_BYTES, CellScanner};
use crate::research::import::source::Bytes;

const BUFFER_BYTES: usize = 4 * MAX_LINE_BYTES;

pub struct Lines {
    source: Bytes,
    buffer: Box<[u8]>,
    /// What has been read into the buffer and not yet taken.
    at: usize,
    end: usize,
    is_exhausted: bool,
    delimiter: u8,
    /// The number of the line that was last taken.
    line: u64,
    /// Up to the last column that has a name.
    least_width: usize,
    /// Of a plain row: one more than there are columns.
    starts: Box<[u32]>,
    unquoted: Unquoted,
}

impl Lines {
    pub fn new(source: Bytes) -> Self {
        Self {
            source,
            buffer: vec![0; BUFFER_BYTES].into(),
            at: 0,
            end: 0,
            is_exhausted: false,
            delimiter: b',',
            line: 0,
            least_width: 0,
            starts: Box::default(),
            unquoted: Unquoted::default(),
        }
    }

    /// The start of the text.
    pub fn head(&mut self) -> io::Result<&[u8]> {
        self.refill()?;
        Ok(&self.buffer[..self.end])
    }

    /// Passes over the header and what is above it.
    pub fn start_table(&mut self, header: Header, names: &[String]) -> io::Result<()> {
        self.refill()?;
        (self.at, self.line, self.delimiter) = (header.bytes.min(self.end), header.lines, header.delimiter);
        self.least_width = named_width(names);
        self.starts = vec![0; names.len() + 1].into();
        Ok(())
    }

    /// Shows the first rows without taking them.
    pub fn preview(&mut self, mut look: impl FnMut(Row)) {
        let mut at = self.at;
        for _ in 0..PREVIEWED_ROWS {
            let rest = &self.buffer[at..self.end];
            let Ok(Some(length @ 1..)) = self.unquoted.read(rest, self.delimiter, self.is_exhausted) else { return };
            at += length;
            self.unquoted.widen(self.starts.len() - 1);
            look(self.unquoted.row());
        }
    }

    /// What has been read and not yet taken.
    #[inline(always)]
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.at..self.end]
    }

    /// Takes so much of the rest, which is so many lines.
    #[inline(always)]
    pub fn pass(&mut self, bytes: usize, lines: usize) {
        (self.at, self.line) = (self.at + bytes, self.line + lines as u64);
    }

    /// The next row, which has a cell for each column. Its `line` is set even if it is faulty.
    #[inline(always)]
    pub fn next(&mut self, scanner: impl CellScanner, line: &mut u64) -> anyhow::Result<Option<Row<'_>>> {
        if let Some(next) = split_plain(scanner, &self.buffer[..self.end], self.at, self.delimiter, &mut self.starts) {
            self.pass(next - self.at, 1);
            *line = self.line;
            return Ok(Some(Row { bytes: &self.buffer, starts: &self.starts }));
        }
        Ok(self.unquote_next(line)?.then(|| self.unquoted.row()))
    }

    #[inline(never)]
    fn unquote_next(&mut self, line: &mut u64) -> anyhow::Result<bool> {
        loop {
            *line = self.line + 1;
            let rest = &self.buffer[self.at..self.end];
            let length = match self.unquoted.read(rest, self.delimiter, self.is_exhausted)? {
                Some(0) => return Ok(false),
                Some(length) => length,
                None => {
                    self.refill()?;
                    continue;
                }
            };
            let breaks = memchr::memchr_iter(b'\n', &rest[..length - 1]).count();
            self.pass(length, 1 + breaks);
            let (row, width) = (self.unquoted.row(), self.starts.len() - 1);
            if row.is_blank() {
                continue;
            }
            if !row.fits(self.least_width, width) {
                let is_last = self.is_exhausted && self.at == self.end && row.width() < width;
                let hint = if is_last { "; the file may be cut off" } else { "" };
                bail!("the table has {width} columns, and this row has {}{hint}", row.width());
            }
            self.unquoted.widen(width);
            return Ok(true);
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.at..self.end, 0);
        (self.at, self.end) = (0, self.end - self.at);
        while self.end < self.buffer.len() && !self.is_exhausted {
            let count = self.source.read(&mut self.buffer[self.end..])?;
            (self.end, self.is_exhausted) = (self.end + count, count == 0);
        }
        Ok(())
    }
}

/// Fills in `starts` for the row at `start`, and gives the start of the next. `None` unless the row has just so many
/// cells and no quote, and ends well before `bytes` do.
#[inline(always)]
fn split_plain(scanner: impl CellScanner, bytes: &[u8], start: usize, by: u8, starts: &mut [u32]) -> Option<usize> {
    let (first, mut unfilled) = starts.split_first_mut()?;
    *first = start as u32;
    let mut at = start;
    while at < start + MAX_LINE_BYTES {
        let (delimiters, stops) = scanner.delimiters_and_stops(bytes.get(at..)?.first_chunk()?, by);
        let delimiters = delimiters & stops.wrapping_sub(1) & !stops;
        let (filled, rest) = unfilled.split_at_mut_checked(delimiters.count_ones() as usize)?;
        let mut left = delimiters;
        for cell in filled {
            *cell = at as u32 + left.trailing_zeros() + 1;
            left &= left.wrapping_sub(1);
        }
        if stops != 0 {
            let (end, [last]) = (at + stops.trailing_zeros() as usize, rest) else { return None };
            *last = end as u32 + 1;
            return match bytes[end..] {
                [b'\n', ..] => Some(end + 1),
                [b'\r', b'\n', ..] => Some(end + 2),
                _ => None,
            };
        }
        (unfilled, at) = (rest, at + BLOCK_BYTES);
    }
    None
}
