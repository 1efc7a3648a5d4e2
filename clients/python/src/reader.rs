use std::collections::BTreeMap;

use pyo3::prelude::*;
use tickwell_tables::Start;

use crate::errors::{OrRaise, of_look_up, row_or_notice};
use crate::rows::{Rows, Shaper};
use crate::source::{Shared, Wait};
use crate::tables::Tables;

/// How much the buffer grows by while there are more rows.
const STEP_WORDS: usize = 1 << 13;

/// The package's `_options.Selection`.
#[derive(FromPyObject)]
pub struct Selection {
    pub table: String,
    /// Empty for all.
    pub instruments: Vec<u64>,
    pub columns: Option<Vec<String>>,
}

/// The package's `_options.Origin`.
#[derive(FromPyObject)]
pub struct Origin {
    is_newest: bool,
    time_ns: Option<i64>,
    sequence: Option<u64>,
    position: BTreeMap<u8, u64>,
}

/// A table's reader, with what it takes to hand its rows to Python.
pub struct Opened {
    pub table: String,
    pub shaper: Shaper,
}

impl Selection {
    pub fn open(self, tables: &Tables, origin: &Origin) -> PyResult<(tickwell_tables::Reader, Opened)> {
        let start = origin.time_ns.map(Start::Time).or(origin.sequence.map(Start::Sequence));
        let start = start.unwrap_or(if origin.is_newest { Start::Newest } else { Start::Oldest });
        let mut reader = tables.0.reader(&self.table, start).or_raise()?;
        origin.position.iter().try_for_each(|(&shard, &sequence)| reader.seek(shard, sequence)).or_raise()?;
        reader.only(&self.instruments);
        self.columns.map(|columns| reader.select(&columns)).transpose().or_raise()?;
        let shaper = Shaper::new(&tables.0, reader.schema())?;
        Ok((reader, Opened { table: self.table, shaper }))
    }
}

#[pyclass(frozen, module = "tickwell._native")]
pub struct Reader(Shared<State>);

struct State {
    reader: tickwell_tables::Reader,
    opened: Opened,
    /// What cut the last read short. The rows before it came first.
    notice: Option<PyErr>,
    /// The position before that notice, which is where the caller is.
    position: BTreeMap<u8, u64>,
}

impl State {
    fn read(&mut self, max_rows: usize) -> PyResult<Rows> {
        self.notice.take().map_or(Ok(()), Err)?;
        // A restart that ends this read changes the reader's schema.
        let mut schema = None;
        let (row_words, mut words) = (self.reader.schema().row_words, Vec::new());
        while words.len() / row_words < max_rows {
            let (filled, room) =
                (words.len(), (max_rows - words.len() / row_words).min(STEP_WORDS.div_ceil(row_words)));
            if filled > 0 {
                schema.get_or_insert_with(|| self.reader.schema().clone());
                self.position = self.reader.sequences().collect();
            }
            words.resize(filled + room * row_words, 0);
            let count = self.take(&mut words[filled..]);
            words.truncate(filled + count.as_ref().map_or(0, |count| count * row_words));
            match count {
                Ok(0) => break,
                Ok(_) => {}
                Err(notice) if filled == 0 => return Err(notice),
                Err(notice) => {
                    self.notice = Some(notice);
                    break;
                }
            }
        }
        words.shrink_to_fit();
        Ok(self.opened.shaper.rows(schema.as_ref().unwrap_or(self.reader.schema()), words))
    }

    fn take(&mut self, buffer: &mut [u64]) -> PyResult<usize> {
        let polled = self.reader.read_chunk(buffer).or_raise()?;
        Ok(row_or_notice(polled, &self.opened.table, self.reader.last_restart())?.unwrap_or(0))
    }
}

#[pymethods]
impl Reader {
    #[new]
    fn new(tables: &Tables, selection: Selection, origin: Origin) -> PyResult<Self> {
        let (reader, opened) = selection.open(tables, &origin)?;
        Ok(Self(Shared::new(State { reader, opened, notice: None, position: BTreeMap::new() })))
    }

    fn read(&self, py: Python, max_rows: usize) -> PyResult<Rows> {
        self.0.with(py, |state| state.read(max_rows))
    }

    fn wait(&self, py: Python, wait: Wait) -> PyResult<bool> {
        self.0.with(py, |state| Ok(state.notice.is_some() || wait.on(|how, time| state.reader.wait(how, time))?))
    }

    /// No row or one.
    fn latest(&self, py: Python, instrument: u64, however_old: bool) -> PyResult<Rows> {
        self.0.with(py, |State { reader, opened, .. }| {
            let row = if however_old { reader.last_known(instrument) } else { reader.latest(instrument) };
            let words = row.map_err(|error| of_look_up(error, &opened.table))?.unwrap_or_default().to_vec();
            Ok(opened.shaper.rows(reader.schema(), words))
        })
    }

    fn position(&self, py: Python) -> PyResult<BTreeMap<u8, u64>> {
        self.0
            .with(py, |it| Ok(if it.notice.is_some() { it.position.clone() } else { it.reader.sequences().collect() }))
    }
}
