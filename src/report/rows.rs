//! Rows of any table as CSV, JSON lines or aligned text.

use std::io::{self, Write};

use jiff::fmt::temporal::DateTimePrinter;
use tickwell_tables::rows::Header;
use tickwell_tables::{Column, Kind, Schema, Value};

use super::Names;
use crate::market::{DAY, timestamp};

const RFC_3339: DateTimePrinter = DateTimePrinter::new().precision(Some(9));

/// Of each array, in aligned text.
const ELEMENTS_SHOWN: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Aligned and rounded, with the main columns only
    Table,
    Csv,
    /// One object a line
    Json,
}

pub struct RowWriter<W> {
    out: W,
    format: Format,
    cells: Vec<Cell>,
    line: Vec<u8>,
}

struct Cell {
    name: String,
    source: Source,
    /// In aligned text.
    width: usize,
    /// What stands round the value: a separator, and in JSON the key, brackets and quotes.
    before: String,
    after: &'static str,
    /// Most cells repeat the row above, so the last value's bits and all of its text are kept.
    last: (Option<u64>, Vec<u8>),
}

enum Source {
    Venue,
    Symbol,
    Element(Column, usize),
}

impl<W: Write> RowWriter<W> {
    /// Writes the heading, if the format has one. `publish_time` means nothing unless the rows are `live`.
    pub fn new(out: W, schema: &Schema, format: Format, live: bool) -> io::Result<Self> {
        let mut writer = Self { out, format, cells: cells(schema, format, live), line: Vec::new() };
        if format != Format::Json {
            let name = |cell: &Cell| format!("{}{:>2$}", cell.before, cell.name, cell.width);
            writeln!(writer.out, "{}", writer.cells.iter().map(name).collect::<String>())?;
        }
        Ok(writer)
    }

    pub fn write(&mut self, row: &[u64], names: &mut Names) -> io::Result<()> {
        let Header { instrument: id, event_time, .. } = *Header::of(row);
        let (name, line, format) = (names.get(id), &mut self.line, self.format);
        line.clear();
        for cell in &mut self.cells {
            let value = match &cell.source {
                Source::Venue => name.map_or(Value::Null, |name| Value::Text(&name.venue)),
                Source::Symbol => name.map_or(Value::Null, |name| Value::Text(&name.symbol)),
                Source::Element(column, index) => column.value(row, *index),
            };
            // A cell's values are all of one kind, so their bits tell them apart.
            let bits = match (value, &cell.source) {
                (Value::F64(number), _) => Some(number.to_bits()),
                (Value::I64(number) | Value::Time(number), _) => Some(number as u64),
                (Value::U64(number), _) => Some(number),
                (Value::Bool(flag), _) => Some(flag.into()),
                (Value::Null, Source::Element(Column { kind: Kind::F64, .. }, _)) => Some(f64::NAN.to_bits()),
                (Value::Text(_), Source::Venue | Source::Symbol) => Some(id),
                (Value::Null | Value::Text(_), _) => None,
            };
            if bits.is_none() || bits != cell.last.0 {
                cell.spell(value, event_time, format)?;
                cell.last.0 = bits;
            }
            line.extend_from_slice(&cell.last.1);
        }
        line.extend_from_slice(if format == Format::Json { b"}\n" } else { b"\n" });
        self.out.write_all(line)
    }

    pub fn out(&mut self) -> &mut W {
        &mut self.out
    }
}

impl Cell {
    fn new(name: &str, source: Source, is_first: bool, format: Format) -> Self {
        let (kind, len, index) = match &source {
            Source::Element(column, index) => (Some(column.kind), column.len, *index),
            _ => (None, None, 0),
        };
        let (before, after) = match format {
            Format::Json => {
                let key = format!("{}\"{name}\":", if is_first { '{' } else { ',' });
                match len {
                    // Many JSON readers round numbers above 2⁵³.
                    None if name == "event_id" => (key + "\"", "\""),
                    None => (key, ""),
                    Some(len) => {
                        (if index == 0 { key + "[" } else { ",".into() }, if index + 1 == len { "]" } else { "" })
                    }
                }
            }
            _ if is_first => (String::new(), ""),
            Format::Csv => (",".into(), ""),
            Format::Table => (" ".into(), ""),
        };
        let name = if len.is_some() { format!("{name}_{index}") } else { name.to_owned() };
        let width = match (format, kind) {
            (Format::Csv | Format::Json, _) => 0,
            (_, Some(Kind::Time)) => name.len().max(16),
            (_, Some(Kind::Bool)) => name.len(),
            _ => name.len().max(12),
        };
        Self { name, source, width, before, after, last: Default::default() }
    }

