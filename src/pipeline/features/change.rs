//! Takes the features from one plan to another. Windows that are laid out anew have to be copied, so each series goes
//! over by itself: when its next row comes, or in a quiet moment. The results are the same whenever that is.

use foldhash::HashMap;
use tickwell_tables::rows::Instrument;

use super::series::Series;
use super::{Features, Tracked, yield_last_event};
use crate::market::InstrumentName;
use crate::pipeline::Plan;
use crate::state::{FEED_EVENTS, Rows, TableId};
use crate::stream::Streams;

pub struct Change {
    /// By instrument id: the series of the new plan, as they are before any row.
    blanks: HashMap<u64, Vec<Series>>,
    /// By slot: the series of the old plan.
    replaced: Vec<Vec<Series>>,
    /// The instruments in earlier slots have gone over.
    settled_slots: usize,
    /// Those of the new plan, and afterwards those of the old.
    pub(crate) streams: Streams,
}

fn blank_series(plan: &Plan, name: &InstrumentName) -> Vec<Series> {
    plan.features.iter().map(|table| Series::new(plan, table, name)).collect()
}

impl Change {
    pub fn new<'a>(plan: &Plan, instruments: impl Iterator<Item = &'a InstrumentName> + Clone) -> Self {
        let streams = Streams::new(&plan.streams, instruments.clone());
        let blanks: HashMap<_, _> = instruments.map(|name| (name.id(), blank_series(plan, name))).collect();
        Self { replaced: Vec::with_capacity(blanks.len()), blanks, settled_slots: 0, streams }
    }

    /// Makes the instrument `id` go on from where it stands in `old`, the features of an earlier run.
    pub fn resume(&mut self, id: u64, old: &mut Features, plan: &Plan) {
        let earlier = old.slots.get(&id).map(|&slot| &mut old.instruments[slot].series).or(old.prepared.get_mut(&id));
        let Some((blanks, earlier)) = self.blanks.get_mut(&id).zip(earlier) else { return };
        for (series, table) in blanks.iter_mut().zip(&plan.features) {
            series.inherit(earlier);
            // Quotes and books do not outlive their connections.
            if plan.tables[usize::from(table.input)].schema.column("valid").is_some() {
                series.state.invalidate();
            }
        }
    }

    /// The earlier run was killed, and had published a row of `table` beyond what was resumed.
    pub fn skip_past(&mut self, id: u64, table: TableId, plan: &Plan) {
        let all = self.blanks.get_mut(&id).into_iter().flatten().zip(&plan.features);
        all.for_each(|(series, features)| series.skip_bars(features, table));
    }

    /// The last row of `table` that was resumed is not the last that was published.
    pub fn forget_last_row(&mut self, id: u64, table: TableId, plan: &Plan) {
        if let Some((blanks, (index, _))) = self.blanks.get_mut(&id).zip(plan.features_of(table)) {
            blanks[index].state.invalidate();
        }
    }
}

impl Features {
    /// Adds to what [`Self::apply`] has made of a reload's message the last rows of the streams that `change` ends.
    pub fn retire(&mut self, old: &Plan, change: &Change, rows: &mut Rows, out: &mut Rows) {
        self.streams.retire(&old.streams, &change.streams, rows, out);
        if out.has(FEED_EVENTS) {
            yield_last_event(rows);
        }
    }

    /// Begins to go over to a new plan. The change before must have been handed back by [`Self::settle_some`].
    pub fn adopt(&mut self, mut change: Change) {
        for tracked in &mut self.instruments {
            let mut series = self.slots.get(&tracked.id).and_then(|_| change.blanks.remove(&tracked.id));
            if series.is_none() {
                self.slots.remove(&tracked.id);
            }
            series.iter_mut().flatten().for_each(|series| series.is_unsettled = true);
            change.replaced.push(std::mem::replace(&mut tracked.series, series.unwrap_or_default()));
        }
        for (id, mut earlier) in self.prepared.drain() {
            change.blanks.get_mut(&id).into_iter().flatten().for_each(|series| series.inherit(&mut earlier));
        }
        std::mem::swap(&mut self.prepared, &mut change.blanks);
        self.streams.adopt(&mut change.streams, self.instruments.iter().map(|tracked| tracked.id));
        self.change = Some(change);
    }

    pub fn has(&self, id: u64) -> bool {
        self.slots.contains_key(&id) || self.prepared.contains_key(&id)
    }

    #[cold]
    pub(super) fn settle(&mut self, slot: usize, index: usize) {
        if let Some(change) = &mut self.change {
            self.instruments[slot].series[index].inherit(&mut change.replaced[slot]);
        }
    }

    /// Takes one more instrument over to the new plan. After the last, it hands back what is to be freed.
    pub fn settle_some(&mut self) -> Option<Change> {
        let change = self.change.as_mut()?;
        let Some(replaced) = change.replaced.get_mut(change.settled_slots) else { return self.change.take() };
        let series = self.instruments[change.settled_slots].series.iter_mut();
        series.filter(|series| series.is_unsettled).for_each(|series| series.inherit(replaced));
        change.settled_slots += 1;
        None
    }

    /// Takes note of a row of `instruments`, which may be the instrument's first, or its first since it was removed.
    #[cold]
    pub(super) fn meet(&mut self, plan: &Plan, slot: usize, instrument: &Instrument) {
        let id = instrument.header.instrument;
        if self.slots.insert(id, slot).is_some() {
            return;
        }
        let name = InstrumentName::of(instrument);
        let series = self.prepared.remove(&id).unwrap_or_else(|| blank_series(plan, &name));
        if plan.rules.has_streams {
            self.streams.meet(&plan.streams, slot, id, &name);
        }
        match self.instruments.get_mut(slot) {
            Some(former) => former.series = series,
            None => self.instruments.push(Tracked { id, venue: name.venue, series }),
        }
    }
}
