//! `cdm_trade_enriched`: each trade once, in the venue's order, with any that were lost reported.

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{self, Header};

use super::TRADES;
use super::bars::Print;
use super::emit::{Emit, When};
use super::quotes::{self, Quotes};
use crate::market::{Amount, Decimal, EventKind, Top, Trade, nearest_f64};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tape {
    /// The id of the last record, and the latest time of any.
    last: Option<(u64, i64)>,
    last_price: Option<Decimal>,
}

/// How a record follows the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Succession {
    Repeat,
    Next,
    /// Trades since that time may be missing.
    AfterLoss(i64),
}

impl Tape {
    #[inline]
    pub fn admit(&mut self, trade: &Trade, emit: &mut Emit) -> Succession {
        let Some((last_id, last_time)) = self.last else {
            self.last = Some((trade.id, trade.time));
            return Succession::Next;
        };
        // A repeat cannot be newer than every trade seen, so a later time means that the ids have started again.
        if trade.id <= last_id && (trade.time <= last_time || trade.id == last_id) {
            return Succession::Repeat;
        }
        self.last = Some((trade.id, trade.time.max(last_time)));
        let id = trade.id;
        match id.checked_sub(last_id) {
            Some(1) => return Succession::Next,
            Some(step) => {
                let lost = step - 1;
                emit.report(
                    EventKind::TradeGap,
                    lost,
                    format_args!("{lost} trades lost between ids {last_id} and {id}"),
                );
            }
            None => emit.report(EventKind::TradeGap, 0, format_args!("trade ids fell from {last_id} to {id}")),
        }
        Succession::AfterLoss(last_time)
    }

    /// Publishes the trade, and gives it as the bars need it. `None` if its notional is out of range.
    #[inline]
    pub fn publish(&mut self, trade: &Trade, quotes: &Quotes, depth: f64, emit: &mut Emit) -> Option<Print> {
        let notional = Amount::product(trade.price, trade.size)?;
        let (price, size) = (trade.price.to_f64(), trade.size.to_f64());
        let (price_change, ret, log_return) = match self.last_price.replace(trade.price) {
            None => (f64::NAN, f64::NAN, f64::NAN),
            Some(previous) if previous == trade.price => (0.0, 0.0, 0.0),
            Some(previous) => {
                let change = trade.price.sum_and_difference(previous).1;
                let ret = change / previous.to_f64();
                // The system's logarithm differs between machines, and replay must not.
                (change, ret, libm::log1p(ret))
            }
        };
        let (quote_age, top) = match quotes.before(trade.time) {
            Some((time, top)) if *top != Top::default() => ((trade.time - time) as f64, *top),
            _ => (f64::NAN, Top::default()),
        };
        let quote = quotes::columns(&top);
        let (buy_volume, sell_volume) = if trade.bought { (size, 0.0) } else { (0.0, size) };
        let header = emit.header(When::exactly(trade.time));
        emit.note_decimals(trade.price.decimals(), trade.size.decimals());
        emit.row(
            TRADES,
            &rows::Trade {
                header: Header { flags: header.flags | trade.flags, ..header },
                trade_id: trade.id,
                price,
                size,
                notional: trade.price.product(trade.size),
                trade_direction: if trade.bought { 1 } else { -1 },
                p_buy: f64::from(u8::from(trade.bought)),
                buy_volume,
                sell_volume,
                signed_volume: buy_volume - sell_volume,
                price_change,
                ret,
                log_return,
                best_bid_price: quote.best_bid_price,
                best_bid_size: quote.best_bid_size,
                best_ask_price: quote.best_ask_price,
                best_ask_size: quote.best_ask_size,
                mid_price: quote.mid_price,
                spread: quote.spread,
                micro_price: quote.micro_price,
                book_imbalance: quote.book_imbalance,
                quote_age,
                effective_spread: effective_spread(trade.price, &top),
                order_book_depth: depth,
            },
        );
        let log_return = if log_return.is_nan() { 0.0 } else { log_return };
        Some(Print { time: trade.time, price, size: trade.size.into(), notional, bought: trade.bought, log_return })
    }
}

#[inline]
fn effective_spread(price: Decimal, top: &Top) -> f64 {
    if !top.is_two_sided() {
        return f64::NAN;
    }
    let decimals = price.decimals().max(top.bid.price.decimals()).max(top.ask.price.decimals());
    let twice_the_distance =
        2 * price.scaled(decimals) - top.bid.price.scaled(decimals) - top.ask.price.scaled(decimals);
    nearest_f64(twice_the_distance.abs(), decimals)
}
