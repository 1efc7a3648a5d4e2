//! The columns `venue` and `symbol`, which the tables hold only as the instrument's id.

use std::sync::Arc;

use arrow_array::StringArray;
use foldhash::HashMap;
use tickwell_tables::rows::Instrument;
use tickwell_tables::{Error, Result, Tables};

/// The instruments known at one moment.
pub struct Names {
    instruments: Vec<Instrument>,
    /// By id: the place in `instruments`.
    places: HashMap<u64, usize>,
    pub labels: [Label; 2],
}

/// One text for each instrument.
pub struct Label {
    pub column: &'static str,
    /// Each text once.
    pub texts: Arc<StringArray>,
    /// By the instrument's place: the place of its text.
    pub keys: Vec<i32>,
}

impl Names {
    pub fn none() -> Self {
        Self::of(Vec::new())
    }

    fn of(instruments: Vec<Instrument>) -> Self {
        let label = |column, text: fn(&Instrument) -> &str| {
            let mut texts: Vec<_> = instruments.iter().map(text).collect();
            texts.sort_unstable();
            texts.dedup();
            let keys = instruments.iter().map(|it| texts.partition_point(|other| *other < text(it)) as i32).collect();
            Label { column, texts: Arc::new(texts.into()), keys }
        };
        let places = instruments.iter().map(|it| it.header.instrument).zip(0..).collect();
        Self {
            labels: [label("venue", |it| it.venue.as_str()), label("symbol", |it| it.symbol.as_str())],
            places,
            instruments,
        }
    }

    /// These and the folder's, if it has any more. Old ones stay, since unread rows may be theirs.
    pub fn grown(&self, tables: &Tables) -> Result<Option<Self>> {
        let mut new = match tables.instruments() {
            Err(Error::NoSuchTable { .. }) => Vec::new(),
            other => other?,
        };
        new.retain(|it| self.place(it.header.instrument).is_none());
        Ok((!new.is_empty()).then(|| Self::of([&self.instruments[..], &new].concat())))
    }

    #[inline]
    pub fn place(&self, instrument: u64) -> Option<usize> {
        self.places.get(&instrument).copied()
    }
}
