//! The last stage: the state's rows in; a row of features for each out, and then the rows of the streams.

mod change;
mod reduction;
mod series;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Bar, Header, flags};

use super::{FeatureTable, Plan};
use crate::formula::{Import, Overflow, Source};
use crate::market::{EventKind, Slot};
use crate::state::{FEED_EVENTS, INSTRUMENTS, Place, Rows, feed_event};
use crate::stream::Streams;
pub use change::Change;
use series::Series;

#[derive(Default, Serialize, Deserialize)]
pub struct Features {
    /// By slot.
    instruments: Vec<Tracked>,
    /// By instrument id.
    slots: HashMap<u64, usize>,
    /// Made ahead of time for instruments that are about to be added, by id.
    prepared: HashMap<u64, Vec<Series>>,
    #[serde(default)]
    pub(super) streams: Streams,
    /// The last change of plan, until it has been handed back.
    #[serde(skip)]
    change: Option<Change>,
    #[serde(skip)]
    scratch: Scratch,
}

#[derive(Serialize, Deserialize)]
struct Tracked {
    id: u64,
    venue: String,
    /// By place in [`Plan::features`].
    series: Vec<Series>,
}

#[derive(Default)]
struct Scratch {
    values: Vec<f64>,
    /// An input row, and then its imports.
    row: Vec<u64>,
    /// Where the message has time bars that are yet to be taken, last first.
    time_bars: Vec<usize>,
}

impl Features {
    /// Replaces `out` with the features of `rows`, and with any events of this stage.
    #[inline(always)]
    pub fn apply(&mut self, plan: &Plan, rows: &mut Rows, out: &mut Rows) {
        out.clear();
        if !self.streams.take_shortcut(&plan.streams, rows, out) {
            self.apply_to_each(plan, rows, out);
        }
    }

    #[inline(never)]
    fn apply_to_each(&mut self, plan: &Plan, rows: &mut Rows, out: &mut Rows) {
        let waits = |place: Place| plan.features_of(place.table).is_some_and(|(_, table)| table.reads_at_time_close);
        if plan.reads_at_time_close {
            self.scratch.time_bars.extend(rows.iter().filter(|&(_, place, _)| waits(place)).map(|(offset, ..)| offset));
            self.scratch.time_bars.reverse();
        }
        for (offset, place, row) in rows.iter() {
            if let (INSTRUMENTS, Some(slot)) = (place.table, place.slot) {
                self.meet(plan, slot as usize, &bytemuck::cast_slice(row)[0]);
            }
            let Some((index, table)) = plan.features_of(place.table) else { continue };
            if table.reads_at_time_close {
                if self.scratch.time_bars.pop_if(|next| *next == offset).is_none() {
                    continue;
                }
            } else if !table.is_bars && !self.scratch.time_bars.is_empty() {
                self.take_bars_ended_by(plan, rows, offset, out);
            }
            self.take(plan, index, place, row, out);
        }
        if plan.rules.has_streams {
            self.streams.apply(&plan.streams, rows, out);
        }
        if !out.is_empty() && out.has(FEED_EVENTS) {
            yield_last_event(rows);
        }
    }

    pub fn streams(&self) -> &Streams {
        &self.streams
    }

    /// The tick that closes a time bar comes before it in the message, but belongs to the next. Other instruments'
    /// bars keep their places ahead of that bar, unless they may still get ticks.
    #[cold]
    fn take_bars_ended_by(&mut self, plan: &Plan, rows: &Rows, tick_offset: usize, out: &mut Rows) {
        let (tick, row) = rows.at(tick_offset);
        let (time, mut time_bars) = (Header::of(row).event_time, std::mem::take(&mut self.scratch.time_bars));
        let is_ended =
            |offset| matches!(rows.at(offset), (place, row) if place.slot == tick.slot && bar(row).close_time <= time);
        let is_others_tick = |(offset, place, _): (usize, Place, _)| {
            let is_tick = plan.features_of(place.table).is_some_and(|(_, table)| !table.is_bars);
            is_tick && offset > tick_offset && place.slot != tick.slot
        };
        let last = time_bars.iter().copied().find(|&offset| is_ended(offset));
        let others_until = last.filter(|_| !rows.iter().any(is_others_tick)).unwrap_or(0);
        time_bars.reverse();
        time_bars.retain(|&offset| {
            let (place, row) = rows.at(offset);
            let is_due = if place.slot == tick.slot { is_ended(offset) } else { offset < others_until };
            let due = plan.features_of(place.table).filter(|_| is_due);
            due.inspect(|&(index, _)| self.take(plan, index, place, row, out)).is_none()
        });
        time_bars.reverse();
        self.scratch.time_bars = time_bars;
    }

