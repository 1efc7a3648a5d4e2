//! The book and the recent bars of one instrument.

use std::collections::VecDeque;

use tickwell_tables::rows::{self, Bar, flags};
use tickwell_tables::{Poll, Reader, Result, Row, Start, Tables, TypedReader, Value};

/// More than any terminal shows.
const LEVELS_KEPT: usize = 100;
const BARS_KEPT: usize = 500;

const FIRST_BAR_TABLE: &str = "cdm_time_bars";

/// Tables come, go and change their columns, so a reader that fails is opened afresh the next time.
#[derive(Default)]
pub struct Market {
    instrument: u64,
    books: Option<Reader>,
    bar_reader: Option<TypedReader<Bar>>,
    /// The bids and the asks: price and size, best first.
    pub sides: [Vec<[f64; 2]>; 2],
    pub bar_table: Option<String>,
    pub bars: VecDeque<Bar>,
}

impl Market {
    pub fn refresh(&mut self, tables: &Tables, instrument: u64) {
        if std::mem::replace(&mut self.instrument, instrument) != instrument {
            self.bar_reader = None;
        }
        self.sides = self.read_book(tables).unwrap_or_default();
        if self.read_bars(tables).is_err() {
            self.turn_bars(tables, 0);
        }
    }

    /// Moves `step` tables of bars on.
    pub fn turn_bars(&mut self, tables: &Tables, step: isize) {
        let mut names = tables.names().unwrap_or_default();
        names.retain(|name| tables.schema(name).is_ok_and(|schema| schema == Bar::schema()));
        let current = self.bar_table.as_deref().unwrap_or(FIRST_BAR_TABLE);
        let place = names.iter().position(|name| name == current).unwrap_or(0) as isize + step;
        self.bar_table = place.checked_rem_euclid(names.len() as isize).map(|place| names.swap_remove(place as usize));
        (self.bar_reader, self.bars) = Default::default();
    }

    fn read_book(&mut self, tables: &Tables) -> Result<[Vec<[f64; 2]>; 2]> {
        let mut books = self.books.take().map_or_else(|| tables.reader(rows::BOOKS, Start::Newest), Ok)?;
        let row = books.last_known(self.instrument)?.map(<[u64]>::to_vec);
        let schema = self.books.insert(books).schema();
        let number = |name: &str, index| match schema.column(name)?.value(row.as_ref()?, index) {
            Value::F64(number) => Some(number),
            _ => None,
        };
        Ok([["bid_price", "bid_size"], ["ask_price", "ask_size"]].map(|[price, size]| {
            (0..LEVELS_KEPT).map_while(|index| Some([number(price, index)?, number(size, index)?])).collect()
        }))
    }

    fn read_bars(&mut self, tables: &Tables) -> Result<()> {
        let mut reader = match self.bar_reader.take() {
            Some(reader) => reader,
            None => {
                self.bars.clear();
                tables.typed(self.bar_table.get_or_insert(FIRST_BAR_TABLE.into()), Start::Oldest)?
            }
        };
        loop {
            match reader.poll()? {
                Poll::Row(bar) if bar.header.instrument == self.instrument => self.keep(bar),
                Poll::Empty => break,
                _ => {}
            }
        }
        self.bar_reader = Some(reader);
        Ok(())
    }

    fn keep(&mut self, bar: Bar) {
        if bar.revision > 0 || bar.header.has(flags::RETRACTED) {
            self.bars.retain(|old| old.open_time != bar.open_time);
        }
        if !bar.header.has(flags::RETRACTED) {
            self.bars.insert(self.bars.partition_point(|old| old.open_time <= bar.open_time), bar);
            self.bars.drain(..self.bars.len().saturating_sub(BARS_KEPT));
        }
    }
}
