//! The rows of a reply in JSON. Numbers keep their digits.

use serde::de::IgnoredAny;

use super::Fault;
use super::mapping::{Cell, Field, Visit};
use crate::json::{Backend, INVALID, Json, Layout, Malformed, Parsed, Parser, Shape};

/// As the first step of a field: the whole reply, the key under which the row stands, and the row itself.
const ROOT: &str = "$";
const KEY: &str = "$key";
const VALUE: &str = "$value";

/// As any step: the symbol that was asked for.
const SYMBOL: &str = "{symbol}";

pub fn read(text: &[u8], rows: &Field, fields: &[Option<&Field>], symbol: &str, visit: Visit) -> Result<(), Fault> {
    let text = str::from_utf8(text).map_err(|_| Fault::refused("the reply is not UTF-8"))?;
    let (mut parser, mut reader) = (Parser::default(), Reader { rows, fields, symbol, visit, fault: None });
    // The cursor would hand over to it midway, after some rows had been visited.
    parser.backend = Backend::Tape;
    let parsed = parser.parse(text, &mut reader);
    let start = &text[..text.floor_char_boundary(1000)];
    parsed.map_err(|why| reader.fault.unwrap_or_else(|| Fault::refused(explain(why, text)).quoting(start)))
}

/// The tape is made of an altered copy, so its own error would name the wrong place.
fn explain(why: Malformed, text: &str) -> String {
    match (why == INVALID).then(|| serde_json::from_str::<IgnoredAny>(text)) {
        Some(Err(cause)) => format!("not valid JSON: {cause}"),
        _ => why.0.into(),
    }
}

struct Reader<'a> {
    rows: &'a Field,
    fields: &'a [Option<&'a Field>],
    symbol: &'a str,
    visit: Visit<'a>,
    /// Why a row was refused.
    fault: Option<Fault>,
}

impl Layout for Reader<'_> {
    const NUMBERS_AS_TEXT: bool = true;

    fn read<'a>(&mut self, root: &mut impl Json<'a>) -> Parsed<()> {
        let mut rows = self.descend(*root, &self.rows.path)?.ok_or(Malformed("the reply has nothing at `rows`"))?;
        let starts_with = |field: &Field, step| field.path.first().is_some_and(|first| first == step);
        let mut cells = Vec::new();
        for field in self.fields {
            let outside = field.filter(|field| starts_with(field, ROOT));
            cells.push(outside.map_or(Ok(Cell::Absent), |field| self.cell(*root, &field.path[1..]))?);
        }
        let is_keyed = self.fields.iter().flatten().any(|field| starts_with(field, KEY));
        let mut number = 0;
        let mut take = |row, key: &'a [u8]| {
            for (cell, field) in cells.iter_mut().zip(self.fields) {
                match field {
                    Some(field) if starts_with(field, KEY) => *cell = Cell::Value(key.into()),
                    Some(field) if starts_with(field, VALUE) => *cell = self.cell(row, &field.path[1..])?,
                    Some(field) if !starts_with(field, ROOT) => *cell = self.cell(row, &field.path)?,
                    _ => {}
                }
            }
            number += 1;
            self.fault = (self.visit)(&cells).err().map(|fault| fault.at(format_args!("row {number}")));
            self.fault.as_ref().map_or(Ok(()), |_| Err(Malformed("a row was refused")))
        };
        match rows.shape() {
            Shape::Object if is_keyed => {
                let mut members = rows.members()?;
                while members.is_open() {
                    let key = rows.any_key()?;
                    take(rows, key)?;
                    rows.skip()?;
                    rows.next_member(&mut members)?;
                }
            }
            Shape::Object => take(rows, b"")?,
            Shape::Array => {
                let (whole, mut array) = (rows, rows.array()?);
                while rows.element(&mut array)? {
                    // A list of plain values is itself one row.
                    if !matches!(rows.shape(), Shape::Object | Shape::Array) {
                        return take(whole, b"");
                    }
                    take(rows, b"")?;
                    rows.skip()?;
                }
            }
            _ => return Err(Malformed("the rows are neither a list nor an object")),
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn descend<'a, J: Json<'a>>(&self, mut json: J, path: &[String]) -> Parsed<Option<J>> {
        for step in path.iter().map(|step| if step == SYMBOL { self.symbol } else { step }) {
            let is_there = match (json.shape(), step.parse()) {
                (Shape::Object, _) => find_member(&mut json, step)?,
                (Shape::Array, Ok(index)) => find_element(&mut json, index)?,
                _ => false,
            };
            if !is_there {
                return Ok(None);
            }
        }
        Ok(Some(json))
    }

    fn cell<'a>(&self, row: impl Json<'a>, path: &[String]) -> Parsed<Cell<'a>> {
        let Some(mut json) = self.descend(row, path)? else { return Ok(Cell::Absent) };
        Ok(Cell::Value(match json.shape() {
            Shape::Object | Shape::Array => return Ok(Cell::Nested),
            Shape::String => json.string()?.unwrap_or_default().into(),
            Shape::Other => json.boolean()?.map_or("", |flag| if flag { "true" } else { "false" }).as_bytes().into(),
        }))
    }
}

fn find_member<'a>(json: &mut impl Json<'a>, key: &str) -> Parsed<bool> {
    let mut members = json.members()?;
    while members.is_open() && json.any_key()? != key.as_bytes() {
        json.skip()?;
        json.next_member(&mut members)?;
    }
    Ok(members.is_open())
}

fn find_element<'a>(json: &mut impl Json<'a>, index: usize) -> Parsed<bool> {
    let mut array = json.array()?;
    for _ in 0..index {
        if !json.element(&mut array)? {
            return Ok(false);
        }
        json.skip()?;
    }
    json.element(&mut array)
}
