//! The pages of a column without lists. Each is checked once it has been unpacked, as the library would panic at some
//! lengths that do not fit.

use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};

use super::thrift::{signed, unsigned};

pub struct Pages {
    pages: Box<dyn PageReader>,
    first: Option<Page>,
    /// Of the row group.
    rows: u64,
    has_levels: bool,
    /// A writer stops using the dictionary when that grows too large.
    pub use_only_dictionary: bool,
}

impl Pages {
    pub fn new(pages: Box<dyn PageReader>, rows: u64, has_levels: bool, use_only_dictionary: bool) -> Self {
        Self { pages, first: None, rows, has_levels, use_only_dictionary }
    }

    pub fn put_back(&mut self, page: Page) {
        self.first = Some(page);
    }

    /// `None` if it declares more than it can have.
    fn check(&self, page: &mut Page) -> Option<()> {
        let (bytes, count) = (&page.buffer()[..], u64::from(page.num_values()));
        let levels = match *page {
            Page::DictionaryPage { .. } => return (count <= bytes.len() as u64).then_some(()),
            Page::DataPage { .. } if !self.has_levels => 0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                4 + u64::from(u32::from_le_bytes(*bytes.first_chunk()?))
            }
            Page::DataPage { .. } => count.div_ceil(8),
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len)
            }
        };
        let mut values = bytes.get(levels as usize..).filter(|_| count <= self.rows)?;
        match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => skip_run(&mut values, count).map(drop),
            Encoding::DELTA_BYTE_ARRAY => {
                (skip_run(&mut values, count)? == skip_run(&mut values, count)?).then_some(())
            }
            Encoding::DELTA_BINARY_PACKED => {
                // The library cannot refuse to read from an empty run, as it can from an empty plain page.
                if Run::begin(&mut values)?.length == 0
                    && let Page::DataPage { buf, encoding, .. } | Page::DataPageV2 { buf, encoding, .. } = page
                {
                    (*buf, *encoding) = (buf.slice(..levels as usize), Encoding::PLAIN);
                }
                Some(())
            }
            _ => Some(()),
        }
    }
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
        let mut page = self.first.take().map_or_else(|| self.pages.get_next_page(), |page| Ok(Some(page)))?;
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
