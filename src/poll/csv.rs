//! The rows of a reply in CSV.

use super::Fault;
use super::mapping::{Cell, Field, Visit};
use crate::cells::{Cells, DELIMITERS, MAX_LINES_ABOVE, Unquoted, line_length, named_width};

pub struct Table<'a> {
    /// What follows the header.
    text: &'a [u8],
    header_line: usize,
    delimiter: u8,
    names: Vec<String>,
    /// For each field.
    columns: Vec<Option<usize>>,
}

/// Up to the last line break.
pub fn whole_lines(text: &[u8]) -> &[u8] {
    &text[..memchr::memrchr2(b'\n', b'\r', text).map_or(0, |last| last + 1)]
}

impl<'a> Table<'a> {
    /// The header is the first line that names all the `fields`. Lines above it are titles.
    pub fn find(text: &'a [u8], fields: &[Option<&Field>]) -> Result<Self, Fault> {
        let (mut rest, mut unquoted) = (text, Unquoted::default());
        // The line that comes nearest: how near, a name that it lacks, and those that it has.
        let mut nearest = ((0, 0), "", String::new());
        for header_line in 1..=MAX_LINES_ABOVE {
            for delimiter in DELIMITERS {
                let Ok(Some(length)) = unquoted.read(rest, delimiter, true) else { continue };
                let names: Vec<_> = unquoted.row().cells().map(|it| String::from_utf8_lossy(it).into_owned()).collect();
                let places = |field: &Field| -> Vec<_> {
                    (0..names.len()).filter(|&place| names[place].eq_ignore_ascii_case(&field.path[0])).collect()
                };
                let (found, lacking): (Vec<&Field>, Vec<_>) =
                    fields.iter().flatten().partition(|it| !places(it).is_empty());
                let required = lacking.iter().find(|field| !field.is_optional);
                if let Some(lacking) = required.or(lacking.first().filter(|_| found.is_empty())) {
                    if (found.len(), names.len()) > nearest.0 {
                        nearest = ((found.len(), names.len()), &lacking.path[0], names.join(", "));
                    }
                } else if let Some(twice) = found.iter().find(|field| places(field).len() > 1) {
                    return Err(Fault::refused(format!(
                        "line {header_line}: two columns are called `{}`",
                        twice.path[0]
                    )));
                } else {
                    let columns = fields.iter().map(|field| places((*field)?).pop()).collect();
                    return Ok(Self { text: &rest[length..], header_line, delimiter, names, columns });
                }
            }
            rest = &rest[line_length(rest)..];
        }
        let (_, name, names) = nearest;
        Err(Fault::refused(format!("there is no header with a column `{name}`")).quoting(names))
    }

    /// Up to `most` rows.
    pub fn visit(&self, most: usize, visit: Visit) -> Result<(), Fault> {
        let (mut rest, mut line, mut unquoted) = (self.text, self.header_line + 1, Unquoted::default());
        let named = named_width(&self.names);
        for _ in 0..most {
            let at_line = move |fault: Fault| fault.at(format_args!("line {line}"));
            let read = unquoted.read(rest, self.delimiter, true).map_err(|cause| at_line(Fault::refused(cause)))?;
            let Some(length @ 1..) = read else { break };
            line += 1 + memchr::memchr_iter(b'\n', &rest[..length - 1]).count();
            rest = &rest[length..];
            let (row, width) = (unquoted.row(), self.names.len());
            // Joined files repeat their header.
            if row.is_blank() || (row.width() >= named && row.spells(&self.names)) {
                continue;
            }
            if !row.fits(named, width) {
                let reason = format!("the table has {width} columns, and this row has {}", row.width());
                return Err(at_line(Fault::refused(reason)));
            }
            let cell = |column: &Option<usize>| column.map_or(Cell::Absent, |it| Cell::Value(row.text(it).into()));
            visit(&self.columns.iter().map(cell).collect::<Vec<_>>()).map_err(at_line)?;
        }
        Ok(())
    }
}
