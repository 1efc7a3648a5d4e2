//! The columns of a poll's own table.

use tickwell_tables::rows::Header;
use tickwell_tables::{Column, Kind, Row, Schema, Text};

/// What a text column holds.
pub const TEXT_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Number,
    Time,
    Text,
}

impl Type {
    pub const NAMED: [(&str, Self); 3] = [("number", Self::Number), ("time", Self::Time), ("text", Self::Text)];

    fn kind(self) -> Kind {
        match self {
            Self::Number => Kind::F64,
            Self::Time => Kind::Time,
            Self::Text => Kind::Text { bytes: TEXT_BYTES as u32 },
        }
    }
}

/// `None` if it does not fit.
pub fn text_words(text: &str) -> Option<[u64; TEXT_BYTES / 8]> {
    (text.len() <= TEXT_BYTES).then(|| bytemuck::cast(Text::<TEXT_BYTES>::new(text)))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub columns: Vec<(String, Type)>,
    /// As in `rates(rate:number,as_of:time)`. Recorded rows come with it, so that they can be read by themselves.
    pub text: String,
}

impl Layout {
    pub fn new(table: &str, columns: Vec<(String, Type)>) -> Self {
        let each: Vec<_> = columns.iter().map(|(name, it)| format!("{name}:{}", Type::NAMED[*it as usize].0)).collect();
        Self { text: format!("{table}({})", each.join(",")), columns }
    }

    pub fn id(&self) -> u32 {
        Self::id_of(&self.text)
    }

    pub(super) fn id_of(text: &str) -> u32 {
        crc32fast::hash(text.as_bytes())
    }

    /// The types in a layout's text, each `None` if it is unknown.
    pub(super) fn types_in(text: &str) -> impl Iterator<Item = Option<Type>> {
        let named = |name| Type::NAMED.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
        text.trim_end_matches(')').split(',').map(move |column| named(column.rsplit_once(':')?.1))
    }

    pub fn schema(&self) -> Schema {
        let mut schema = Header::schema();
        for (name, it) in &self.columns {
            schema.columns.push(Column::scalar(name, it.kind(), schema.row_words * 8));
            schema.row_words += it.kind().width() / 8;
        }
        schema
    }

    /// The cells of a row that says nothing.
    pub fn nulls(&self) -> Vec<u64> {
        let null = |it: Type| if it == Type::Number { f64::NAN.to_bits() } else { 0 };
        self.columns.iter().flat_map(|&(_, it)| std::iter::repeat_n(null(it), it.kind().width() / 8)).collect()
    }
}
