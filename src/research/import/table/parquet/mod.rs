//! Parquet, by the rules for CSV: each value means what its text would. Columns that nothing uses stay unread.

mod column;
mod dictionary;
mod guard;
mod pages;
mod spelling;
mod text;
mod thrift;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::mapper::Mapper;
use super::values::{PREVIEWED_ROWS, Values};
use crate::cells::{DecimalMark, MAX_LINE_BYTES, TimeStyle, shown};
use crate::json::{CellScan, CellScanner};
use crate::research::import::Decoder;
use crate::research::import::output::Output;
use crate::research::import::source::Progress;
use column::{Batch, Column, Place};
use guard::Guard;

const BATCH_ROWS: usize = 1024;
const BATCH_CELLS: usize = 1 << 18;

fn open(path: &Path) -> anyhow::Result<(SerializedFileReader<File>, Guard)> {
    let (file, unreadable) = (File::open(path)?, "the Parquet file is cut off, damaged or packed");
    let guard = Guard::open(file.try_clone()?).context(unreadable)?;
    Ok((SerializedFileReader::new(file).context(unreadable)?, guard))
}

pub fn column_names(path: &Path) -> anyhow::Result<Vec<String>> {
    let (file, _) = open(path)?;
    Ok(file.metadata().file_metadata().schema_descr().columns().iter().map(|column| column.path().string()).collect())
}

struct Batches {
    file: SerializedFileReader<File>,
    guard: Guard,
    /// Those that are used, each with its place.
    columns: Vec<(usize, Column)>,
    next_group: usize,
    /// In the row group at hand.
    rows_left: usize,
    /// One for every column, how many rows each has, and how many the file has before those.
    batches: Vec<Batch>,
    rows: usize,
    before: u64,
}

impl Batches {
    fn open(path: &Path, values: &Values, style: &TimeStyle) -> anyhow::Result<Self> {
        let (file, guard) = open(path)?;
        let (descriptors, mut columns) = (file.metadata().file_metadata().schema_descr().columns(), Vec::new());
        for (place, descriptor) in descriptors.iter().enumerate().filter(|it| values.layout.uses(it.0)) {
            columns.push((place, Column::new(descriptor.clone(), style)?));
        }
        ensure!(descriptors.len() == values.layout.names.len(), "the file has changed");
        let batches = descriptors.iter().map(|_| Batch::Unread).collect();
        let mut batches = Self { file, guard, columns, next_group: 0, rows_left: 0, batches, rows: 0, before: 0 };
        batches.advance().map(|()| batches)
    }

    /// Leaves no rows at the end of the file.
    #[inline(never)]
    fn advance(&mut self) -> anyhow::Result<()> {
        while self.rows_left == 0 && self.next_group < self.file.num_row_groups() {
            let group = self.file.get_row_group(self.next_group)?;
            for (place, column) in &mut self.columns {
                column.begin_group(self.guard.pages(&*group, *place)?)?;
            }
            (self.rows_left, self.next_group) = (group.metadata().num_rows().try_into()?, self.next_group + 1);
        }
        let (count, mut bytes) = (self.rows_left.min(BATCH_ROWS).min(BATCH_CELLS.div_ceil(self.columns.len())), 0);
        (self.before, self.rows, self.rows_left) = (self.before + self.rows as u64, count, self.rows_left - count);
        let (first, last) = (self.before + 1, self.before + count as u64);
        for (place, column) in self.columns.iter_mut().filter(|_| count > 0) {
            self.batches[*place] = column
                .read(count)
                .with_context(|| format!("{} in rows {first} to {last}", shown(column.descriptor.name().as_bytes())))?;
            bytes += self.batches[*place].text_bytes();
            ensure!(
                bytes <= count * MAX_LINE_BYTES,
                "rows {first} to {last} are longer than {} KiB",
                MAX_LINE_BYTES >> 10
            );
        }
        Ok(())
    }

    fn is_last(&self) -> bool {
        self.rows_left == 0 && self.next_group == self.file.num_row_groups()
    }

    #[inline(always)]
    fn place(&self, row: usize) -> Place<'_> {
        Place { batches: &self.batches, row }
    }
}

pub struct Rows {
    batches: Batches,
    /// The next row of the batch.
    next: usize,
    mapper: Mapper,
    progress: Progress,
    is_told_by_start: bool,
}

impl Rows {
    pub fn open(
        path: &Path,
        mut values: Values,
        style: &TimeStyle,
        progress: &Progress,
        is_told_by_start: bool,
    ) -> anyhow::Result<Self> {
        values.decimal_mark = DecimalMark::Point;
        let mut batches = Batches::open(path, &values, style)?;
        progress.expect(batches.file.metadata().file_metadata().num_rows() as u64);
        loop {
            let unseen = PREVIEWED_ROWS - batches.before as usize;
            (0..batches.rows.min(unseen)).for_each(|row| values.learn(batches.place(row)));
            if batches.rows >= unseen || batches.is_last() {
                break;
            }
            batches.advance()?;
        }
        if batches.before > 0 {
            batches = Batches::open(path, &values, style)?;
        }
        let (mapper, progress) = (Mapper::new(values), progress.clone());
        Ok(Self { batches, next: 0, mapper, progress, is_told_by_start })
    }
}

impl Decoder for Rows {
    fn decode(&mut self, out: &mut Output) -> anyhow::Result<bool> {
        Decoding(self, out).run_fastest()
    }

    fn is_told_by_start(&self) -> bool {
        self.is_told_by_start
    }
}

struct Decoding<'a>(&'a mut Rows, &'a mut Output);

impl CellScan for Decoding<'_> {
    type Output = anyhow::Result<bool>;

    #[inline(always)]
    fn run(self, scanner: impl CellScanner) -> anyhow::Result<bool> {
        let Self(Rows { batches, next, mapper, progress, .. }, out) = self;
        while !out.is_full() {
            out.place = batches.before + *next as u64 + 1;
            if *next == batches.rows {
                progress.add(batches.rows);
                *next = 0;
                batches.advance()?;
                if batches.rows == 0 {
                    return mapper.end_message(out).map(|()| false);
                }
            }
            mapper.take(scanner, batches.place(*next), out)?;
            *next += 1;
        }
        Ok(true)
    }
}
