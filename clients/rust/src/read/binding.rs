//! Filling a row struct from a table's columns, by name.

use std::marker::PhantomData;
use std::ops::Range;

use super::TableFile;
use crate::error::{Error, Result};
use crate::rows::Header;
use crate::{Column, Row};

/// Bytes of the table's row, and where they go in the struct.
struct Move {
    from: Range<usize>,
    to: usize,
}

pub struct Binding<T> {
    generation: u64,
    /// `None` when the struct is the start of the table's row.
    moves: Option<Vec<Move>>,
    row: PhantomData<fn() -> T>,
}

impl<T: Row> Binding<T> {
    pub fn new(file: &TableFile) -> Result<Self> {
        // The header goes whole, so that its bytes without a column are the same on both paths.
        let mut moves = vec![Move { from: 0..size_of::<Header>().min(size_of::<T>()), to: 0 }];
        for wanted in T::schema().columns {
            let fail = |reason| Error::Column { path: file.path.clone(), column: wanted.name.clone(), reason };
            let found =
                file.schema().column(&wanted.name).ok_or_else(|| fail("the table has no such column".to_owned()))?;
            if (found.kind, found.len) != (wanted.kind, wanted.len) {
                return Err(fail(format!("it is {}, not {}", type_name(found), type_name(&wanted))));
            }
            let bytes = found.kind.width() * found.len.unwrap_or(1);
            moves.push(Move { from: found.offset..found.offset + bytes, to: wanted.offset });
        }
        let is_prefix =
            size_of::<T>() <= file.schema().row_words * 8 && moves.iter().all(|step| step.from.start == step.to);
        Ok(Self { generation: file.generation(), moves: (!is_prefix).then_some(moves), row: PhantomData })
    }

    /// Binds again if `file` is not the one that is bound.
    #[inline]
    pub fn follow(&mut self, file: &TableFile) -> Result<&Self> {
        if self.generation != file.generation() {
            *self = Self::new(file)?;
        }
        Ok(self)
    }

    #[inline]
    pub fn read(&self, row: &[u64]) -> T {
        let source: &[u8] = bytemuck::cast_slice(row);
        let Some(moves) = &self.moves else { return bytemuck::pod_read_unaligned(&source[..size_of::<T>()]) };
        let mut value = T::zeroed();
        for Move { from, to } in moves {
            bytemuck::bytes_of_mut(&mut value)[*to..][..from.len()].copy_from_slice(&source[from.clone()]);
        }
        value
    }
}

fn type_name(column: &Column) -> String {
    column.len.map_or_else(|| format!("{:?}", column.kind), |len| format!("[{:?}; {len}]", column.kind))
}
