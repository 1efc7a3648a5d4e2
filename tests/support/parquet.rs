//! Small Parquet files of any types.

use std::sync::Arc;

use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, Int96};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

/// Each column is its line of the schema and one value, which every row has. An empty one is null.
pub fn file(columns: &[(&str, &str)], groups: &[usize]) -> Vec<u8> {
    file_with(columns, groups, WriterProperties::default())
}

pub fn file_with(columns: &[(&str, &str)], groups: &[usize], properties: WriterProperties) -> Vec<u8> {
    let fields: String = columns.iter().map(|column| format!("{};", column.0)).collect();
    let schema = Arc::new(parse_message_type(&format!("message m {{{fields}}}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties)).unwrap();
    for &rows in groups {
        let mut group = writer.next_row_group().unwrap();
        for (_, text) in columns {
            let mut column = group.next_column().unwrap().unwrap();
            let (levels, count) = (vec![i16::from(!text.is_empty()); rows], if text.is_empty() { 0 } else { rows });
            macro_rules! fill {
                ($writer:expr, $value:expr) => {
                    $writer.write_batch(&(0..count).map(|_| $value).collect::<Vec<_>>(), Some(&levels), None).unwrap()
                };
            }
            match column.untyped() {
                ColumnWriter::BoolColumnWriter(it) => fill!(it, text.parse().unwrap()),
                ColumnWriter::Int32ColumnWriter(it) => fill!(it, text.parse().unwrap()),
                ColumnWriter::Int64ColumnWriter(it) => fill!(it, text.parse().unwrap()),
                ColumnWriter::FloatColumnWriter(it) => fill!(it, text.parse().unwrap()),
                ColumnWriter::DoubleColumnWriter(it) => fill!(it, text.parse().unwrap()),
                ColumnWriter::ByteArrayColumnWriter(it) => fill!(it, ByteArray::from(*text)),
                ColumnWriter::Int96ColumnWriter(it) => {
                    fill!(it, Int96::from(text.split(' ').map(|word| word.parse().unwrap()).collect::<Vec<u32>>()))
                }
                ColumnWriter::FixedLenByteArrayColumnWriter(it) => {
                    fill!(it, text.parse::<i128>().unwrap().to_be_bytes().to_vec().into())
                }
            };
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}
