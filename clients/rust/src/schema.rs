//! What a row holds: columns by name, type and offset.

use bytemuck::{Pod, pod_read_unaligned};

use crate::text::unpad;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Null is NaN.
    F64,
    I64,
    U64,
    /// Nanoseconds since the epoch, UTC, as an `i64`. Null is 0.
    Time,
    /// One byte, 0 or 1.
    Bool,
    /// The bit of a `u32` that `mask` selects.
    Flag {
        mask: u32,
    },
    /// UTF-8, padded with zeros.
    Text {
        bytes: u32,
    },
}

impl Kind {
    /// Its number in the format, and a flag's mask or a text's bytes.
    pub fn code(self) -> (u32, u32) {
        match self {
            Kind::F64 => (1, 0),
            Kind::I64 => (2, 0),
            Kind::U64 => (3, 0),
            Kind::Time => (4, 0),
            Kind::Bool => (5, 0),
            Kind::Flag { mask } => (6, mask),
            Kind::Text { bytes } => (7, bytes),
        }
    }

    pub fn from_code(code: u32, parameter: u32) -> Option<Self> {
        let (flag, text) = (Kind::Flag { mask: parameter }, Kind::Text { bytes: parameter });
        [Kind::F64, Kind::I64, Kind::U64, Kind::Time, Kind::Bool, flag, text]
            .into_iter()
            .find(|kind| kind.code().0 == code)
    }

    /// The bytes that one value takes.
    pub fn width(self) -> usize {
        match self {
            Kind::F64 | Kind::I64 | Kind::U64 | Kind::Time => 8,
            Kind::Bool => 1,
            Kind::Flag { .. } => 4,
            Kind::Text { bytes } => bytes as usize,
        }
    }
}

/// One cell of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    F64(f64),
    I64(i64),
    U64(u64),
    Time(i64),
    Bool(bool),
    Text(&'a str),
}

impl Value<'_> {
    /// The nearest `f64`; NaN for null and for text.
    pub fn to_f64(self) -> f64 {
        match self {
            Value::F64(value) => value,
            Value::I64(value) | Value::Time(value) => value as f64,
            Value::U64(value) => value as f64,
            Value::Bool(value) => value.into(),
            Value::Null | Value::Text(_) => f64::NAN,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// Bytes from the start of the row.
    pub offset: usize,
    /// The number of elements, if the column is an array.
    pub len: Option<usize>,
}

impl Column {
    pub fn scalar(name: &str, kind: Kind, offset: usize) -> Self {
        Self { name: name.to_owned(), kind, offset, len: None }
    }

    /// The bytes that all its elements take.
    pub fn bytes(&self) -> usize {
        self.kind.width().saturating_mul(self.len.unwrap_or(1))
    }

    /// Element `index` of this column in `row`; a scalar has element 0 only.
    pub fn value<'a>(&self, row: &'a [u64], index: usize) -> Value<'a> {
        if index >= self.len.unwrap_or(1) {
            return Value::Null;
        }
        let width = self.kind.width();
        let bytes = &bytemuck::cast_slice::<u64, u8>(row)[self.offset + index * width..][..width];
        match self.kind {
            Kind::F64 => Some(pod_read_unaligned::<f64>(bytes)).filter(|x| !x.is_nan()).map_or(Value::Null, Value::F64),
            Kind::I64 => Value::I64(pod_read_unaligned(bytes)),
            Kind::U64 => Value::U64(pod_read_unaligned(bytes)),
            Kind::Time => Some(pod_read_unaligned(bytes)).filter(|&time| time != 0).map_or(Value::Null, Value::Time),
            Kind::Bool => Value::Bool(bytes[0] != 0),
            Kind::Flag { mask } => Value::Bool(pod_read_unaligned::<u32>(bytes) & mask != 0),
            Kind::Text { .. } => Value::Text(unpad(bytes)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub columns: Vec<Column>,
    /// The size of a row in 8-byte words.
    pub row_words: usize,
}

impl Schema {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Adds an `f64` column, or an array of `len` of them, at the end of the row.
    pub fn push_f64(&mut self, name: &str, len: Option<usize>) {
        self.columns.push(Column { len, ..Column::scalar(name, Kind::F64, self.row_words * 8) });
        self.row_words += len.unwrap_or(1);
    }
}

/// A struct that a table's rows can be read into. It starts with a [`Header`](crate::rows::Header).
pub trait Row: Pod {
    fn schema() -> Schema;

    /// From a reader that is bound to [`Row::schema`].
    ///
    /// # Panics
    /// If `words` is not the size of the struct.
    #[inline]
    fn from_words(words: &[u64]) -> Self {
        pod_read_unaligned(bytemuck::cast_slice(words))
    }
}
