//! Rows of any table as CSV, JSON lines or aligned text.

use std::io::{self, Write};

use jiff::fmt::temporal::DateTimePrinter;
use tickwell_tables::rows::Header;
use tickwell_tables::{Column, Kind, Schema, Value};

use super::Names;
use crate::market::timestamp;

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
    /// Most cells repeat the row above, so the last number or time and its text are kept.
    last: (u64, Vec<u8>),
}

enum Source {
    Venue,
    Symbol,
    Element(Column, usize),
    Array(Column),
}

impl<W: Write> RowWriter<W> {
    /// Writes the heading, if the format has one. `publish_time` means nothing unless the rows are `live`.
    pub fn new(out: W, schema: &Schema, format: Format, live: bool) -> io::Result<Self> {
        let mut writer = Self { out, format, cells: cells(schema, format, live), line: Vec::new() };
        let names = writer.cells.iter().map(|cell| match format {
            Format::Table => format!("{:>1$}", cell.name, cell.width),
            _ => cell.name.clone(),
        });
        let heading = names.collect::<Vec<_>>().join(if format == Format::Csv { "," } else { " " });
        if format != Format::Json {
            writeln!(writer.out, "{heading}")?;
        }
        Ok(writer)
    }

    pub fn write(&mut self, row: &[u64], names: &mut Names) -> io::Result<()> {
        let (name, line, format) = (names.get(Header::of(row).instrument), &mut self.line, self.format);
        line.clear();
        for (place, cell) in self.cells.iter_mut().enumerate() {
            match (format, place) {
                (Format::Json, _) => write!(line, "{}\"{}\":", if place == 0 { '{' } else { ',' }, cell.name)?,
                (_, 0) => {}
                (Format::Csv, _) => line.push(b','),
                (Format::Table, _) => line.push(b' '),
            }
            let value = match &cell.source {
                Source::Venue => name.map_or(Value::Null, |name| Value::Text(&name.venue)),
                Source::Symbol => name.map_or(Value::Null, |name| Value::Text(&name.symbol)),
                Source::Element(column, index) => column.value(row, *index),
                Source::Array(column) => {
                    json_array(column, row, line)?;
                    continue;
                }
            };
            match format {
                Format::Csv => csv(value, &mut cell.last, line)?,
                Format::Json if cell.name == "event_id" => json_quoted(value, line)?,
                Format::Json => json(value, line)?,
                Format::Table => write!(line, "{:>1$}", rounded(value), cell.width)?,
            }
        }
        line.extend_from_slice(if format == Format::Json { b"}\n" } else { b"\n" });
        self.out.write_all(line)
    }

    pub fn out(&mut self) -> &mut W {
        &mut self.out
    }
}

/// Names first, then times, the table's own columns, and the bookkeeping last.
fn cells(schema: &Schema, format: Format, live: bool) -> Vec<Cell> {
    let mut cells = Vec::new();
    let mut add = |name: String, kind, source| {
        let width = match kind {
            Kind::Time => 15,
            Kind::Bool => 1,
            _ => 12,
        };
        cells.push(Cell { width: width.max(name.len()), name, source, last: (0, Vec::new()) });
    };
    for (name, looked_up) in [("venue", Source::Venue), ("symbol", Source::Symbol)] {
        let source = schema.column(name).map_or(looked_up, |own| Source::Element(own.clone(), 0));
        add(name.to_owned(), Kind::U64, source);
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
        match column.len {
            None => add(column.name.clone(), column.kind, Source::Element(column.clone(), 0)),
            Some(_) if format == Format::Json => add(column.name.clone(), column.kind, Source::Array(column.clone())),
            Some(len) => {
                for index in 0..if format == Format::Table { len.min(ELEMENTS_SHOWN) } else { len } {
                    add(format!("{}_{index}", column.name), column.kind, Source::Element(column.clone(), index));
                }
            }
        }
    }
    cells
}

/// A number, flag or time, such that it reads back exactly.
fn exact(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::F64(number) => out.write_all(ryu::Buffer::new().format(number).trim_end_matches(".0").as_bytes()),
        Value::I64(number) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Value::U64(number) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Value::Bool(flag) => out.write_all(if flag { b"1" } else { b"0" }),
        Value::Time(time) => RFC_3339.print_timestamp(&timestamp(time), out).map_err(io::Error::other),
        Value::Null | Value::Text(_) => Ok(()),
    }
}

fn csv(value: Value, last: &mut (u64, Vec<u8>), out: &mut Vec<u8>) -> io::Result<()> {
    let bits = match value {
        Value::F64(number) => number.to_bits(),
        Value::Time(time) => time as u64,
        Value::Text(text) => {
            // A spreadsheet would run text that begins like a formula.
            let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
            return match text.contains([',', ';', '"', '\n', '\r', '\t']) {
                true => write!(out, "\"{guard}{}\"", text.replace('"', "\"\"")),
                false => [guard, text].iter().try_for_each(|part| out.write_all(part.as_bytes())),
            };
        }
        _ => return exact(value, out),
    };
    if last.0 != bits || last.1.is_empty() {
        last.0 = bits;
        last.1.clear();
        exact(value, &mut last.1)?;
    }
    out.write_all(&last.1)
}

fn json(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Text(text) => Ok(serde_json::to_writer(out, text)?),
        Value::Time(_) => json_quoted(value, out),
        _ => exact(value, out),
    }
}

/// For times, and for event ids: many JSON readers round numbers above 2⁵³.
fn json_quoted(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    out.push(b'"');
    exact(value, out)?;
    out.write_all(b"\"")
}

fn json_array(column: &Column, row: &[u64], out: &mut Vec<u8>) -> io::Result<()> {
    for index in 0..column.len.unwrap_or(1) {
        out.push(if index == 0 { b'[' } else { b',' });
        json(column.value(row, index), out)?;
    }
    out.write_all(b"]")
}

fn rounded(value: Value) -> String {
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
        Value::Time(time) => timestamp(time).strftime("%H:%M:%S%.6f").to_string(),
        Value::Text(text) => super::text::printable(text),
    }
}
