//! A run of imported trades in one call. It does what [`State::apply`] would for a message of each, without paying for
//! the messages.

use super::{FEED_EVENTS, Rows, Rules, State};
use crate::market::{Envelope, Request, Slot, Trade};

/// A record of history. Those of a slice are in order of time.
pub trait Imported: Sized {
    /// If it is a trade that was received at its own time.
    fn trade(&self) -> Option<&Trade>;

    /// The event id of the last of `records`, given the one before them.
    fn event_id(before: u64, records: &[Self]) -> u64;
}

impl State {
    /// Takes the trades that `records` begin with, up to the first that gives a row. It takes none while a timer is due
    /// or the venue clock is not the local one. Gives how many it took, and moves `event_id` on to the last one's.
    #[inline(never)]
    pub fn skim<T: Imported>(
        &mut self,
        rules: &Rules,
        (venue, slot): (u8, Slot),
        (records, event_id): (&[T], &mut u64),
        rows: &mut Rows,
        requests: &mut Vec<Request>,
    ) -> usize {
        rows.clear();
        let is_alone = self.venues == [usize::from(venue)] && self.instruments[slot as usize].groups.is_empty();
        let turn = self.turn(venue.into(), rules, &Envelope::default(), rows, requests);
        let Some(mut turn) = turn.filter(|turn| is_alone && turn.feed.clock.is_local() && !turn.feed.is_lagging())
        else {
            return 0;
        };
        turn.emit.deadline = turn.feed.deadline;
        let taken = turn.with(
            slot,
            #[inline(always)]
            |instrument, emit| {
                let mut taken = 0;
                loop {
                    let rest = &records[taken..];
                    let tallied = instrument.tally_imported(rest, emit.deadline);
                    let next = rest.get(tallied).and_then(T::trade).filter(|trade| trade.time < emit.deadline);
                    let step = &rest[..tallied + usize::from(next.is_some())];
                    let Some(last) = step.last().and_then(T::trade) else { return taken };
                    (taken, *event_id) = (taken + step.len(), T::event_id(*event_id, step));
                    (emit.common.event_id, emit.common.recv_time, emit.clock) = (*event_id, last.time, last.time);
                    let Some(trade) = next else { return taken };
                    instrument.imported_trade(trade, emit);
                    if !emit.rows.is_empty() || instrument.has_finer_decimals(emit) {
                        return taken;
                    }
                }
            },
        );
        if taken > 0 {
            // The samples before the last are the same, and would expire sooner.
            let _ = turn.feed.clock.observe(turn.emit.clock, turn.emit.clock);
            turn.feed.clock.read(turn.emit.clock);
        }
        turn.note_deadlines();
        if rows.has(FEED_EVENTS) {
            self.name_venues(rows);
        }
        self.drop_spent_timer();
        taken
    }

    /// Spares the tick for a time bar that a trade has closed already, where that is quick to tell.
    #[inline]
    pub fn drop_spent_timer(&mut self) {
        if let (&[venue], [only]) = (&self.venues[..], &self.instruments[..])
            && let Some(feed) = &mut self.feeds[venue]
        {
            feed.deadline = feed.deadline.max(feed.other_deadline.min(only.bars_deadline()));
        }
    }
}
