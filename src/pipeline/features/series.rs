use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Bar, Header, instrument_id};

use super::reduction::Reduction;
use crate::formula::{Import, Reduce, State};
use crate::market::InstrumentName;
use crate::pipeline::{FeatureTable, Plan};
use crate::state::TableId;
use crate::state::bars::BarRule;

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
    input: Input,
    /// For each reduction: its feature's fingerprint, and how that is reduced to which bars.
    reduced: Vec<(u128, Reduce, Input)>,
    /// The plan has changed, and it has yet to take over from the series before it.
    #[serde(skip)]
    pub is_unsettled: bool,
}

/// What makes the rows of a table the same series under two plans.
#[derive(PartialEq, Serialize, Deserialize)]
struct Input {
    name: String,
    row_words: usize,
    rule: Option<BarRule>,
    /// Of a poll's table, which gets its last rows again, as new ones, when its columns change.
    layout: Option<u32>,
}

impl Input {
    fn is_same_series(&self, other: &Self) -> bool {
        let has_same_bars = self.rule.zip(other.rule).is_none_or(|(one, other)| one.is_same_series(&other));
        (&self.name, self.row_words, self.layout) == (&other.name, other.row_words, other.layout) && has_same_bars
    }

    fn new(plan: &Plan, id: TableId, instrument: &InstrumentName) -> Self {
        let (table, rule) = (&plan.tables[usize::from(id)], plan.bar_table(id).map(|bars| bars.rule_of(instrument)));
        let layout = plan.rules.polls.table(id).map(|poll| poll.layout);
        Self { name: table.name.clone(), row_words: table.schema.row_words, rule, layout }
    }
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
        let reduced = table.reduced.iter().zip(table.columns..);
        let reduced =
            reduced.map(|(&(bars, how), result)| (program.fingerprint(result), how, Input::new(plan, bars, name)));
        let row_words = if table.keeps_row { plan.tables[usize::from(table.input)].schema.row_words } else { 0 };
        Self {
            own_program,
            state: program.new_state(),
            others: program.imports().iter().map(other).collect(),
            last_row: vec![0; row_words],
            reductions: reductions.collect(),
            input: Input::new(plan, table.input, name),
            reduced: reduced.collect(),
            is_unsettled: false,
        }
    }

    /// Makes a new series go on from the one among `old` that had the same input, in all that the two share.
    pub fn inherit(&mut self, old: &mut [Self]) {
        self.is_unsettled = false;
        self.reductions.iter_mut().for_each(Reduction::begin_late);
        let Some(old) = old.iter_mut().find(|old| old.input.is_same_series(&self.input)) else { return };
        self.state.inherit(&mut old.state);
        if self.last_row.len() == old.last_row.len() {
            std::mem::swap(&mut self.last_row, &mut old.last_row);
        }
        for (reduction, key) in self.reductions.iter_mut().zip(&self.reduced) {
            if let Some(place) = old.reduced.iter().position(|other| other == key) {
                // Taken out of the list, as two features can be the same.
                old.reduced[place].0 = 0;
                std::mem::swap(reduction, &mut old.reductions[place]);
            }
        }
    }

    /// Bars of `table` were published from ticks that this series has not seen.
    pub fn skip_bars(&mut self, table: &FeatureTable, bars: TableId) {
        let reductions = self.reductions.iter_mut().zip(&table.reduced);
        reductions.filter(|(_, reduced)| reduced.0 == bars).for_each(|(reduction, _)| reduction.begin_late());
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

    /// Takes its last row again, which counts only for what a reload has added since.
    #[cold]
    pub fn repeat_row(&mut self, table: &FeatureTable, row: &[u64], values: &mut [f64]) {
        table.program(self.own_program).repeat(&mut self.state, row, values);
        self.reductions.iter_mut().for_each(|reduction| reduction.repeat(Header::of(row).event_time));
    }

    pub fn last_valid_row(&self) -> Option<&[u64]> {
        // A series that has just begun to keep its rows has none yet.
        (self.state.is_valid() && Header::of(&self.last_row).instrument != 0).then_some(&self.last_row)
    }

    /// What the program's `result` comes to for `bar`.
    pub fn close_bar(&mut self, table: &FeatureTable, result: usize, bar: &Bar) -> f64 {
        let (place, last, program) = (result - table.columns, self.state.now(), table.program(self.own_program));
        let read_at = |time| program.read_at(&mut self.state, result, time);
        self.reductions[place].close(table.reduced[place].1, bar, last, read_at)
    }
}
