//! Reads a column of a few distinct texts as their places in its dictionary. The library would count a reference to
//! each value, atomically, which takes as long as all else that is done with a row.

use std::sync::Arc;

use anyhow::{Context, bail};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::schema::types::{ColumnDescriptor, Type};

use super::pages::{Pages, next_text};
use super::spelling::Meaning;
use super::text::Text;

/// A reader of integers, and the texts that they stand for. After those comes an empty one, for nulls.
pub fn by_places(
    mut pages: Pages,
    column: &ColumnDescriptor,
    meaning: &Meaning,
) -> anyhow::Result<(ColumnReader, Text)> {
    let Some(Page::DictionaryPage { buf, num_values, .. }) = pages.get_next_page()? else {
        bail!("a column lacks its dictionary");
    };
    let mut rest = &buf[..];
    let words: Option<Vec<_>> = (0..num_values).map(|_| next_text(&mut rest)).collect();
    let words = words.context("a dictionary is cut off")?;
    let words = Text::of((0..words.len() + 1).map(|place| words.get(place)), |word, out| meaning.bytes(word, out))?;

    let buf = Vec::from_iter((0..num_values).flat_map(u32::to_le_bytes)).into();
    pages.put_back(Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false });
    let integers = Arc::new(Type::primitive_type_builder(column.name(), Physical::INT32).build()?);
    let integers = ColumnDescriptor::new(integers, column.max_def_level(), 0, column.path().clone());
    Ok((get_column_reader(Arc::new(integers), Box::new(pages)), words))
}
