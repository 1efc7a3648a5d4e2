//! Checks the sizes that a Parquet file declares, before the library goes by them. It would overflow its stack on a deep
//! schema, reserve whatever a page asks for, and panic at some lengths that do not fit.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, bail, ensure};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::RowGroupReader;

use super::thrift::{MAX_NESTING, STRUCT, signed, unsigned, walk};
use crate::research::import::source::check_unpacked;

const MAX_FOOTER_BYTES: u32 = 256 << 20;
const MAX_FIELDS: usize = 65_536;

/// The numbers of `PLAIN_DICTIONARY` and `RLE_DICTIONARY`.
const BY_DICTIONARY: [i64; 2] = [2, 8];

/// A file that is being read, and how much it has been unpacked to.
pub struct Guard {
    file: File,
    unpacked: u64,
}

impl Guard {
    pub fn open(mut file: File) -> anyhow::Result<Self> {
        let mut tail = [0; 8];
        file.seek(SeekFrom::End(-8))?;
        file.read_exact(&mut tail)?;
        let [length @ .., b'P', b'A', b'R', b'1'] = tail else { bail!("it has no footer") };
        let length = u32::from_le_bytes(length);
        ensure!(length <= MAX_FOOTER_BYTES, "the footer is over {} MiB", MAX_FOOTER_BYTES >> 20);
        file.seek(SeekFrom::End(-8 - i64::from(length)))?;
        // The schema is a list of fields, depth first. For each group that is open: how many children are yet to come.
        let (mut open, mut children, mut fields) = (Vec::new(), 0, 0);
        walk(&mut BufReader::new((&file).take(length.into())), STRUCT, &mut Vec::new(), &mut |path, number| {
            match (path, number) {
                ([2, 5], Some(number)) => children = number,
                ([2], None) => {
                    open.last_mut().into_iter().for_each(|left: &mut i64| *left -= 1);
                    open.push(std::mem::take(&mut children));
                    while open.pop_if(|left| *left <= 0).is_some() {}
                    fields += 1;
                    ensure!(open.len() <= MAX_NESTING, "the schema is nested more than {MAX_NESTING} deep");
                    ensure!(fields <= 1 + MAX_FIELDS, "the schema has more than {MAX_FIELDS} fields");
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self { file, unpacked: 0 })
    }

    pub fn pages(&mut self, group: &dyn RowGroupReader, place: usize) -> anyhow::Result<Pages> {
        let (chunk, file_bytes) = (group.metadata().column(place), self.file.metadata()?.len());
        let size = |number: i64| u64::try_from(number).context("a size or an offset is negative");
        let (start, rows) =
            (chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()), group.metadata().num_rows());
        let (mut bytes, mut next, rows) = (BufReader::new(&self.file), size(start)?, size(rows)?);
        let end = next + size(chunk.compressed_size())?;
        // Each row counts as a byte, as a few bytes can stand for any number of them.
        self.unpacked = self.unpacked.saturating_add(rows);
        let (mut has_dictionary, mut has_other_values) = (false, false);
        while next < end {
            bytes.seek(SeekFrom::Start(next))?;
            let (mut packed, mut unpacked) = (0, 0);
            let mut note = |path: &[i64], number| {
                match (path, number) {
                    ([2], Some(number)) => unpacked = size(number)?,
                    ([3], Some(number)) => packed = size(number)?,
                    ([7, 1], Some(_)) => has_dictionary = true,
                    ([5, 2] | [8, 4], Some(encoding)) => has_other_values |= !BY_DICTIONARY.contains(&encoding),
                    _ => {}
                }
                Ok(())
            };
            walk(&mut bytes, STRUCT, &mut Vec::new(), &mut note).context("a page's header is damaged")?;
            (next, self.unpacked) = (bytes.stream_position()? + packed, self.unpacked.saturating_add(unpacked));
        }
        check_unpacked(file_bytes, self.unpacked)?;
        let has_levels = chunk.column_descr().max_def_level() > 0;
        let (pages, use_only_dictionary) = (group.get_column_page_reader(place)?, has_dictionary && !has_other_values);
        Ok(Pages { pages, first: None, rows, has_levels, use_only_dictionary })
    }
}

/// The pages of a column without lists, of which each is checked once it has been unpacked.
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
    pub fn put_back(&mut self, page: Page) {
        self.first = Some(page);
    }

    /// `None` if it declares more than it can have.
    fn check(&self, page: &Page) -> Option<()> {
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
        let runs = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => 0,
        };
        // Whatever else is wrong with a run, the library says.
        let mut lengths = std::iter::from_fn(|| skip_deltas(&mut values, count).ok()).take(runs);
        lengths.all(|length| length <= count).then_some(())
    }
}

/// Gives the length of a run of `DELTA_BINARY_PACKED`, and passes over it if that is at most `most`.
fn skip_deltas(bytes: &mut &[u8], most: u64) -> io::Result<u64> {
    let (block, parts, length, _first) = (unsigned(bytes)?, unsigned(bytes)?, unsigned(bytes)?, signed(bytes)?);
    let (part, mut left) = (block.checked_div(parts).unwrap_or(0), length.saturating_sub(1));
    while left > 0 && length <= most && signed(bytes).is_ok() {
        for &width in bytes.split_off(..parts as usize).unwrap_or_default() {
            if left > 0 {
                _ = bytes.split_off(..(part / 8).saturating_mul(width.into()) as usize);
                left = left.saturating_sub(part);
            }
        }
    }
    Ok(length)
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.first.take().map_or_else(|| self.pages.get_next_page(), |page| Ok(Some(page)))? {
            Some(page) if self.check(&page).is_none() => {
                Err(ParquetError::General("a page declares more than it holds".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}
