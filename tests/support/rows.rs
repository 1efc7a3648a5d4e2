//! Rows of any table, read by column name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use tickwell_tables::rows::{BOOKS, FEED_EVENTS, Header, QUOTES, TRADES, instrument_id};
use tickwell_tables::{Column, Schema, Value};

/// Prices and sizes, best first: bids, then asks.
pub type Sides = [Vec<(f64, f64)>; 2];

#[derive(Clone)]
pub struct Row {
    schema: Arc<Schema>,
    words: Arc<[u64]>,
}

impl Row {
    pub fn new(schema: &Arc<Schema>, words: &[u64]) -> Self {
        Self { schema: schema.clone(), words: words.into() }
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn has(&self, name: &str) -> bool {
        self.schema.column(name).is_some()
    }

    fn column(&self, name: &str) -> &Column {
        self.schema.column(name).unwrap_or_else(|| panic!("no column {name}"))
    }

    fn value(&self, name: &str) -> Value<'_> {
        self.column(name).value(&self.words, 0)
    }

    /// Null is NaN.
    pub fn num(&self, name: &str) -> f64 {
        match self.value(name) {
            Value::F64(number) => number,
            Value::Null => f64::NAN,
            _ => self.int(name) as f64,
        }
    }

    pub fn int(&self, name: &str) -> i64 {
        match self.value(name) {
            Value::I64(number) | Value::Time(number) => number,
            Value::U64(number) => number as i64,
            Value::Bool(flag) => flag.into(),
            other => panic!("{name} is {other:?}"),
        }
    }

    pub fn nums<const N: usize>(&self, names: [&str; N]) -> [f64; N] {
        names.map(|name| self.num(name))
    }

    pub fn is(&self, flag: &str) -> bool {
        self.int(flag) == 1
    }

    pub fn text(&self, name: &str) -> &str {
        let Value::Text(text) = self.value(name) else { panic!("{name} is not text") };
        text
    }

    /// The prices and sizes of a book row's `bid` or `ask` side, up to the first null.
    pub fn levels(&self, side: &str) -> Vec<(f64, f64)> {
        let [prices, sizes] = ["_price", "_size"].map(|name| self.column(&[side, name].concat()));
        let level = |index| match (prices.value(&self.words, index), sizes.value(&self.words, index)) {
            (Value::F64(price), Value::F64(size)) => Some((price, size)),
            _ => None,
        };
        (0..).map_while(level).collect()
    }

    pub fn sides(&self) -> Sides {
        [self.levels("bid"), self.levels("ask")]
    }

    /// Every bit but `publish_time`, with event ids counted from `first_event_id`.
    pub fn result(&self, first_event_id: i64) -> Vec<u64> {
        let mut words = self.words.to_vec();
        let header = Header::of_mut(&mut words);
        (header.publish_time, header.event_id) = (0, header.event_id.wrapping_sub(first_event_id as u64));
        words
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = self.schema.columns.iter().map(|column| (&column.name, column.value(&self.words, 0)));
        f.debug_map().entries(cells).finish()
    }
}

pub fn nums(rows: &[Row], name: &str) -> Vec<f64> {
    rows.iter().map(|row| row.num(name)).collect()
}

pub fn ints(rows: &[Row], name: &str) -> Vec<i64> {
    rows.iter().map(|row| row.int(name)).collect()
}

/// Every row of every table, in order. Index it by the table's name.
#[derive(Default)]
pub struct Published(pub BTreeMap<String, Vec<Row>>);

impl Index<&str> for Published {
    type Output = [Row];

    fn index(&self, table: &str) -> &[Row] {
        self.0.get(table).unwrap_or_else(|| panic!("no table {table}"))
    }
}

impl Published {
    #[track_caller]
    pub fn last(&self, table: &str) -> &Row {
        self[table].last().unwrap_or_else(|| panic!("{table} is empty"))
    }

    /// Venues and symbols.
    pub fn instruments(&self) -> BTreeSet<(&str, &str)> {
        self["instruments"].iter().map(|row| (row.text("venue"), row.text("symbol"))).collect()
    }

    /// The rows of one instrument.
    pub fn of(&self, venue: &str, symbol: &str) -> Self {
        let own = |table: &String| (table.clone(), self.of_instrument(table, venue, symbol).cloned().collect());
        Self(self.0.keys().map(own).collect())
    }

    /// The same for one table.
    pub fn of_instrument(&self, table: &str, venue: &str, symbol: &str) -> impl DoubleEndedIterator<Item = &Row> {
        let id = instrument_id(venue, symbol) as i64;
        self[table].iter().filter(move |row| row.int("instrument") == id)
    }

    /// The rows of `feed_events` of one kind.
    pub fn events(&self, kind: &str) -> Vec<Row> {
        self[FEED_EVENTS].iter().filter(|event| event.text("kind") == kind).cloned().collect()
    }

    /// The kinds of the events that tell of lost or withheld data, in order.
    pub fn troubles(&self) -> Vec<&str> {
        let kinds = self[FEED_EVENTS].iter().map(|event| event.text("kind"));
        kinds.filter(|kind| !["connect", "resync", "recovered", "skipped", "notice"].contains(kind)).collect()
    }

    /// What holds whatever the input was: no crossed book, no price in an invalid row, and no empty trade.
    #[track_caller]
    pub fn assert_possible(&self) {
        for row in self[BOOKS].iter().chain(&self[QUOTES]) {
            let [bid, ask] = row.nums(["best_bid_price", "best_ask_price"]);
            let is_sound =
                if row.is("valid") { bid.is_nan() || ask.is_nan() || bid < ask } else { bid.is_nan() && ask.is_nan() };
            assert!(is_sound, "{row:?}");
        }
        for row in &self[TRADES] {
            assert!(row.num("price") > 0.0 && row.num("size") > 0.0, "{row:?}");
        }
    }

    /// Bit for bit, but for `publish_time` and the number of the first event.
    #[track_caller]
    pub fn assert_same_as(&self, expected: &Self) {
        assert!(self.0.keys().eq(expected.0.keys()), "the tables differ");
        let [ours, theirs] = [self, expected].map(|tables| tables["instruments"][0].int("event_id"));
        for (name, rows) in &self.0 {
            for (number, (row, other)) in rows.iter().zip(&expected[name]).enumerate() {
                assert!(row.result(ours) == other.result(theirs), "row {number} of {name}:\n{row:?}\n{other:?}");
            }
            assert_eq!(rows.len(), expected[name].len(), "the number of rows of {name}");
        }
    }
}
