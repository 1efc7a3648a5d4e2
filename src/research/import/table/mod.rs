//! Files of rows and columns: CSV of every vendor, and Parquet.

mod binance;
mod header;
mod layout;
mod lines;
mod mapper;
mod parquet;
mod plain;
mod stencil;
mod tardis;
mod values;

use std::path::Path;

use anyhow::anyhow;
use percent_encoding::percent_decode_str;

use super::instruments::{Habits, Naming, Sizes, Vendor};
use super::output::Output;
use super::source::{self, Progress};
use super::{Decoder, Field, Reading, wrong_setting};
use crate::cells::check_symbol;
use crate::json::{CellScan, CellScanner};
use crate::market::InstrumentName;
use header::Header;
use layout::Layout;
use lines::Lines;
use mapper::Mapper;
use plain::PlainTrades;
use values::Values;

/// Of a file that names none.
const DEFAULT_VENUE: &str = "file";

#[derive(Clone, Debug)]
pub struct Table {
    /// Parquet has none.
    header: Option<Header>,
    layout: Layout,
    vendor: Vendor,
    is_told_by_start: bool,
}

impl Table {
    /// Fills in what `naming` lacks.
    pub fn recognise(path: &Path, is_parquet: bool, reading: &Reading, naming: &mut Naming) -> anyhow::Result<Self> {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let binance = binance::Name::of(&file_name).filter(|_| reading.columns.is_empty());
        let (header, names, first_row) = if is_parquet {
            (None, parquet::column_names(path)?, Vec::new())
        } else {
            let mut lines = Lines::new(source::text(path, &Progress::default())?);
            let found = header::find(lines.head()?, reading, binance.as_ref())?;
            (Some(found.header), found.names, found.first_row)
        };
        let mut layout = Layout::new(names, reading).map_err(|cause| anyhow!(cause))?;
        let mut is_told_by_start = false;
        naming.ids_count_up = layout.has_aggregate_ids();
        if let Some(name) = binance.filter(|name| name.fits(&layout)) {
            name.describe(path, &mut layout, naming)?;
            is_told_by_start = true;
        } else if layout.is_of_tardis() {
            tardis::check_name(&file_name)?;
            naming.vendor = Vendor::Tardis;
            let symbol = layout.column(Field::Symbol).and_then(|column| first_row.get(column));
            is_told_by_start = symbol.is_some_and(|symbol| tardis::is_named_for(&file_name, symbol));
        }
        if naming.venue.is_none() {
            naming.venue = Some(partition(path, "venue").unwrap_or(DEFAULT_VENUE.into()));
        }
        if naming.symbol.is_none() && !layout.has(Field::Symbol) {
            let symbol = partition(path, "symbol").unwrap_or_else(|| stem(&file_name).into());
            check_symbol(&symbol).map_err(|cause| wrong_setting(format!("{cause}; set `symbol` in an [[import]]")))?;
            naming.symbol = Some(symbol);
        }
        Ok(Self { header, layout, vendor: naming.vendor, is_told_by_start })
    }

    pub fn is_parquet(&self) -> bool {
        self.header.is_none()
    }

    pub fn is_of_no_vendor(&self) -> bool {
        self.vendor == Vendor::Anyone
    }

    pub fn decoder(&self, path: &Path, reading: &Reading, progress: &Progress) -> anyhow::Result<Box<dyn Decoder>> {
        let mut values = Values::new(self.layout.clone(), reading);
        let Some(header) = self.header else {
            return Ok(Box::new(parquet::Rows::open(path, values, &reading.time, progress, self.is_told_by_start)?));
        };
        let mut lines = Lines::new(source::text(path, progress)?);
        lines.start_table(header, &self.layout.names)?;
        lines.preview(|row| values.learn(row));
        let plain = PlainTrades::of(&values, reading, header.delimiter);
        Ok(Box::new(Rows { lines, mapper: Mapper::new(values), plain, is_told_by_start: self.is_told_by_start }))
    }
}

/// What a file's rows of one instrument mean, and our name for it.
pub fn habits(naming: &Naming, written: &InstrumentName) -> Habits {
    let name = written.clone();
    let plain = Habits { name, sizes: Sizes::Base, ids_count_up: naming.ids_count_up, snapshot_levels: None };
    match naming.vendor {
        Vendor::Anyone => plain,
        Vendor::Binance => binance::habits(plain),
        Vendor::Tardis => tardis::habits(plain),
    }
}

/// Without its extensions. A point may also be part of a symbol, as in `BRK.B.csv`.
fn stem(name: &str) -> &str {
    const EXTENSIONS: [&str; 10] = ["csv", "tsv", "txt", "dat", "parquet", "pq", "snappy", "gz", "zst", "zip"];
    match name.rsplit_once('.') {
        Some((rest, extension)) if EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str()) => stem(rest),
        _ => name,
    }
}

/// The value of a folder such as `symbol=BTCUSDT` on the path.
fn partition(path: &Path, key: &str) -> Option<String> {
    let value = path.parent()?.iter().rev().find_map(|part| part.to_str()?.strip_prefix(key)?.strip_prefix('='))?;
    Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
}

struct Rows {
    lines: Lines,
    mapper: Mapper,
    plain: Option<PlainTrades>,
    is_told_by_start: bool,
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
        let Self(Rows { lines, mapper, plain, .. }, out) = self;
        while !out.is_full() {
            let Some(row) = lines.next(scanner, &mut out.place)? else {
                return mapper.end_message(out).map(|()| false);
            };
            mapper.take(scanner, row, out)?;
            if let Some(plain) = plain {
                Continuing(plain, lines, out).run_fastest();
            }
        }
        Ok(true)
    }
}

/// A scan of its own, so that its loop has the registers to itself.
struct Continuing<'a>(&'a mut PlainTrades, &'a mut Lines, &'a mut Output);

impl CellScan for Continuing<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, scanner: impl CellScanner) {
        self.0.take(scanner, self.1, self.2);
    }
}
