//! Holds one instrument's rows against what happened in the simulated market.

use tickwell::sim::{Top, TrueTrade, Truth};
use tickwell_tables::rows::{BOOKS, QUOTES, TRADES};

use super::rows::{Published, Row, ints};

pub fn top_at<'a>(truth: &'a Truth, row: &Row) -> &'a Top {
    truth.tops.range(..=row.int("update_id") as u64).next_back().expect("a row from before the market opened").1
}

/// No valid row differs from the truth, and every trade from the first published to the last is published once or
/// reported lost. The tables need ten levels and single fills.
pub fn assert_true(published: &Published, truth: &Truth) {
    let own = published.of(&truth.venue, &truth.symbol);
    for table in [BOOKS, QUOTES] {
        let valid: Vec<_> = own[table].iter().filter(|row| row.is("valid")).cloned().collect();
        assert!(!valid.is_empty(), "{table} has no valid row of {}", truth.symbol);
        assert!(ints(&valid, "update_id").is_sorted(), "{table} steps back");
        for row in valid.iter().filter(|row| row.is("complete")) {
            let Top { bids, asks } = top_at(truth, row);
            if table == BOOKS {
                assert_eq!(row.sides(), [bids.clone(), asks.clone()], "{row:?}");
            } else {
                let quote = row.nums(["best_bid_price", "best_bid_size", "best_ask_price", "best_ask_size"]);
                assert_eq!(quote, [bids[0].0, bids[0].1, asks[0].0, asks[0].1], "{row:?}");
            }
        }
    }
    for row in &own[TRADES] {
        let (id, [price, size]) = (row.int("trade_id") as u64, row.nums(["price", "size"]));
        let trade = TrueTrade { id, price, size, bought: row.int("trade_direction") == 1 };
        assert_eq!(trade, truth.trades[(id - truth.trades[0].id) as usize]);
    }
    let ids = ints(&own[TRADES], "trade_id");
    let holes: Vec<_> = ids.windows(2).map(|pair| pair[1] - pair[0] - 1).filter(|&lost| lost != 0).collect();
    assert_eq!(holes, ints(&own.events("trade_gap"), "count"), "trades missing, and trades reported lost");
}

/// The rows reach the last trade and the last book.
pub fn has_ended(published: &Published, truth: &Truth) -> bool {
    let own = published.of(&truth.venue, &truth.symbol);
    let Top { bids, asks } = truth.tops.values().next_back().unwrap();
    own[TRADES].last().map(|row| row.int("trade_id") as u64) == truth.trades.last().map(|trade| trade.id)
        && own[BOOKS].last().is_some_and(|row| row.sides() == [bids.clone(), asks.clone()])
}
