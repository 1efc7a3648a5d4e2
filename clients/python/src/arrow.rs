//! Rows as an Arrow stream of one batch.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, FixedSizeListArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    RecordBatchIterator, TimestampNanosecondArray, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::Field;
use tickwell_tables::{Column, Kind, Value};

use crate::rows::Shape;

/// Rows are turned into columns in blocks of about so many words, which stay in the first-level cache meanwhile.
const BLOCK_WORDS: usize = 2048;

pub fn stream(shape: &Shape, words: &[u64]) -> FFI_ArrowArrayStream {
    let (row_words, rows) = (shape.schema.row_words, words.len() / shape.schema.row_words);
    let mut cells: Vec<_> = shape.columns().iter().map(|column| Cells::new(column, rows)).collect();
    let mut places = Vec::with_capacity(rows);
    for block in words.chunks(BLOCK_WORDS.next_multiple_of(row_words)) {
        places.extend(block.chunks_exact(row_words).map(|row| shape.names.place(row[0])));
        cells.iter_mut().zip(shape.columns()).for_each(|(cells, column)| cells.take(column, block, row_words));
    }
    let labels = shape.labels().map(|label| {
        let keys = places.iter().map(|place| place.map_or(0, |place| label.keys[place])).collect();
        let keys = Int32Array::new(keys, nulls(&places, Option::is_some));
        (label.column, Arc::new(DictionaryArray::new(keys, label.texts.clone())) as ArrayRef)
    });
    let columns = shape.columns().iter().zip(cells).map(|(column, it)| (column.name.as_str(), it.array(column, rows)));
    // Every field is nullable, so that the schema does not depend on the rows.
    let batch = RecordBatch::try_from_iter_with_nullable(labels.chain(columns).map(|(name, it)| (name, it, true)));
    let batch = batch.expect("there are columns, all of one length");
    let schema = batch.schema();
    FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema)))
}

/// The values of one column, with the elements of each row's array one after another.
enum Cells {
    Words(Vec<u64>),
    Truths(Vec<bool>),
    Texts(StringBuilder),
}

impl Cells {
    fn new(column: &Column, rows: usize) -> Self {
        let count = rows * column.len.unwrap_or(1);
        match column.kind {
            Kind::F64 | Kind::I64 | Kind::U64 | Kind::Time => Self::Words(Vec::with_capacity(count)),
            Kind::Bool | Kind::Flag { .. } => Self::Truths(Vec::with_capacity(count)),
            Kind::Text { .. } => Self::Texts(StringBuilder::with_capacity(count, 0)),
        }
    }

    fn take(&mut self, column: &Column, block: &[u64], row_words: usize) {
        let (rows, len, word) = (block.chunks_exact(row_words), column.len.unwrap_or(1), column.offset / 8);
        let values = rows.clone().flat_map(|row| (0..len).map(move |index| column.value(row, index)));
        match (self, column.kind, len) {
            (Self::Words(words), _, 1) => words.extend(rows.map(|row| row[word])),
            (Self::Words(words), ..) => rows.for_each(|row| words.extend_from_slice(&row[word..][..len])),
            (Self::Truths(truths), kind, 1) => {
                let mask = if let Kind::Flag { mask } = kind { mask } else { u8::MAX.into() };
                let mask = u64::from(mask) << (column.offset % 8 * 8);
                truths.extend(rows.map(|row| row[word] & mask != 0));
            }
            (Self::Truths(truths), ..) => truths.extend(values.map(|value| value == Value::Bool(true))),
            (Self::Texts(texts), ..) => {
                texts.extend(values.map(|value| if let Value::Text(text) = value { Some(text) } else { None }))
            }
        }
    }

    fn array(self, column: &Column, rows: usize) -> ArrayRef {
        let elements: ArrayRef = match self {
            Self::Words(words) => numbers(column.kind, words),
            Self::Truths(truths) => Arc::new(BooleanArray::new(bits(&truths, |&truth| truth), None)),
            Self::Texts(mut texts) => Arc::new(texts.finish()),
        };
        let Some(len) = column.len else { return elements };
        let field = Arc::new(Field::new_list_field(elements.data_type().clone(), true));
        let lists = FixedSizeListArray::try_new_with_length(field, len as i32, elements, None, rows);
        Arc::new(lists.expect("each row gave `len` elements"))
    }
}

fn numbers(kind: Kind, words: Vec<u64>) -> ArrayRef {
    let nulls = match kind {
        Kind::F64 => nulls(&words, |&word| !f64::from_bits(word).is_nan()),
        Kind::Time => nulls(&words, |&time| time != 0),
        _ => None,
    };
    let values = Buffer::from_vec(words);
    match kind {
        Kind::F64 => Arc::new(Float64Array::new(values.into(), nulls)),
        Kind::Time => Arc::new(TimestampNanosecondArray::new(values.into(), nulls).with_timezone("UTC")),
        Kind::I64 => Arc::new(Int64Array::new(values.into(), nulls)),
        _ => Arc::new(UInt64Array::new(values.into(), nulls)),
    }
}

fn bits<T>(cells: &[T], is_set: impl Fn(&T) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(cells.len(), |place| is_set(&cells[place]))
}

fn nulls<T>(cells: &[T], is_valid: impl Fn(&T) -> bool) -> Option<NullBuffer> {
    let has_null = !cells.iter().fold(true, |all, cell| all & is_valid(cell));
    has_null.then(|| bits(cells, is_valid).into())
}
