//! Giving rows in a layout of the reader's choice, whose columns are found by name in each generation.

use std::ops::Range;

use super::TableFile;
use crate::error::{Error, Result};
use crate::format::table::Layout;
use crate::rows::Header;
use crate::{Column, Row, Schema};

/// Bytes of the table's row, and where they go in the reader's.
#[derive(Clone)]
struct Move {
    from: Range<usize>,
    to: usize,
}

#[derive(Clone)]
pub struct Binding {
    layout: Schema,
    generation: Option<u64>,
    /// `None` when the layout is the start of the table's row.
    moves: Option<Vec<Move>>,
    row: Vec<u64>,
}

impl Binding {
    pub fn new(layout: Schema, file: &TableFile) -> Result<Self> {
        Layout::checked(&layout, 1, 0).map_err(|reason| Error::BadLayout { path: file.path.clone(), reason })?;
        let mut binding = Self { row: vec![0; layout.row_words], layout, generation: None, moves: None };
        binding.follow(file)?;
        Ok(binding)
    }

    pub fn layout(&self) -> &Schema {
        &self.layout
    }

    /// Binds again if `file` is not the one that is bound.
    #[inline]
    pub fn follow(&mut self, file: &TableFile) -> Result<()> {
        if self.generation == Some(file.generation()) { Ok(()) } else { self.bind(file) }
    }

    #[cold]
    fn bind(&mut self, file: &TableFile) -> Result<()> {
        // The header goes whole, so that its bytes without a column are the same on both paths.
        let mut moves = vec![Move { from: 0..size_of::<Header>(), to: 0 }];
        for wanted in &self.layout.columns {
            let found = find(file, &wanted.name)?;
            let refuse = |reason| Err(Error::Column { path: file.path.clone(), column: wanted.name.clone(), reason });
            if (found.kind, found.len) != (wanted.kind, wanted.len) {
                return refuse(format!("it is {}, not {}", type_name(found), type_name(wanted)));
            }
            if wanted.offset < size_of::<Header>() && wanted.offset != found.offset {
                return refuse("it lies where the row's header must be".to_owned());
            }
            moves.push(Move { from: found.offset..found.offset + found.bytes(), to: wanted.offset });
        }
        let is_prefix =
            self.layout.row_words <= file.schema().row_words && moves.iter().all(|step| step.from.start == step.to);
        (self.generation, self.moves) = (Some(file.generation()), (!is_prefix).then_some(moves));
        Ok(())
    }

    /// A row of the bound file, in the layout.
    #[inline]
    pub fn apply<'a>(&'a mut self, row: &'a [u64]) -> &'a [u64] {
        let Some(moves) = &self.moves else { return &row[..self.layout.row_words] };
        let (source, target): (&[u8], &mut [u8]) = (bytemuck::cast_slice(row), bytemuck::cast_slice_mut(&mut self.row));
        for Move { from, to } in moves {
            target[*to..][..from.len()].copy_from_slice(&source[from.clone()]);
        }
        &self.row
    }
}

/// `row` in the binding's layout, or as it is if there is none.
#[inline]
pub fn arrange<'a>(binding: &'a mut Option<Binding>, row: &'a [u64]) -> &'a [u64] {
    binding.as_mut().map_or(row, |binding| binding.apply(row))
}

/// The header, and then each of `names` from the next whole word. Columns of the header stay where they are.
pub fn select(file: &TableFile, names: &[impl AsRef<str>]) -> Result<Schema> {
    let mut layout = Header::schema();
    for name in names {
        let mut column = find(file, name.as_ref())?.clone();
        if column.offset >= size_of::<Header>() {
            column.offset = layout.row_words * 8;
            layout.row_words += column.bytes().div_ceil(8);
        }
        if !layout.columns.contains(&column) {
            layout.columns.push(column);
        }
    }
    Ok(layout)
}

fn find<'a>(file: &'a TableFile, name: &str) -> Result<&'a Column> {
    file.schema().column(name).ok_or_else(|| Error::Column {
        path: file.path.clone(),
        column: name.to_owned(),
        reason: "the table has no such column".to_owned(),
    })
}

fn type_name(column: &Column) -> String {
    column.len.map_or_else(|| format!("{:?}", column.kind), |len| format!("[{:?}; {len}]", column.kind))
}
