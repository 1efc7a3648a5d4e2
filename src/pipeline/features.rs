use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Header, Instrument};

use super::Plan;
use crate::formula;
use crate::market::InstrumentName;
use crate::state::{INSTRUMENTS, Place, Rows};

/// The last stage: the state's rows in, a row of features for each out.
#[derive(Default, Serialize, Deserialize)]
pub struct Features {
    /// By slot, then by place in [`Plan::features`].
    instruments: Vec<Vec<Series>>,
    #[serde(skip)]
    values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Series {
    /// A place in the table's `per_instrument`.
    own_program: Option<usize>,
    state: formula::State,
}

impl Features {
    /// Replaces `out` with the features of `rows`.
    #[inline]
    pub fn apply(&mut self, plan: &Plan, rows: &mut Rows, out: &mut Rows) {
        out.clear();
        for (place, row) in rows.iter_mut() {
            let Some(slot) = place.slot.map(|slot| slot as usize) else { continue };
            if place.table == INSTRUMENTS && slot == self.instruments.len() {
                self.add(plan, &bytemuck::cast_slice(row)[0]);
            }
            let Some(index) = plan.tables[usize::from(place.table)].features else { continue };
            let (table, series) = (&plan.features[index], &mut self.instruments[slot][index]);
            if table.revision_word.is_some_and(|word| row[word] > 0) {
                continue;
            }
            let program = table.program(series.own_program);
            self.values.resize(plan.tables[usize::from(table.output)].schema.row_words - Header::WORDS, 0.0);
            program.run(&mut series.state, row, &mut self.values);
            out.push(Place { table: table.output, ..place }, &row[..Header::WORDS], bytemuck::cast_slice(&self.values));
        }
    }

    #[cold]
    fn add(&mut self, plan: &Plan, instrument: &Instrument) {
        let name = InstrumentName { venue: instrument.venue.to_string(), symbol: instrument.symbol.to_string() };
        let series = plan.features.iter().map(|table| {
            let own_program = name.position_in(&table.per_instrument);
            Series { own_program, state: table.program(own_program).new_state() }
        });
        self.instruments.push(series.collect());
    }
}
