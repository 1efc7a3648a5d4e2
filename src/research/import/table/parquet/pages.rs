//! The pages of a column without lists. Each is checked once it has been unpacked, as the library would panic at some
//! lengths that do not fit.

use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::thrift::{signed, unsigned};

pub struct Pages {
    pages: Box<dyn PageReader>,
    first: Option<Page>,
    /// Of the row group.
    rows: u64,
    has_levels: bool,
    has_texts: bool,
    /// Whether they are all texts out of the dictionary. A writer stops using that when it grows too large.
    pub are_words: bool,
}

impl Pages {
    pub fn new(pages: Box<dyn PageReader>, column: &ColumnDescriptor, rows: u64, is_by_dictionary: bool) -> Self {
        let (has_levels, has_texts) = (column.max_def_level() > 0, column.physical_type() == Type::BYTE_ARRAY);
        Self { pages, first: None, rows, has_levels, has_texts, are_words: has_texts && is_by_dictionary }
    }

    pub fn put_back(&mut self, page: Page) {
        self.first = Some(page);
    }

    /// `None` if it declares more than it can have.
    fn check(&self, page: &mut Page) -> Option<()> {
        let (bytes, count) = (&page.buffer()[..], u64::from(page.num_values()));
        let (levels, most) = match *page {
            Page::DictionaryPage { .. } => (0, bytes.len() as u64),
            Page::DataPage { .. } if !self.has_levels => (0, self.rows),
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                (4 + u64::from(u32::from_le_bytes(*bytes.first_chunk()?)), self.rows)
            }
            Page::DataPage { .. } => (count.div_ceil(8), self.rows),
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                (u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len), self.rows)
            }
        };
        let mut values = bytes.get(levels as usize..).filter(|_| count <= most)?;
        // Only the levels tell how many values there should be. So a page that may run out is given an end at which
        // the library fails properly.
        let mended = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => return skip_run(&mut values, count).map(drop),
            Encoding::DELTA_BYTE_ARRAY => {
                return (skip_run(&mut values, count)? == skip_run(&mut values, count)?).then_some(());
            }
            Encoding::DELTA_BINARY_PACKED if Run::begin(&mut values)?.length == 0 => bytes[..levels as usize].to_vec(),
            encoding if self.has_texts && (encoding == Encoding::PLAIN || page.is_dictionary_page()) => {
                while next_text(&mut values).is_some() {}
                [&bytes[..bytes.len() - values.len()], &u32::MAX.to_le_bytes()].concat()
            }
            _ => return Some(()),
        };
        let (Page::DataPage { buf, encoding, .. }
        | Page::DataPageV2 { buf, encoding, .. }
        | Page::DictionaryPage { buf, encoding, .. }) = page;
        (*buf, *encoding) = (mended.into(), Encoding::PLAIN);
        Some(())
    }
}

/// Takes a `PLAIN` text, if all of it is there.
pub fn next_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(text)
}

/// Of `DELTA_BINARY_PACKED`: so many values, in blocks of so many parts.
struct Run {
    length: u64,
    parts: u64,
    part_length: u64,
}

impl Run {
    fn begin(bytes: &mut &[u8]) -> Option<Self> {
        let (block, parts, length) = (unsigned(bytes).ok()?, unsigned(bytes).ok()?, unsigned(bytes).ok()?);
        let _first = signed(bytes).ok()?;
        (block <= u32::MAX.into()).then_some(Self { length, parts, part_length: block.checked_div(parts)? })
    }
}

/// Gives the length of a run, if that is at most `most` and all of it is there.
fn skip_run(bytes: &mut &[u8], most: u64) -> Option<u64> {
    let Run { length, parts, part_length } = Run::begin(bytes).filter(|run| run.length <= most)?;
    let mut left = length.saturating_sub(1);
    while left > 0 {
        let _least = signed(bytes).ok()?;
        for &width in bytes.split_off(..parts as usize)? {
            if left > 0 {
                bytes.split_off(..(part_length * u64::from(width) / 8) as usize)?;
                left = left.saturating_sub(part_length);
            }
        }
    }
    Some(length)
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        let mut page = self.pages.get_next_page()?;
        match page.as_mut().map(|page| self.check(page)) {
            Some(None) => Err(ParquetError::General("a page declares more than it holds".into())),
            _ => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}
