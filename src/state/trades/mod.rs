//! Each trade once, in the venue's order, with any that were lost reported and asked for.

mod enrich;
mod gaps;
mod mids;
mod repeats;
mod unnumbered;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::flags;

use super::RACE_PATIENCE;
use super::emit::Emit;
use crate::market::{EventKind, MissingTrades, SECOND, Trade};
pub use enrich::Enricher;
use gaps::Gaps;
pub use mids::Mids;
pub use repeats::Repeats;
use unnumbered::Unnumbered;

const MAX_HELD: usize = 4096;

/// For how long a trade that the venue has spoken of may still be on its way.
const CLAIM_PATIENCE: i64 = SECOND;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tape {
    /// The id of the last record, and the latest time of any.
    last: Option<(u64, i64)>,
    pub gaps: Gaps,
    recovered: u64,
    /// Trades from after a gap that another connection may yet fill, by id, and until when they wait.
    held: VecDeque<Trade>,
    held_until: i64,
    /// An id that the venue has reached, its time, and until when we wait for it.
    claim: Option<(u64, i64, i64)>,
    /// Serves in place of all that where ids have no order.
    pub unnumbered: Unnumbered,
}

/// What to do with a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Succession {
    /// It is a repeat, or it is being held.
    Nothing,
    Next,
    /// Trades since that time may be missing.
    AfterLoss(i64),
    /// It was missing.
    Recovered,
}

impl Tape {
    #[inline(always)]
    pub fn admit(&mut self, trade: &Trade, may_hold: bool, emit: &mut Emit) -> Succession {
        match &mut self.last {
            Some((id, time))
                if trade.ids_used == 1 && trade.id.wrapping_sub(*id) == 1 && trade.flags & flags::BACKFILLED == 0 =>
            {
                (*id, *time) = (trade.id, trade.time.max(*time));
                Succession::Next
            }
            _ => self.admit_slowly(trade, may_hold, emit),
        }
    }

    fn admit_slowly(&mut self, trade: &Trade, may_hold: bool, emit: &mut Emit) -> Succession {
        if trade.flags & flags::BACKFILLED != 0 {
            return self.recover(trade.id);
        }
        let Some((last_id, last_time)) = self.last else {
            self.last = Some((trade.id, trade.time));
            return Succession::Next;
        };
        let first_id = trade.id.saturating_sub(u64::from(trade.ids_used) - 1);
        if trade.id <= last_id {
            // A repeat cannot be newer than every trade seen, so a later time means that the ids have started again.
            if trade.time <= last_time || trade.id == last_id {
                return self.recover(trade.id);
            }
            emit.report(EventKind::TradeGap, 0, format_args!("trade ids fell from {last_id} to {}", trade.id));
            (self.claim, self.gaps) = (None, Gaps::default());
        } else if first_id > last_id + 1 {
            if may_hold && self.held.len() < MAX_HELD {
                self.hold(trade, emit);
                return Succession::Nothing;
            }
            self.lose(
                MissingTrades { first_id: last_id + 1, last_id: first_id - 1, from: last_time, to: trade.time },
                emit,
            );
        }
        self.last = Some((trade.id, trade.time.max(last_time)));
        if trade.id > last_id && first_id <= last_id + 1 { Succession::Next } else { Succession::AfterLoss(last_time) }
    }

    /// What a new run keeps: where the series stands. Trades that were held back count as missing again.
    pub fn resumed(&self) -> Self {
        Self { last: self.last, unnumbered: self.unnumbered.resumed(), ..Self::default() }
    }

    pub fn last_time(&self) -> Option<i64> {
        self.last.map(|last| last.1).max(self.unnumbered.last_time)
    }

    /// The id that follows the last.
    #[inline]
    pub fn next_id(&self) -> Option<u64> {
        self.last?.0.checked_add(1)
    }

    /// Trades have followed one another up to this one.
    #[inline]
    pub fn follow(&mut self, id: u64, time: i64) {
        self.last = Some((id, self.last.map_or(time, |last| last.1.max(time))));
    }

    pub fn is_before(&self, id: u64) -> bool {
        self.last.is_none_or(|last| last.0 < id)
    }

    /// A run that was killed went on beyond this state, and published this trade.
    pub fn skip_past(&mut self, id: u64, time: i64) {
        self.follow(id, time);
        self.unnumbered.published(id, time);
    }

    fn lose(&mut self, missing @ MissingTrades { first_id, last_id, .. }: MissingTrades, emit: &mut Emit) {
        let lost = last_id - first_id + 1;
        emit.report(EventKind::TradeGap, lost, format_args!("{lost} trades lost, ids {first_id} to {last_id}"));
        self.gaps.add(missing, emit);
    }

    fn recover(&mut self, id: u64) -> Succession {
        if !self.gaps.take(id) {
            return Succession::Nothing;
        }
        self.recovered += 1;
        Succession::Recovered
    }

    /// A page of backfill has ended.
    pub fn backfilled(&mut self, emit: &mut Emit) {
        self.gaps.page_ended(emit);
        if let count @ 1.. = std::mem::take(&mut self.recovered) {
            emit.report(
                EventKind::Recovered,
                count,
                format_args!("{count} lost trades were published, flagged backfilled"),
            );
        }
    }

    fn hold(&mut self, trade: &Trade, emit: &mut Emit) {
        if self.held.is_empty() {
            self.held_until = emit.common.recv_time + RACE_PATIENCE;
            emit.wake_in(RACE_PATIENCE);
        }
        if let Err(place) = self.held.binary_search_by_key(&trade.id, |held| held.id) {
            self.held.insert(place, *trade);
        }
    }

    /// The next held trade, if nothing is missing before it any more, or if it is to be given `anyway`.
    #[inline(always)]
    pub fn release(&mut self, anyway: bool) -> Option<Trade> {
        let last_id = self.last?.0;
        self.held.pop_front_if(|first| anyway || first.id.saturating_sub(first.ids_used.into()) <= last_id)
    }

    pub fn has_held_too_long(&self, emit: &mut Emit) -> bool {
        (!self.held.is_empty() && emit.is_past(self.held_until)) || self.unnumbered.has_held_too_long(emit)
    }

    /// The venue says that it has reached trade `id`.
    pub fn reached(&mut self, id: u64, time: i64, seeds: bool, emit: &mut Emit) {
        match self.last {
            None if seeds => self.last = Some((id, time)),
            Some((last_id, _)) if id > last_id && self.claim.is_none() => {
                self.claim = Some((id, time, emit.common.recv_time + CLAIM_PATIENCE));
                emit.wake_in(CLAIM_PATIENCE);
            }
            _ => {}
        }
    }

    /// Gives up on trades that were spoken of and have not come, and gives the times between which they happened.
    pub fn settle_claim(&mut self, emit: &mut Emit) -> Option<(i64, i64)> {
        let (id, time, _) = self.claim.take_if(|claim| emit.is_past(claim.2))?;
        let (last_id, last_time) = self.last.filter(|last| last.0 < id)?;
        self.lose(MissingTrades { first_id: last_id + 1, last_id: id, from: last_time, to: time }, emit);
        self.last = Some((id, time.max(last_time)));
        Some((last_time, time))
    }
}
