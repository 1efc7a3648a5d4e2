//! One instrument's labels of one day, on their way to `cdm_labels`.

use foldhash::HashMap;
use tickwell_tables::Text;
use tickwell_tables::rows::Time;

use super::outcome::Outcome;
use super::stored::FinalBar;
use super::{MAX_NAME_BYTES, TABLE, numbered};
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::store::Store;

tickwell_tables::row! {
    /// A row of `cdm_labels`.
    LabelRow {
        label_name: Text<64>,
        value: f64,
        known_time: Time,
        run_id: u64,
        /// A hash of the label's name, its rule and that of its bars.
        definition_id: u64,
    }
}

/// One label's part of a sheet.
pub struct Strip<'a> {
    pub name: Text<MAX_NAME_BYTES>,
    pub definition_id: u64,
    pub bars: &'a [FinalBar],
    pub outcomes: &'a [Outcome],
}

pub struct Sheet<'a> {
    strips: Vec<Strip<'a>>,
    /// In the order of the rows.
    cells: Vec<Cell>,
}

#[derive(Clone, Copy)]
struct Cell {
    strip: u32,
    bar: u32,
    value: f64,
    known_time: i64,
    run_id: u64,
}

/// What may be done to a day that has labels, short of replacing them.
#[derive(Clone, Copy)]
pub struct Licence {
    /// Labels that the day has no rows of.
    pub adds_labels: bool,
    /// Of the labels that it has.
    pub adds_rows: bool,
    /// Those that are not null.
    pub changes_values: bool,
}

pub enum Amendment {
    Needless,
    Made,
    /// The stored rows are of other definitions, or of other bars.
    Impossible,
}

impl<'a> Sheet<'a> {
    pub fn new(strips: Vec<Strip<'a>>, run_id: u64) -> Self {
        let mut cells = Vec::new();
        for (strip, Strip { outcomes, .. }) in (0..).zip(&strips) {
            cells.extend((0..).zip(*outcomes).map(|(bar, outcome)| {
                let (value, known_time) = outcome.map_or((f64::NAN, 0), |it| (it.value, it.known_time));
                Cell { strip, bar, value, known_time, run_id }
            }));
        }
        cells.sort_by_key(|cell| {
            let header = &strips[cell.strip as usize].bars[cell.bar as usize].header;
            (header.recv_time, header.event_id, header.event_time)
        });
        Self { strips, cells }
    }

    fn row(&self, cell: &Cell) -> LabelRow {
        let Cell { strip, bar, value, known_time, run_id } = *cell;
        let Strip { name, definition_id, bars, .. } = self.strips[strip as usize];
        LabelRow { header: bars[bar as usize].header, label_name: name, value, known_time, run_id, definition_id }
    }

    pub fn rows(&self) -> impl Iterator<Item = LabelRow> {
        self.cells.iter().map(|cell| self.row(cell))
    }

    /// Makes it the successor of the stored day. Rows that stay as they were keep their `run_id`.
    pub fn amend(&mut self, store: &Store, name: &InstrumentName, day: Day, may: Licence) -> anyhow::Result<Amendment> {
        let names = ["definition_id", "event_time", "event_id", "value", "known_time", "run_id"];
        let columns = store.read(TABLE, name, day, &names)?;
        let [definitions, times, ids, values, known_times, runs] = std::array::from_fn(|column| &columns[column]);
        let is_stored: Vec<_> = self.strips.iter().map(|strip| definitions.contains(&strip.definition_id)).collect();
        if definitions.iter().any(|&id| self.strips.iter().all(|strip| strip.definition_id != id)) {
            return Ok(Amendment::Impossible);
        }
        self.cells.retain(|cell| may.adds_labels || is_stored[cell.strip as usize]);

        let keys = (0..definitions.len()).map(|row| (definitions[row], times[row] as i64, ids[row]));
        let mut stored: HashMap<_, _> = numbered(keys).zip(0_usize..).collect();
        let keys = self.rows().map(|row| (row.definition_id, row.header.event_time, row.header.event_id));
        let mut predecessors: Vec<_> = numbered(keys).map(|key| stored.remove(&key)).collect();
        let is_protected = |row: usize| !may.changes_values && known_times[row] != 0;
        if stored.values().any(|&row| is_protected(row)) {
            return Ok(Amendment::Impossible);
        }
        if !may.adds_rows {
            let mut is_stored = predecessors.iter().map(Option::is_some);
            self.cells.retain(|_| is_stored.next() == Some(true));
            predecessors.retain(Option::is_some);
        }
        let mut has_changed = !stored.is_empty();
        for (cell, predecessor) in self.cells.iter_mut().zip(predecessors) {
            let is_same = |row: usize| {
                known_times[row] as i64 == cell.known_time
                    && (cell.known_time == 0 || f64::from_bits(values[row]) == cell.value)
            };
            match predecessor.filter(|&row| is_protected(row) || is_same(row)) {
                Some(row) => {
                    (cell.value, cell.known_time) = (f64::from_bits(values[row]), known_times[row] as i64);
                    cell.run_id = runs[row];
                }
                None => has_changed = true,
            }
        }
        Ok(if has_changed { Amendment::Made } else { Amendment::Needless })
    }
}
