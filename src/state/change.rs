//! Takes the state from one plan to another. What is slow is done ahead of time, and what is replaced is handed back.

use foldhash::HashMap;

use super::groups::{Group, join_groups};
use super::instrument::Instrument;
use super::{Rows, Rules, State, TableId};
use crate::market::{Envelope, EventKind, InstrumentName, Slot, Watermark};

/// By instrument id.
pub(super) type Prepared = HashMap<u64, Box<Instrument>>;

pub struct Change {
    /// Each instrument of the new plan, as it is before any input.
    blanks: Prepared,
    /// Those that have been used, and hold what they replaced.
    #[expect(clippy::vec_box, reason = "unboxing would free memory on the hot path")]
    spent: Vec<Box<Instrument>>,
    differences: Differences,
}

/// What the new plan has changed.
#[derive(Clone, Copy)]
pub(super) struct Differences {
    pub bars: bool,
    pub levels: bool,
    pub book_changes: bool,
    pub funding: bool,
    groups: bool,
}

impl Change {
    /// Each instrument comes with its place in the registry of venues, unless it is a group.
    pub fn new<'a>(
        old: &Rules,
        new: &Rules,
        instruments: impl Iterator<Item = (&'a InstrumentName, Option<u8>)>,
    ) -> Self {
        let blanks: Prepared =
            instruments.map(|(name, venue)| (name.id(), Box::new(Instrument::new(name, venue, new)))).collect();
        let differences = Differences {
            // Polls decide whether an instrument has the bars that count sizes.
            bars: old.bars != new.bars || old.polls.edition != new.polls.edition,
            levels: old.book.levels != new.book.levels,
            book_changes: old.book.changes.is_none() && new.book.changes.is_some(),
            funding: old.funding.is_some() != new.funding.is_some(),
            groups: old.groups != new.groups,
        };
        Self { spent: Vec::with_capacity(blanks.len()), blanks, differences }
    }

    /// For a state that another release may have saved, which may have numbered its tables differently.
    pub fn renumber(&mut self) {
        (self.differences.bars, self.differences.groups) = (true, true);
    }

    /// Makes the instrument `id` go on from where it stands in `old`, the state of an earlier run.
    pub fn resume(&mut self, id: u64, old: &mut State) {
        let earlier = old.instruments.iter_mut().find(|it| it.id == id && !it.is_removed);
        if let Some((blank, earlier)) =
            self.blanks.get_mut(&id).zip(earlier.or(old.prepared.get_mut(&id).map(AsMut::as_mut)))
        {
            blank.resume(earlier);
        }
    }

    /// The earlier run was killed, and had published `row` beyond what was resumed.
    pub fn skip_past(&mut self, id: u64, table: TableId, row: &[u64], rules: &Rules) {
        self.blanks.get_mut(&id).into_iter().for_each(|blank| blank.skip_past(table, row, rules));
    }

    pub fn skip_polled(&mut self, id: u64, table: TableId, row: &[u64], rules: &Rules) {
        self.blanks.get_mut(&id).into_iter().for_each(|blank| blank.skip_polled(table, row, rules));
    }

    /// Makes polls go on from where they stand in `old`, even for an instrument that otherwise starts afresh.
    pub fn resume_polls(&mut self, old: &mut State) {
        for earlier in old.instruments.iter_mut().chain(old.prepared.values_mut().map(AsMut::as_mut)) {
            self.blanks.get_mut(&earlier.id).into_iter().for_each(|blank| blank.loaded.resume(&mut earlier.loaded));
        }
    }

    /// How far polls have come, by table and instrument id.
    pub fn watermarks(&self) -> impl Iterator<Item = ((String, u64), Watermark)> {
        self.blanks.iter().flat_map(|(&id, blank)| {
            blank.loaded.watermarks().map(move |(table, watermark)| ((table.to_owned(), id), watermark.clone()))
        })
    }
}

