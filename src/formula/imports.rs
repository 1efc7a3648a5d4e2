//! Values from other tables and instruments. A program finds them as further columns, at the end of its input's row.

use tickwell_tables::{Column, Kind};

use super::columns;
use super::graph::Graph;

/// In a label, what follows this is a hash, and means nothing to a reader.
pub const HASH_MARK: char = '#';

#[derive(Debug)]
pub struct Import {
    /// `venue:symbol` or a bare symbol; none for the reader's own.
    pub instrument: Option<String>,
    pub table: usize,
    pub source: Source,
    /// As the program sees it.
    column: Column,
}

/// A number is a place among the results of the table's program.
#[derive(Debug)]
pub enum Source {
    Column(Column),
    Feature(usize),
    /// Its values during the bar, reduced to one.
    Reduced(usize),
}

impl Import {
    pub fn push_null(&self, row: &mut Vec<u64>) {
        let null = if self.column.kind == Kind::Time { 0 } else { f64::NAN.to_bits() };
        row.extend(std::iter::repeat_n(null, self.column.len.unwrap_or(1)));
    }

    /// Appends `column` of `from` to `row`.
    #[inline]
    pub fn push_column(column: &Column, from: &[u64], row: &mut Vec<u64>) {
        let len = column.len.unwrap_or(1);
        match column.kind {
            Kind::F64 | Kind::Time => row.extend_from_slice(&from[column.offset / 8..][..len]),
            _ => row.extend((0..len).map(|index| columns::number(column, from, index).to_bits())),
        }
    }
}

impl Graph {
    /// `formula` is the fingerprint of an imported feature, so that state built on it is dropped when that changes.
    pub fn import(
        &mut self,
        name: &str,
        formula: Option<u128>,
        instrument: Option<String>,
        table: usize,
        source: Source,
    ) -> Column {
        let mut name = instrument.as_ref().map_or(name.to_owned(), |instrument| format!("{name} of {instrument}"));
        name.extend(formula.map(|formula| format!("{HASH_MARK}{formula:x}")));
        if let Some(known) = self.program.imports.iter().find(|import| import.column.name == name) {
            return known.column.clone();
        }
        let (is_time, len) =
            if let Source::Column(it) = &source { (it.kind == Kind::Time, it.len) } else { (false, None) };
        let column =
            Column { name, kind: if is_time { Kind::Time } else { Kind::F64 }, offset: self.row_words * 8, len };
        self.row_words += len.unwrap_or(1);
        self.program.imports.push(Import { instrument, table, source, column: column.clone() });
        column
    }
}
