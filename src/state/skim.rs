//! A run of imported trades in one call. It does what [`State::apply`] would for a message of each, without paying for
//! the messages.

use super::{FEED_EVENTS, Rows, Rules, State};
use crate::market::{Envelope, Request, Slot, Trade};

impl State {
    /// Takes `trades`, each with its event id, up to the first that gives a row. They must have been received at their
    /// own times. It takes none while a timer is due or the venue clock is not the local one. Gives how many it took,
    /// and the last one's event id.
    #[inline(never)]
    pub fn skim<'a>(
        &mut self,
        rules: &Rules,
        (venue, slot): (u8, Slot),
        trades: impl Iterator<Item = (u64, &'a Trade)>,
        rows: &mut Rows,
        requests: &mut Vec<Request>,
    ) -> (usize, u64) {
        rows.clear();
        let is_alone = self.venues == [usize::from(venue)] && self.instruments[slot as usize].groups.is_empty();
        let turn = self.turn(venue.into(), rules, &Envelope::default(), rows, requests);
        let Some(mut turn) = turn.filter(|turn| is_alone && turn.feed.clock.is_local() && !turn.feed.is_lagging())
        else {
            return (0, 0);
        };
        turn.emit.deadline = turn.feed.deadline;
        let taken = turn.with(
            slot,
            #[inline(always)]
            |instrument, emit| {
                let mut taken = 0;
                for (event_id, trade) in trades {
                    if trade.time >= emit.deadline {
                        break;
                    }
                    (emit.common.event_id, emit.common.recv_time, emit.clock) = (event_id, trade.time, trade.time);
                    instrument.imported_trade(trade, emit);
                    taken += 1;
                    if !emit.rows.is_empty() || instrument.has_finer_decimals(emit) {
                        break;
                    }
                }
                taken
            },
        );
        if taken > 0 {
            // The samples before the last are the same, and would expire sooner.
            let _ = turn.feed.clock.observe(turn.emit.clock, turn.emit.clock);
            turn.feed.clock.read(turn.emit.clock);
        }
        turn.feed.deadline = turn.emit.deadline;
        let event_id = turn.emit.common.event_id;
        if rows.has(FEED_EVENTS) {
            self.name_venues(rows);
        }
        (taken, event_id)
    }
}
