//! An instrument's recent trades, for clients that ask what they missed.

use std::collections::VecDeque;
use std::ops::Range;

use super::event::Trade;

const TRADES_KEPT: usize = 10_000;

pub struct TapeQuery {
    pub aggregated: bool,
    pub ids: Range<u64>,
    pub times: Range<i64>,
    pub limit: usize,
    /// Which end to keep when more than `limit` match.
    pub keeps_oldest: bool,
}

impl TapeQuery {
    pub fn latest(limit: usize) -> Self {
        Self { aggregated: false, ids: 0..u64::MAX, times: 0..i64::MAX, limit, keeps_oldest: false }
    }
}

#[derive(Default)]
pub struct Tape(VecDeque<Trade>);

impl Tape {
    pub fn push(&mut self, trade: Trade) {
        if self.0.len() == TRADES_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(trade);
    }

    /// Oldest first.
    pub fn select(&self, query: &TapeQuery) -> Vec<Trade> {
        let matching = self.0.iter().filter(|trade| query.ids.contains(&trade.id) && query.times.contains(&trade.time));
        if query.keeps_oldest {
            return matching.take(query.limit).copied().collect();
        }
        let mut trades: Vec<_> = matching.rev().take(query.limit).copied().collect();
        trades.reverse();
        trades
    }
}