    /// `index` is the place of the row's table in [`Plan::features`].
    #[inline(always)]
    fn take(&mut self, plan: &Plan, index: usize, place: Place, row: &[u64], out: &mut Rows) {
        let (table, header) = (&plan.features[index], Header::of(row));
        let Some(slot) = place.slot.map(|slot| slot as usize) else { return };
        if table.is_bars && bar(row).revision > 0 {
            return;
        }
        self.scratch.values.resize(table.names.len(), 0.0);
        if header.has(flags::BACKFILLED) && !table.is_bars {
            self.scratch.values.fill(f64::NAN);
        } else {
            if self.instruments[slot].series[index].is_unsettled {
                self.settle(slot, index);
            }
            let series = &mut self.instruments[slot].series[index];
            let program = table.program(series.own_program);
            series.before_row(table, row);
            let has_imports = !program.imports().is_empty();
            if has_imports {
                self.gather(plan, program.imports(), slot, index, row);
            }
            let (series, Scratch { values, row: longer, .. }) =
                (&mut self.instruments[slot].series[index], &mut self.scratch);
            let whole_row = if has_imports { longer } else { row };
            if header.has(flags::REPEATED) && series.state.is_valid() {
                series.repeat_row(table, whole_row, values);
            } else {
                let has_overflow = program.run(&mut series.state, whole_row, values);
                series.after_row(table, header.event_time, values);
                if has_overflow {
                    self.report(table, index, slot, header, out);
                }
            }
        }
        if let Some(output) = table.output {
            let values = bytemuck::cast_slice(&self.scratch.values[..table.columns]);
            out.push(Place { table: output, ..place }, &row[..Header::WORDS], values);
        }
    }

    /// Makes the scratch row: `row`, and then the value of each import.
    fn gather(&mut self, plan: &Plan, imports: &[Import], slot: usize, reader: usize, row: &[u64]) {
        self.scratch.row.clear();
        self.scratch.row.extend_from_slice(row);
        for (number, import) in imports.iter().enumerate() {
            let other = self.instruments[slot].series[reader].others[number];
            let source = other.map_or(Some(slot), |id| self.slots.get(&id).copied());
            let Some((slot, index)) = source.zip(plan.tables[import.table].features) else {
                import.push_null(&mut self.scratch.row);
                continue;
            };
            if self.instruments[slot].series[index].is_unsettled {
                self.settle(slot, index);
            }
            let longer = &mut self.scratch.row;
            let (table, series) = (&plan.features[index], &mut self.instruments[slot].series[index]);
            match &import.source {
                Source::Column(column) => match series.last_valid_row() {
                    Some(last) => Import::push_column(column, last, longer),
                    None => import.push_null(longer),
                },
                Source::Feature(result) => {
                    let program = table.program(series.own_program);
                    longer.push(program.read_at(&mut series.state, *result, Header::of(row).event_time).to_bits());
                }
                Source::Reduced(result) => longer.push(series.close_bar(table, *result, bar(row)).to_bits()),
            }
        }
    }

    #[cold]
    fn report(&mut self, table: &FeatureTable, index: usize, slot: usize, input: &Header, out: &mut Rows) {
        let header =
            Header { flags: input.flags & (flags::LAGGING | flags::TIME_ESTIMATED), valid: 0, complete: 0, ..*input };
        let (Tracked { venue, series, .. }, place) =
            (&self.instruments[slot], Place { table: FEED_EVENTS, slot: Some(slot as Slot), is_latest: true });
        for Overflow { feature, window, most_rows } in
            table.program(series[index].own_program).overflows(&series[index].state)
        {
            let name = &table.names[feature];
            let detail = format_args!("`{name}` is null while its window ({window}) has more than {most_rows} rows");
            out.push(place, bytemuck::cast_slice(&[feed_event(header, venue, EventKind::Overflow, 1, detail)]), &[]);
        }
    }
}

/// This stage's events come after those among the state's `rows`.
#[cold]
fn yield_last_event(rows: &mut Rows) {
    for (_, row) in rows.iter_mut().filter(|(place, _)| place.table == FEED_EVENTS) {
        Header::of_mut(row).flags &= !flags::LAST_IN_MESSAGE;
    }
}

fn bar(row: &[u64]) -> &Bar {
    &bytemuck::cast_slice(row)[0]
}