impl State {
    /// Replaces `rows` with the last rows, under the `old` plan, of what `change` does away with.
    pub fn retire(&mut self, old: &Rules, change: &Change, envelope: &Envelope, rows: &mut Rows) {
        rows.clear();
        // Nothing need be asked for on behalf of what is going away.
        let requests = &mut Vec::new();
        for slot in 0..self.instruments.len() {
            let Instrument { id, venue, is_removed, .. } = self.instruments[slot];
            let next = change.blanks.get(&id);
            if is_removed || (next.is_some() && !change.differences.bars) {
                continue;
            }
            let venue = venue.map_or(self.venues[0], usize::from);
            let Some(mut turn) = self.turn(venue, old, envelope, rows, requests) else { continue };
            if let Some(next) = next {
                turn.with(slot as Slot, |instrument, emit| instrument.leave_bars(next, emit));
                continue;
            }
            if let Some(place) = old.groups.iter().position(|group| group.name == turn.instruments[slot].name) {
                turn.groups[place].dissolve();
                turn.groups[place].update(&old.groups[place], turn.instruments, turn.emit.now(), &mut turn.emit);
            }
            turn.with(slot as Slot, |instrument, emit| instrument.remove(old, emit));
        }
        if let Some(mut turn) = self.venues.first().copied().and_then(|it| self.turn(it, old, envelope, rows, requests))
        {
            turn.emit.report(EventKind::Notice, 1, format_args!("the configuration was reloaded"));
        }
        // The timers show what the new plan shows differently.
        self.feeds.iter_mut().flatten().for_each(|feed| feed.wake_at(i64::MIN));
        if old.has_streams {
            self.tell_streams(envelope, &[], &mut rows.signals);
        }
    }

    /// Goes over to the `new` plan.
    pub fn adopt(&mut self, new: &Rules, change: &mut Change) {
        let (differences, mut regroups) = (change.differences, change.differences.groups);
        let present = self.instruments.iter_mut().filter(|instrument| !instrument.is_removed);
        for instrument in present.chain(self.prepared.values_mut().map(AsMut::as_mut)) {
            match change.blanks.remove(&instrument.id) {
                Some(blank) => instrument.adopt(change.spent.push_mut(blank), differences),
                None => (instrument.venue, instrument.is_removed, regroups) = (None, true, true),
            }
        }
        self.told = 0;
        self.prepared.retain(|_, instrument| !instrument.is_removed);
        self.prepared.extend(change.blanks.drain());
        if regroups {
            self.regroup(new);
        }
    }

    fn regroup(&mut self, rules: &Rules) {
        let mut groups: Vec<_> = rules.groups.iter().map(|_| Group::default()).collect();
        for (instrument, slot) in self.instruments.iter_mut().zip(0..).filter(|(it, _)| !it.is_removed) {
            join_groups(instrument, slot, &mut groups, rules);
        }
        groups.iter_mut().for_each(|group| group.inherit(&self.groups));
        self.groups = groups;
    }

    /// Replaces `rows` with each instrument's rows of `instruments` and `instrument_status`, for one who joins here.
    pub fn introduce(&mut self, rules: &Rules, envelope: &Envelope, rows: &mut Rows) {
        rows.clear();
        let requests = &mut Vec::new();
        for slot in 0..self.instruments.len() {
            let Instrument { venue, is_removed, .. } = self.instruments[slot];
            let venue = venue.map_or(self.venues[0], usize::from);
            if !is_removed && let Some(mut turn) = self.turn(venue, rules, envelope, rows, requests) {
                let is_valid_group = turn.groups.iter().any(|group| group.is_valid_in(slot as Slot));
                turn.with(slot as Slot, |instrument, emit| instrument.introduce(is_valid_group, emit));
                turn.with(slot as Slot, |instrument, emit| instrument.loaded.introduce(&rules.polls, emit));
            }
        }
    }
}
