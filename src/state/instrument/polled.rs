//! The trades and quotes of an instrument that has no feed.

use tickwell_tables::Row;
use tickwell_tables::rows::{self, Header};

use super::Instrument;
use crate::market::{EventKind, Mark, Top, Trade};
use crate::state::emit::Emit;
use crate::state::polls::own_time;
use crate::state::quotes::{QuoteUpdate, Source};
use crate::state::{QUOTES, Rules, TRADES, TableId};
use crate::venue::POLLED;

impl Instrument {
    pub fn is_polled(&self) -> bool {
        self.venue == Some(POLLED)
    }

    pub fn polled_trade(&mut self, trade: &Trade, emit: &mut Emit) {
        let mark = Mark::of_trade(trade.id, trade.price.to_f64(), trade.size.to_f64());
        self.loaded.note(rows::TRADES, Some(trade.time), mark);
        self.imported_trade(trade, emit);
    }

    pub fn polled_trades_lost(&mut self, from: i64, to: i64, emit: &mut Emit) {
        emit.report(
            EventKind::TradeGap,
            0,
            format_args!("the poll may have missed trades since the last that it loaded"),
        );
        self.bars.lost(from, to, emit);
    }

    pub fn polled_quote(&mut self, time: Option<i64>, top: Top, is_repeat: bool, emit: &mut Emit) {
        if !is_repeat {
            self.loaded.note(rows::QUOTES, time, Mark::of_top(&top));
        }
        let when = emit.when(time);
        // The poll has put them in order, so none is to be taken for out of date.
        let source = Source::Book { ids_restarted: true };
        let update = QuoteUpdate { top, update_id: when.time as u64, when, as_of: when.time, complete: true, source };
        self.quotes.update(&update, emit);
    }

    /// The bars have had a repeat before.
    pub fn polled_mid(&mut self, is_repeat: bool, emit: &mut Emit) {
        if is_repeat { _ = self.mids.take(&self.quotes) } else { self.mid(emit) }
    }

    pub fn polled_quote_stale(&mut self, emit: &mut Emit) {
        self.quotes.invalidate(emit.now(), emit);
    }

    /// The earlier run was killed, and had published `row` beyond the state that this one resumes from.
    pub fn skip_polled(&mut self, table: TableId, row: &[u64], rules: &Rules) {
        let time = own_time(Header::of(row));
        if let Some(rule) = rules.polls.table(table) {
            self.loaded.skip_past(rule, row);
        } else if self.is_polled() && table == TRADES {
            let rows::Trade { trade_id, price, size, .. } = Row::from_words(row);
            self.loaded.note(rows::TRADES, time, Mark::of_trade(trade_id, price, size));
        } else if self.is_polled() && table == QUOTES && Header::of(row).valid == 1 {
            let rows::Quote { best_bid_price, best_bid_size, best_ask_price, best_ask_size, .. } = Row::from_words(row);
            let mark = Mark::of_quote([best_bid_price, best_bid_size, best_ask_price, best_ask_size]);
            self.loaded.note(rows::QUOTES, time, mark);
        }
    }
}
