//! The rows of `cdm_trade_enriched`.

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{self, Header, flags};

use crate::market::{Decimal, Top, Trade, nearest_f64};
use crate::state::TRADES;
use crate::state::bars::Print;
use crate::state::emit::{Emit, When};
use crate::state::quotes::{self, Quotes};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Enricher {
    last_price: Option<Decimal>,
    /// The last price that differed from it, or zero.
    #[serde(default)]
    earlier_price: Decimal,
}

impl Enricher {
    /// Whether the aggressor bought, by Lee and Ready: the side of the mid price, or else the last change of price.
    pub fn infer_side(&self, trade: &Trade, quotes: &Quotes) -> Option<bool> {
        let top = quotes.before(trade.time).map(|quote| quote.1).filter(|top| top.is_two_sided());
        let by_quote = top.map(|top| twice_above_mid(trade.price, top).0).filter(|&above| above != 0);
        let differs = |other: &Decimal| other.is_positive() && *other != trade.price;
        let by_tick =
            || [self.last_price?, self.earlier_price].into_iter().find(differs).map(|other| trade.price > other);
        by_quote.map(|above| above > 0).or_else(by_tick)
    }

    /// Gives the price before.
    #[inline(always)]
    pub fn advance(&mut self, price: Decimal) -> Option<Decimal> {
        let previous = self.last_price.replace(price);
        let last = previous.unwrap_or_default();
        self.earlier_price = std::hint::select_unpredictable(last == price, self.earlier_price, last);
        previous
    }

    /// The trade as the bars need it, with no row. Its return is left at 0 unless it `has_return`.
    #[inline(always)]
    pub fn pass(&mut self, trade: &Trade, bought: Option<bool>, has_return: bool, emit: &mut Emit) -> Option<Print> {
        let print = print(trade, bought, emit)?;
        let previous = self.advance(trade.price).filter(|_| has_return);
        Some(Print { log_return: previous.map_or(0.0, |previous| returns(trade.price, previous).2), ..print })
    }

    /// Publishes the trade, and gives it as the bars need it. `None` if its notional is out of range.
    #[inline]
    pub fn publish(
        &mut self,
        trade: &Trade,
        bought: Option<bool>,
        is_recovered: bool,
        quotes: &Quotes,
        depth: f64,
        emit: &mut Emit,
    ) -> Option<Print> {
        let print @ Print { price, .. } = print(trade, bought, emit)?;
        let size = emit.sizing.size(price, trade.size);
        // A recovered trade stands outside the series, and the book is no longer the one that it met.
        let (previous, depth) = if is_recovered { (None, f64::NAN) } else { (self.advance(trade.price), depth) };
        let (price_change, ret, log_return) =
            previous.map_or((f64::NAN, f64::NAN, f64::NAN), |previous| returns(trade.price, previous));
        let (quote_age, top) = match quotes.before(trade.time) {
            Some((time, top)) if *top != Top::default() => ((trade.time - time) as f64, *top),
            _ => (f64::NAN, Top::default()),
        };
        let quote = quotes::columns(&top, emit.sizing);
        let p_buy = bought.map_or(0.5, |bought| u8::from(bought).into());
        let (buy_volume, sell_volume) = (p_buy * size, (1.0 - p_buy) * size);
        let header = emit.header(When::exactly(trade.time));
        emit.row(
            TRADES,
            &rows::Trade {
                header: Header {
                    flags: header.flags | trade.flags | if is_recovered { flags::BACKFILLED } else { 0 },
                    ..header
                },
                trade_id: trade.id,
                price,
                size,
                notional: emit.sizing.notional(trade.price, trade.size),
                trade_direction: bought.map_or(0, |bought| if bought { 1 } else { -1 }),
                p_buy,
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
        Some(Print { log_return: if log_return.is_nan() { 0.0 } else { log_return }, ..print })
    }
}

#[inline(always)]
fn print(trade: &Trade, bought: Option<bool>, emit: &mut Emit) -> Option<Print> {
    let (size, notional) = emit.sizing.amounts(trade.price, trade.size)?;
    emit.note_decimals(trade.price.decimals(), trade.size.decimals());
    Some(Print { time: trade.time, price: trade.price.to_f64(), size, notional, bought, log_return: 0.0 })
}

/// The change of price, the return and the log return.
#[inline(always)]
fn returns(price: Decimal, previous: Decimal) -> (f64, f64, f64) {
    if price == previous {
        return (0.0, 0.0, 0.0);
    }
    let change = price.sum_and_difference(previous).1;
    let ret = change / previous.to_f64();
    // The system's logarithm differs between machines, and replay must not.
    (change, ret, libm::log1p(ret))
}

#[inline]
fn effective_spread(price: Decimal, top: &Top) -> f64 {
    if !top.is_two_sided() {
        return f64::NAN;
    }
    let (units, decimals) = twice_above_mid(price, top);
    nearest_f64(units.abs(), decimals)
}

/// Exactly, as units and decimals.
#[inline(always)]
fn twice_above_mid(price: Decimal, top: &Top) -> (i128, u32) {
    let decimals = price.decimals().max(top.bid.price.decimals()).max(top.ask.price.decimals());
    (2 * price.scaled(decimals) - top.bid.price.scaled(decimals) - top.ask.price.scaled(decimals), decimals)
}
