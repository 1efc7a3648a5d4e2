//! The columns `venue` and `symbol`, which the tables hold only as the instrument's id.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::StringArray;
use tickwell_tables::rows::Instrument;
use tickwell_tables::{Error, Result, Tables};

/// The instruments known at one moment.
pub struct Names {
    /// Sorted by id.
    instruments: Vec<Instrument>,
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
        Self { labels: [label("venue", |it| it.venue.as_str()), label("symbol", |it| it.symbol.as_str())], instruments }
    }

    /// These and the folder's, if it has any more. Old ones stay, since unread rows may be theirs.
    pub fn grown(&self, tables: &Tables) -> Result<Option<Self>> {
        let current = match tables.instruments() {
            Err(Error::NoSuchTable { .. }) => Vec::new(),
            other => other?,
        };
        let all: BTreeMap<_, _> =
            self.instruments.iter().chain(&current).map(|it| (it.header.instrument, *it)).collect();
        Ok((all.len() > self.instruments.len()).then(|| Self::of(all.into_values().collect())))
    }

    #[inline]
    pub fn place(&self, instrument: u64) -> Option<usize> {
        self.instruments.binary_search_by_key(&instrument, |it| it.header.instrument).ok()
    }
}
