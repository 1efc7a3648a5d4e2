//! Where a row is filed, and what the folders and files are called.

use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::{fs, io};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode_byte, utf8_percent_encode};
use tickwell_tables::rows::Header;
use tickwell_tables::{Schema, Value};

use super::Moment;
use crate::market::InstrumentName;
use crate::pipeline::Plan;
use crate::research::Day;
use crate::state::TableId;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Hive's null: the symbol of rows about a whole feed.
const NO_SYMBOL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Which date a table's rows are filed under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dating {
    /// That of `event_time`.
    Event,
    /// `event_time` is the end of an interval, so a row stamped at midnight is of the day before.
    IntervalEnd,
}

/// One file of a partition.
pub struct Part {
    pub path: PathBuf,
    pub recv_times: RangeInclusive<i64>,
}

impl Part {
    pub fn span(&self) -> Range<Moment> {
        (*self.recv_times.start(), 0)..(self.recv_times.end() + 1, 0)
    }

    pub fn touches(&self, span: &Range<Moment>) -> bool {
        let own = self.span();
        span.start.max(own.start) < span.end.min(own.end)
    }
}

impl Dating {
    pub fn of(plan: &Plan, table: TableId) -> Self {
        if plan.is_stamped_at_interval_end(table) { Self::IntervalEnd } else { Self::Event }
    }

    #[inline]
    pub fn day(self, row: &[u64]) -> Day {
        Day::of((Header::of(row).event_time - i64::from(self == Self::IntervalEnd)).max(0))
    }
}

/// What a row that is about a whole feed is filed under: its venue, and no symbol.
pub fn instrument_of_row(schema: &Schema, row: &[u64]) -> InstrumentName {
    let venue = schema.column("venue").map(|column| column.value(row, 0));
    InstrumentName {
        venue: if let Some(Value::Text(venue)) = venue { venue } else { "" }.to_owned(),
        symbol: String::new(),
    }
}

/// Any text as one part of a path.
pub fn escape(text: &str) -> String {
    match text {
        "" => NO_SYMBOL.to_owned(),
        // DuckDB would read it as null.
        _ if text.eq_ignore_ascii_case("null") => text.bytes().map(percent_encode_byte).collect(),
        _ => utf8_percent_encode(text, ESCAPED).to_string(),
    }
}

pub fn series(table: &str, name: &InstrumentName) -> PathBuf {
    format!("{table}/venue={}/symbol={}", escape(&name.venue), escape(&name.symbol)).into()
}

pub fn partition(table: &str, name: &InstrumentName, day: Day) -> PathBuf {
    series(table, name).join(format!("date={day}"))
}

/// Names sort as the rows do.
pub fn part_name(recv_times: &RangeInclusive<i64>, first_event_id: u64) -> String {
    format!("{:019}-{:019}-{first_event_id}.parquet", recv_times.start(), recv_times.end())
}

/// In order. A folder that is not there has none.
pub fn entries(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(dir) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    // They differ only in their last parts, and comparing them part by part is slow.
    paths.sort_unstable_by(|one: &PathBuf, other| one.as_os_str().cmp(other.as_os_str()));
    Ok(paths)
}

/// The folders `key=value`, each with its value.
fn values(dir: &Path, key: &str) -> io::Result<Vec<(String, PathBuf)>> {
    let value = |path: PathBuf| {
        let escaped = path.file_name()?.to_str()?.strip_prefix(key)?.strip_prefix('=')?;
        let text = percent_decode_str(if escaped == NO_SYMBOL { "" } else { escaped }).decode_utf8().ok()?.into_owned();
        Some((text, path))
    };
    Ok(entries(dir)?.into_iter().filter_map(value).collect())
}

pub fn instruments(table_dir: &Path) -> io::Result<Vec<InstrumentName>> {
    let mut names = Vec::new();
    for (venue, dir) in values(table_dir, "venue")? {
        names.extend(
            values(&dir, "symbol")?.into_iter().map(|(symbol, _)| InstrumentName { venue: venue.clone(), symbol }),
        );
    }
    Ok(names)
}

pub fn days(series_dir: &Path) -> io::Result<Vec<Day>> {
    Ok(values(series_dir, "date")?.into_iter().filter_map(|(date, _)| date.parse().ok()).collect())
}

/// Files with other names are not ours, and are left alone.
pub fn parts(partition_dir: &Path) -> io::Result<Vec<Part>> {
    let part = |path: PathBuf| {
        let fields: Vec<_> = path.file_name()?.to_str()?.strip_suffix(".parquet")?.split('-').collect();
        let [first, last, _] = fields[..] else { return None };
        Some(Part { recv_times: first.parse().ok()?..=last.parse().ok()?, path })
    };
    Ok(entries(partition_dir)?.into_iter().filter_map(part).collect())
}