    fn spell(&mut self, value: Value, event_time: i64, format: Format) -> io::Result<()> {
        let out = &mut self.last.1;
        out.clear();
        out.extend(self.before.bytes());
        match format {
            Format::Csv => csv(value, out)?,
            Format::Json => json(value, out)?,
            Format::Table => write!(out, "{:>1$}", rounded(value, event_time), self.width)?,
        }
        out.extend(self.after.bytes());
        Ok(())
    }
}

/// Names first, then times, the table's own columns, and the bookkeeping last.
fn cells(schema: &Schema, format: Format, live: bool) -> Vec<Cell> {
    let mut cells = Vec::new();
    let mut add = |name: &str, source| cells.push(Cell::new(name, source, cells.is_empty(), format));
    for (name, looked_up) in [("venue", Source::Venue), ("symbol", Source::Symbol)] {
        add(name, schema.column(name).map_or(looked_up, |own| Source::Element(own.clone(), 0)));
    }
    let is_bookkeeping = |column: &Column| {
        matches!(column.kind, Kind::Flag { .. }) || ["instrument", "event_id", "publish_time"].contains(&&*column.name)
    };
    let mut columns: Vec<_> =
        schema.columns.iter().filter(|column| !["venue", "symbol"].contains(&&*column.name)).collect();
    columns.retain(|column| live || column.name != "publish_time");
    columns.retain(|column| format != Format::Table || !(is_bookkeeping(column) || column.name == "recv_time"));
    columns.sort_by_key(|column| is_bookkeeping(column));
    for column in columns {
        let shown = if format == Format::Table { ELEMENTS_SHOWN } else { usize::MAX };
        for index in 0..column.len.unwrap_or(1).min(shown) {
            add(&column.name, Source::Element(column.clone(), index));
        }
    }
    cells
}

/// A number, flag or time, such that it reads back exactly.
fn exact(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::F64(number) => {
            let mut buffer = ryu::Buffer::new();
            let text = buffer.format(number);
            out.write_all(text.strip_suffix(".0").unwrap_or(text).as_bytes())
        }
        Value::I64(number) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Value::U64(number) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Value::Bool(flag) => out.write_all(if flag { b"1" } else { b"0" }),
        Value::Time(time) => RFC_3339.print_timestamp(&timestamp(time), out).map_err(io::Error::other),
        Value::Null | Value::Text(_) => Ok(()),
    }
}

fn csv(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    let Value::Text(text) = value else { return exact(value, out) };
    // A spreadsheet would run text that begins like a formula.
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    match text.contains([',', ';', '"', '\n', '\r', '\t']) {
        true => write!(out, "\"{guard}{}\"", text.replace('"', "\"\"")),
        false => [guard, text].iter().try_for_each(|part| out.write_all(part.as_bytes())),
    }
}

fn json(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Text(text) => Ok(serde_json::to_writer(out, text)?),
        Value::Time(_) => {
            out.push(b'"');
            exact(value, out)?;
            out.write_all(b"\"")
        }
        _ => exact(value, out),
    }
}

/// A time has its date only if it is far from the row's own.
fn rounded(value: Value, event_time: i64) -> String {
    match value {
        Value::Null => "-".into(),
        Value::F64(number) => {
            let exact = number.to_string();
            let whole_digits = exact.find('.').unwrap_or(exact.len());
            match number.abs() {
                _ if exact.len() <= 12 => exact,
                1e-4..1e12 => format!("{number:.0$}", 11_usize.saturating_sub(whole_digits)),
                _ => format!("{number:.5e}"),
            }
        }
        Value::I64(number) => number.to_string(),
        Value::U64(number) => number.to_string(),
        Value::Bool(flag) => u8::from(flag).to_string(),
        Value::Time(time) if time.abs_diff(event_time) >= DAY as u64 => timestamp(time).strftime("%F %R").to_string(),
        Value::Time(time) => timestamp(time).strftime("%H:%M:%S%.6f").to_string(),
        Value::Text(text) => super::text::printable(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligned_text_dates_a_time_that_is_days_from_its_row() {
        let shown = [DAY / 2, 3 * DAY + DAY / 3].map(|time| rounded(Value::Time(time), 1));
        assert_eq!(shown, ["12:00:00.000000", "1970-01-04 08:00"]);
    }
}
