//! Checks the sizes that a Parquet file declares, before the library goes by them. It would overflow its stack on a deep
//! schema, and reserve whatever a page asks for.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, bail, ensure};
use parquet::file::reader::RowGroupReader;

use super::pages::Pages;
use super::thrift::{MAX_NESTING, STRUCT, walk};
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
        Ok(Pages::new(
            group.get_column_page_reader(place)?,
            chunk.column_descr(),
            rows,
            has_dictionary && !has_other_values,
        ))
    }
}
