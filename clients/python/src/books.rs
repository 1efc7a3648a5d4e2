use std::borrow::Cow;

use pyo3::prelude::*;
use tickwell_tables::Side;
use tickwell_tables::rows::BOOK_CHANGES;

use crate::errors::{OrRaise, row_or_notice};
use crate::source::{Shared, Wait};
use crate::tables::Tables;

#[pyclass(frozen, module = "tickwell._native")]
pub struct Books(Shared<tickwell_tables::Books>);

/// Pairs of price and size as bytes, and the price up to which the side is known.
type Levels = (Cow<'static, [u8]>, Option<f64>);

/// The event's id and time, the update id, the bids and the asks.
type Book = (u64, i64, u64, [Levels; 2]);

fn levels(side: &Side, depth: usize) -> Levels {
    let numbers = side.levels().take(depth).flat_map(|level| [level.price, level.size]);
    (numbers.flat_map(f64::to_ne_bytes).collect(), side.known_to())
}

#[pymethods]
impl Books {
    #[new]
    fn new(py: Python, tables: &Tables, instruments: Vec<u64>) -> PyResult<Self> {
        Ok(Self(Shared::new(py.detach(|| tables.0.books(&instruments)).or_raise()?)))
    }

    fn poll(&self, py: Python) -> PyResult<Option<u64>> {
        self.0.with(py, |books| row_or_notice(books.poll().or_raise()?, BOOK_CHANGES, books.last_restart()))
    }

    fn book(&self, py: Python, instrument: u64, depth: usize, however_old: bool) -> PyResult<Option<Book>> {
        self.0.with(py, |books| {
            let book = if however_old { books.last_known(instrument) } else { books.book(instrument).or_raise()? };
            Ok(book.map(|it| {
                let sides = [&it.bids, &it.asks].map(|side| levels(side, depth));
                (it.header.event_id, it.header.event_time, it.update_id, sides)
            }))
        })
    }

    fn wait(&self, py: Python, wait: Wait) -> PyResult<bool> {
        self.0.with(py, |books| wait.on(|how, time| books.wait(how, time)))
    }
}
