use tickwell_tables::rows::flags;

use super::Instrument;
use crate::market::{EventKind, MILLISECOND, Sizing, Slot, Trade};
use crate::state::bars::Run;
use crate::state::emit::Emit;
use crate::state::trades::Succession;
use crate::state::{Imported, Signal};

impl Instrument {
    pub fn source(&self, slot: Slot) -> Signal<'static> {
        Signal::Source { slot, venue: self.venue, held: self.held }
    }

    #[inline(always)]
    pub fn trade(&mut self, trade: &Trade, connection: u32, emit: &mut Emit) {
        if trade.flags & flags::BACKFILLED == 0 {
            self.trade_channel.carried_by(connection);
            self.trade_channel.heard(emit.common.recv_time);
            let held = i64::from(trade.held_ms) * MILLISECOND;
            if std::mem::replace(&mut self.held, held) != held {
                emit.signal(|slot| self.source(slot));
            }
        }
        let is_raced = self.trade_channel.is_raced();
        let succession = match trade.ids_used {
            0 => self.tape.unnumbered.admit(trade, connection, true, emit),
            _ => self.tape.admit(trade, is_raced, emit),
        };
        self.take_trade(trade, Some(trade.bought), succession, emit);
        self.release_trades(!is_raced, emit);
    }

    #[inline(always)]
    pub(super) fn release_trades(&mut self, anyway: bool, emit: &mut Emit) {
        while let Some(held) = self.tape.release(anyway) {
            let succession = self.tape.admit(&held, false, emit);
            self.take_trade(&held, Some(held.bought), succession, emit);
        }
        while let Some((held, connection)) = self.tape.unnumbered.release(anyway) {
            let succession = self.tape.unnumbered.admit(&held, connection, false, emit);
            self.take_trade(&held, Some(held.bought), succession, emit);
        }
    }

    #[inline(always)]
    pub fn imported_trade(&mut self, trade: &Trade, emit: &mut Emit) {
        let succession = if trade.ids_used == 0 { Succession::Next } else { self.tape.admit(trade, false, emit) };
        if succession == Succession::Nothing {
            return emit.report(EventKind::Refused, 1, format_args!("trade {} repeats an earlier one", trade.id));
        }
        let bought = match trade.flags & flags::SIDE_INFERRED {
            0 => Some(trade.bought),
            _ => self.enricher.infer_side(trade, &self.quotes),
        };
        if emit.rows.omits_trades
            && succession == Succession::Next
            && trade.on_book
            && let Some(print) = self.enricher.pass(trade, bought, self.bars.has_thresholds(), emit)
        {
            return self.bars.trade(&print, 0, emit);
        }
        self.take_trade(trade, bought, succession, emit);
    }

    /// Does what [`Instrument::imported_trade`] would for as many of the first `records` as only add to open time bars
    /// before `deadline`, and gives how many those are.
    #[inline(always)]
    pub fn tally_imported<T: Imported>(&mut self, records: &[T], deadline: i64) -> usize {
        if self.bars.has_thresholds() || self.sizing != Sizing::Base {
            return 0;
        }
        let (room, Some(first)) = (self.bars.room(), records.first().and_then(T::trade)) else { return 0 };
        let is_plain = first.flags & (flags::SIDE_INFERRED | flags::BACKFILLED) == 0
            && (first.ids_used == 0 || (first.ids_used == 1 && self.tape.next_id() == Some(first.id)));
        let times = room.start..room.end.min(deadline);
        if is_plain && times.contains(&first.time) { self.tally_run(first, records, times.end) } else { 0 }
    }

    #[inline(never)]
    fn tally_run<T: Imported>(&mut self, first: &Trade, records: &[T], end: i64) -> usize {
        let Some(mut run) = Run::new(self.decimals) else { return 0 };
        let kind = |trade: &Trade| u64::from(trade.flags) << 32 | u64::from(trade.ids_used);
        let (mut count, mut enricher) = (0, self.enricher.clone());
        while let Some(trade) = records.get(count).and_then(T::trade)
            && trade.time < end
            && kind(trade) == kind(first)
            && trade.on_book
            && (trade.id.wrapping_sub(count as u64) == first.id || trade.ids_used == 0)
            && run.push(trade).is_some()
        {
            enricher.advance(trade.price);
            count += 1;
        }
        if let Some(last) = records[..count].last().and_then(T::trade) {
            if last.ids_used > 0 {
                self.tape.follow(last.id, last.time);
            }
            self.enricher = enricher;
            self.bars.append(&run.tally(count as u64, first, last));
        }
        count
    }

    #[inline]
    pub fn bars_deadline(&self) -> i64 {
        self.bars.deadline()
    }

    pub fn mid(&mut self, emit: &mut Emit) {
        if let Some(print) = self.mids.take(&self.quotes) {
            self.bars.mid(&print, emit);
        }
    }

    fn take_trade(&mut self, trade: &Trade, bought: Option<bool>, succession: Succession, emit: &mut Emit) {
        match succession {
            Succession::Nothing => return,
            Succession::Next => {}
            Succession::AfterLoss(since) => self.bars.lost(since, trade.time, emit),
            Succession::Recovered => self.tape.gaps.narrow(trade),
        }
        if !trade.on_book {
            return;
        }
        let is_recovered = succession == Succession::Recovered;
        match self.enricher.publish(trade, bought, is_recovered, &self.quotes, self.book_rows.depth(), emit) {
            Some(print) if is_recovered => self.bars.recovered(&print, emit),
            Some(print) => self.bars.trade(&print, i64::from(trade.held_ms) * MILLISECOND, emit),
            None => {
                emit.report(EventKind::Refused, 1, format_args!("the notional of trade {} is out of range", trade.id));
                self.bars.lost(trade.time, trade.time, emit);
            }
        }
    }

    pub fn trades_up_to(&mut self, id: u64, time: i64, seeds: bool, emit: &mut Emit) {
        self.tape.reached(id, time, seeds, emit);
    }

    pub fn backfilled(&mut self, emit: &mut Emit) {
        self.tape.backfilled(emit);
    }

    /// The connection's subscription has ended or is being made again.
    pub(super) fn trades_left(&mut self, connection: u32, emit: &mut Emit) {
        self.tape.unnumbered.interrupt(Some(connection));
        self.release_trades(false, emit);
    }

    pub(super) fn trades_interrupted(&mut self, emit: &mut Emit) {
        self.release_trades(true, emit);
        self.tape.unnumbered.interrupt(None);
        self.bars.disconnected(emit);
    }

    pub(super) fn trades_on_time(&mut self, emit: &mut Emit) {
        if self.tape.has_held_too_long(emit) {
            self.release_trades(true, emit);
        }
        self.tape.gaps.on_time(emit);
        if let Some((from, to)) = self.tape.settle_claim(emit) {
            self.bars.lost(from, to, emit);
        }
    }
}
