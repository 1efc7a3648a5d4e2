//! Finds where a text's table begins, what separates its cells, and what its columns are called.

use anyhow::{anyhow, bail, ensure};

use super::binance;
use super::layout::Layout;
use crate::cells::{Cells, DELIMITERS, MAX_LINE_BYTES, MAX_LINES_ABOVE, Unquoted, line_length};
use crate::research::import::{Column, Reading};

const MAX_COLUMNS: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub delimiter: u8,
    /// Of all that stands above the first row.
    pub bytes: usize,
    pub lines: u64,
}

pub struct Heading {
    pub header: Header,
    pub names: Vec<String>,
    pub first_row: Vec<String>,
}

/// The header is the first line whose names make a table. Lines above it are titles, unless they look like data.
pub fn find(head: &[u8], reading: &Reading, binance: Option<&binance::Name>) -> anyhow::Result<Heading> {
    ensure!(!head.trim_ascii().is_empty(), "the file is empty");
    ensure!(!head[..head.len().min(1024)].contains(&0), "this is not text, Parquet or DBN, nor a capture");
    let is_numbered = reading.columns.iter().any(|(_, column)| matches!(column, Column::At(_)));
    let (mut at, mut complaint, mut rows_above) = (0, None, Vec::new());
    for line in 0..MAX_LINES_ABOVE as u64 {
        let length = line_length(&head[at..]);
        ensure!(length <= MAX_LINE_BYTES, "line {} is longer than {} KiB", line + 1, MAX_LINE_BYTES >> 10);
        for delimiter in DELIMITERS {
            let names = cells(&head[at..at + length], delimiter);
            ensure!(names.len() <= MAX_COLUMNS, "line {} has more than {MAX_COLUMNS} columns", line + 1);
            let width = names.len();
            if names.iter().filter(|cell| cell.starts_with(|first: char| first.is_ascii_digit())).count() >= 2 {
                let numbered = || (1..=width).map(|number| format!("column {number}")).collect();
                if let Some(given) = binance.and_then(|it| it.columns(&names)).or(is_numbered.then(numbered)) {
                    let header = Header { delimiter, bytes: at, lines: line };
                    return Ok(Heading { header, names: given, first_row: names });
                }
                rows_above.push((line, delimiter, width));
                continue;
            }
            match Layout::new(names.clone(), reading) {
                // Numbered columns would fit a title too.
                Ok(_) if is_numbered && width != cells(next_line(&head[at + length..]), delimiter).len() => {}
                Ok(_) => {
                    if let Some((above, ..)) = rows_above.iter().find(|row| (row.1, row.2) == (delimiter, width)) {
                        bail!("line {} looks like a row, but stands above the header on line {}", above + 1, line + 1);
                    }
                    let header = Header { delimiter, bytes: at + length, lines: line + 1 };
                    return Ok(Heading {
                        header,
                        names,
                        first_row: cells(next_line(&head[header.bytes..]), delimiter),
                    });
                }
                Err(cause) => {
                    let named = names.iter().filter(|name| !name.is_empty()).count();
                    if rows_above.is_empty() && complaint.as_ref().is_none_or(|&(most, _, _)| named > most) {
                        complaint = Some((named, line, cause));
                    }
                }
            }
        }
        at += length;
    }
    Err(match complaint {
        Some((2.., line, cause)) => anyhow!("line {}: {cause}", line + 1),
        _ if rows_above.is_empty() => anyhow!("this is not a capture, nor a table of trades or quotes"),
        _ => anyhow!("there is no header; number the `columns` in an [[import]], as in columns = {{ time = 1, ... }}"),
    })
}

fn next_line(text: &[u8]) -> &[u8] {
    let text = &text[text.iter().take_while(|byte| b"\r\n".contains(byte)).count()..];
    &text[..line_length(text)]
}

/// None, if the line's quotes are faulty.
fn cells(line: &[u8], delimiter: u8) -> Vec<String> {
    let mut unquoted = Unquoted::default();
    match unquoted.read(line, delimiter, true) {
        Ok(_) => unquoted.row().cells().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect(),
        Err(_) => Vec::new(),
    }
}
