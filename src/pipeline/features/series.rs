use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Bar, Header, instrument_id};

use super::reduction::Reduction;
use crate::formula::{Import, State};
use crate::market::InstrumentName;
use crate::pipeline::{FeatureTable, Plan};

/// What is kept of one table for one instrument.
#[derive(Serialize, Deserialize)]
pub struct Series {
    /// A place in the table's `per_instrument`.
    pub own_program: Option<usize>,
    pub state: State,
    /// For each of the program's imports, the id of its instrument if that is another.
    pub others: Vec<Option<u64>>,
    /// Empty unless a formula reads its columns.
    last_row: Vec<u64>,
    /// In the order of the table's `reduced`.
    reductions: Vec<Reduction>,
}

impl Series {
    pub fn new(plan: &Plan, table: &FeatureTable, name: &InstrumentName) -> Self {
        let own_program = name.position_in(&table.per_instrument);
        let program = table.program(own_program);
        let other = |import: &Import| {
            let other = import.instrument.as_deref()?;
            let (venue, symbol) = other.split_once(':').unwrap_or((&name.venue, other));
            Some(instrument_id(venue, symbol))
        };
        let reductions = table.reduced.iter().zip(table.columns..).map(|(&(bars, reduce), result)| {
            Reduction::new(plan.time_rule(bars, name), reduce, program.is_timed(result))
        });
        let row_words = if table.keeps_row { plan.tables[usize::from(table.input)].schema.row_words } else { 0 };
        Self {
            own_program,
            state: program.new_state(),
            others: program.imports().iter().map(other).collect(),
            last_row: vec![0; row_words],
            reductions: reductions.collect(),
        }
    }

    #[inline(always)]
    pub fn before_row(&mut self, table: &FeatureTable, row: &[u64]) {
        if table.keeps_row {
            self.last_row.copy_from_slice(row);
        }
        for (reduction, result) in self.reductions.iter_mut().zip(table.columns..) {
            let (last, program) = (self.state.now(), table.program(self.own_program));
            reduction.pass(last, Header::of(row).event_time, |time| program.read_at(&mut self.state, result, time));
        }
    }

    #[inline(always)]
    pub fn after_row(&mut self, table: &FeatureTable, time: i64, values: &[f64]) {
        for ((reduction, (_, reduce)), &value) in
            self.reductions.iter_mut().zip(&table.reduced).zip(&values[table.columns..])
        {
            reduction.add(*reduce, time, value);
        }
    }

    pub fn last_valid_row(&self) -> Option<&[u64]> {
        self.state.is_valid().then_some(&self.last_row)
    }

    /// What the program's `result` comes to for `bar`.
    pub fn close_bar(&mut self, table: &FeatureTable, result: usize, bar: &Bar) -> f64 {
        let (place, last, program) = (result - table.columns, self.state.now(), table.program(self.own_program));
        let read_at = |time| program.read_at(&mut self.state, result, time);
        self.reductions[place].close(table.reduced[place].1, bar, last, read_at)
    }
}
