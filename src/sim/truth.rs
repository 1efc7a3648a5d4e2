//! What really happened in a synthetic market, for tests to hold a client against.

use std::collections::BTreeMap;

use super::book::Top;
use super::event::{Channel, Event, Trade};
use super::market::Profile;

/// One instrument's history. A live server sends the same ids, prices and sizes at any speed.
/// Sizes are in the base asset; an inverse contract's are its notional divided by the price.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Truth {
    pub venue: String,
    pub symbol: String,
    /// Single fills. Bybit linear has the id in the last twelve hex digits of its UUID.
    pub trades: Vec<TrueTrade>,
    /// Binance's `aggTrade` and OKX's `trades`, under the venue's id for each.
    pub aggregates: Vec<TrueTrade>,
    /// The venue's time of each of those, by id. A live server has others, as it follows the wall clock.
    pub trade_times: BTreeMap<u64, i64>,
    pub aggregate_times: BTreeMap<u64, i64>,
    /// Stored at each update id that changed it. That is Binance's `u`, OKX's `seqId` and Bybit's `seq`.
    /// Coinbase and Kraken do not send it: see `published_tops`.
    pub tops: BTreeMap<u64, Top>,
    /// The update id at which each delta ended. On Bybit, whose depths keep different intervals, of `orderbook.50`.
    pub published: Vec<u64>,
    /// The values at the opening, and then once a second. Empty unless the instrument is a perpetual.
    pub funding: Vec<TrueFunding>,
    pub liquidations: Vec<TrueLiquidation>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrueTrade {
    pub id: u64,
    pub price: f64,
    pub size: f64,
    /// Whether the aggressor bought.
    pub bought: bool,
}

/// The next funding time is not here, as it follows the clock: the next multiple of 8 hours since the epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrueFunding {
    pub mark_price: f64,
    pub index_price: f64,
    pub funding_rate: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrueLiquidation {
    pub price: f64,
    pub size: f64,
    /// Whether the forced order bought, closing a short position.
    pub bought: bool,
}

impl Truth {
    /// The best levels at an update id from the opening on.
    pub fn top_at(&self, update_id: u64) -> Option<&Top> {
        self.tops.range(..=update_id).next_back().map(|(_, top)| top)
    }

    /// Every top that a subscriber to depth can see, in order and without repeats, from the opening book on.
    /// An in-stream snapshot is always one of them.
    pub fn published_tops(&self) -> Vec<&Top> {
        let later = self.published.iter().filter_map(|&update_id| self.top_at(update_id));
        let mut tops: Vec<_> = self.tops.values().take(1).chain(later).collect();
        tops.dedup();
        tops
    }

    /// Leaves out the trades that `Fault::ZeroTrade` has replaced, as [`Stats`](super::Stats) lists them.
    pub fn forget_trades(&mut self, ids: &[u64]) {
        for trades in [&mut self.trades, &mut self.aggregates] {
            trades.retain(|trade| !ids.contains(&trade.id));
        }
    }

    pub(super) fn note(&mut self, profile: &Profile, channel: &Channel, event: &Event) {
        let trade = |trade: &Trade| {
            let (price, size) = profile.in_base((trade.price, trade.size));
            TrueTrade { id: trade.id, price, size, bought: trade.bought }
        };
        match *event {
            Event::Fills(ref fills) => {
                self.trades.extend(fills.iter().map(trade));
                self.trade_times.extend(fills.iter().map(|fill| (fill.id, fill.time)));
            }
            Event::Aggregate(ref aggregate) => {
                self.aggregates.push(trade(aggregate));
                self.aggregate_times.insert(aggregate.id, aggregate.time);
            }
            Event::Delta(ref delta) if *channel == Channel::Depth(profile.habits.depths[0].levels) => {
                self.published.push(delta.last_id);
            }
            Event::Funding { current, .. } => self.funding.push(TrueFunding {
                mark_price: current.mark_price.to_f64(),
                index_price: current.index_price.to_f64(),
                funding_rate: current.rate as f64 / 1e8,
            }),
            Event::Liquidation { price, size, bought } => {
                let (price, size) = profile.in_base((price, size));
                self.liquidations.push(TrueLiquidation { price, size, bought });
            }
            _ => {}
        }
    }
}
