//! Rows as an Arrow stream of one batch.

use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, FixedSizeListArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    RecordBatchIterator, StringArray, TimestampNanosecondArray, UInt64Array,
};
use arrow_schema::Field;
use tickwell_tables::{Column, Kind, Value};

use crate::rows::Shape;

pub fn stream(shape: &Shape, words: &[u64]) -> FFI_ArrowArrayStream {
    let rows: Vec<_> = words.chunks_exact(shape.schema.row_words).collect();
    let places: Vec<_> = rows.iter().map(|row| shape.names.place(row[0])).collect();
    let labels = shape.labels().map(|label| {
        let keys: Int32Array = places.iter().map(|place| place.map(|place| label.keys[place])).collect();
        (label.column, Arc::new(DictionaryArray::new(keys, label.texts.clone())) as ArrayRef)
    });
    let columns = shape.columns().iter().map(|column| (column.name.as_str(), array(column, &rows)));
    // Every field is nullable, so that the schema does not depend on the rows.
    let batch = RecordBatch::try_from_iter_with_nullable(labels.chain(columns).map(|(name, it)| (name, it, true)));
    let batch = batch.expect("there are columns, all of one length");
    let schema = batch.schema();
    FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema)))
}

fn array(column: &Column, rows: &[&[u64]]) -> ArrayRef {
    let Some(len) = column.len else { return values(column.kind, rows.iter().map(|row| column.value(row, 0))) };
    let elements = values(column.kind, (0..rows.len() * len).map(|at| column.value(rows[at / len], at % len)));
    let field = Arc::new(Field::new_list_field(elements.data_type().clone(), true));
    let lists = FixedSizeListArray::try_new_with_length(field, len as i32, elements, None, rows.len());
    Arc::new(lists.expect("each row gave `len` elements"))
}

fn values<'a>(kind: Kind, cells: impl Iterator<Item = Value<'a>>) -> ArrayRef {
    macro_rules! collect {
        ($variant:ident, $array:ty) => {
            cells.map(|cell| if let Value::$variant(value) = cell { Some(value) } else { None }).collect::<$array>()
        };
    }
    match kind {
        Kind::F64 => Arc::new(collect!(F64, Float64Array)),
        Kind::I64 => Arc::new(collect!(I64, Int64Array)),
        Kind::U64 => Arc::new(collect!(U64, UInt64Array)),
        Kind::Time => Arc::new(collect!(Time, TimestampNanosecondArray).with_timezone("UTC")),
        Kind::Bool | Kind::Flag { .. } => Arc::new(collect!(Bool, BooleanArray)),
        Kind::Text { .. } => Arc::new(collect!(Text, StringArray)),
    }
}
