//! How C describes its row structs, and is told of a table's columns.

use std::ffi::c_char;

use tickwell_tables::{Kind, Schema, Text};

use crate::arguments::{array, invalid, required};
use crate::status::Outcome;

#[repr(C)]
#[expect(dead_code, reason = "it names the format's numbers in the header")]
pub enum Type {
    /// A `double`. Null is NaN.
    TickwellF64 = 1,
    TickwellI64 = 2,
    TickwellU64 = 3,
    /// An `int64_t` of nanoseconds since the epoch, UTC. Null is 0.
    TickwellTime = 4,
    /// A `uint8_t`, 0 or 1.
    TickwellBool = 5,
    /// The bit of a `uint32_t` that `parameter` selects.
    TickwellFlag = 6,
    /// `parameter` bytes of UTF-8, padded with zeros. One that fills them all has no terminator.
    TickwellText = 7,
}

#[repr(C)]
pub struct Column {
    pub name: [c_char; 112],
    /// A `tickwell_type`.
    pub kind: u32,
    pub parameter: u32,
    /// Bytes from the start of the row.
    pub offset: usize,
    /// The number of elements of an array; 0 for a scalar.
    pub length: usize,
}

/// A struct that starts with a `tickwell_header`. Its other members are filled from the table's columns by name.
#[repr(C)]
pub struct Layout {
    pub columns: *const Column,
    pub column_count: usize,
    pub row_size: usize,
}

impl Column {
    pub fn new(column: &tickwell_tables::Column) -> Self {
        let (name, (kind, parameter)) = (bytemuck::cast(Text::<112>::new(&column.name)), column.kind.code());
        Self { name, kind, parameter, offset: column.offset, length: column.len.unwrap_or(0) }
    }

    fn decode(&self) -> Outcome<tickwell_tables::Column> {
        let name = bytemuck::cast::<_, Text<112>>(self.name).to_string();
        let kind = Kind::from_code(self.kind, self.parameter)
            .ok_or_else(|| invalid(format_args!("the column `{name}` has the unknown type {}", self.kind)))?;
        Ok(tickwell_tables::Column { name, kind, offset: self.offset, len: (self.length > 0).then_some(self.length) })
    }
}

pub unsafe fn schema(layout: Option<&Layout>) -> Outcome<Schema> {
    let layout = required(layout, "layout")?;
    if !layout.row_size.is_multiple_of(8) {
        return Err(invalid(format_args!("a row of {} bytes is not a whole number of words", layout.row_size)));
    }
    // SAFETY: the caller promises that many columns.
    let columns = unsafe { array(layout.columns, layout.column_count, "columns") }?;
    Ok(Schema { columns: columns.iter().map(Column::decode).collect::<Outcome<_>>()?, row_words: layout.row_size / 8 })
}
