use std::collections::BTreeMap;

use tickwell_tables::rows::{BOOK_CHANGES, BOOKS, BookChange};

use crate::support::assert_near;
use crate::support::binance::{Script, USDM, time};
use crate::support::inputs::{mixed_market, record};
use crate::support::replay::Replay;
use crate::support::rows::{Row, Sides, ints, nums};
use crate::support::truth::top_at;

#[test]
fn derived_columns_are_over_the_published_levels_only() {
    let mut script = Script::new(USDM, "[book]\nlevels = 2");
    script.snapshot(100, "100:1 99:2 1:1000", "101:3 102:4 900:1000");
    let row = script.last(BOOKS);
    assert_eq!(row.nums(["mid_price", "spread", "depth_imbalance"]), [100.5, 1.0, -0.4]);
    assert_near(row.num("vwap"), 100.9);
    assert_near(row.num("weighted_mid"), (298.0 / 3.0 * 7.0 + 711.0 / 7.0 * 3.0) / 10.0);
}

#[test]
fn an_empty_side_is_null_and_still_valid() {
    let mut script = Script::with_book(USDM, "");
    let row = script.delta(101, "100:0 99:0", "").last(BOOKS);
    assert!(row.is("valid") && row.num("best_bid_price").is_nan() && row.num("mid_price").is_nan());
    assert_eq!(row.num("best_ask_price"), 101.0);
}

#[test]
fn with_an_interval_there_is_one_row_a_period_but_invalidity_shows_at_once() {
    let mut script = Script::with_book(USDM, "[book]\ninterval = '1s'");
    script.at(100).delta(101, "100:5", "").at(900).delta(102, "100:6", "").tick(999).tick(1000).tick(1500).tick(2000);
    assert_eq!(nums(&script[BOOKS], "bid_size"), [1.0, 6.0, 6.0]);
    script.at(2100).delta(110, "100:7", "").tick(3000);
    assert_eq!(ints(&script[BOOKS], "event_time"), [0, 1000, 2000, 2100].map(time));
    assert!(!script.last(BOOKS).is("valid"));
}

/// Keeps a book as a reader would, from its first snapshot on, and gives its best ten after each whole message.
fn rebuild(changes: &[Row]) -> Vec<(&Row, Sides)> {
    let mut sides = [BTreeMap::new(), BTreeMap::new()];
    let begins_snapshot = |row: &Row| row.int("action") as u64 == BookChange::CLEAR && row.int("side") == 1;
    let mut tops = Vec::new();
    for row in changes.iter().skip_while(|row| !begins_snapshot(row)) {
        let ([price, size], sign) = (row.nums(["price", "size"]), row.int("side"));
        let (side, key) = (&mut sides[usize::from(sign < 0)], -sign * price.to_bits() as i64);
        match row.int("action") as u64 {
            BookChange::CLEAR => side.clear(),
            _ if size == 0.0 => drop(side.remove(&key)),
            _ => drop(side.insert(key, (price, size))),
        }
        if row.is("last_in_message") {
            tops.push((row, sides.each_ref().map(|side| side.values().copied().take(10).collect())));
        }
    }
    tops
}

#[test]
fn incremental_rows_rebuild_the_true_book_even_for_a_late_joiner() {
    let (inputs, truths) = record(&mixed_market(10));
    let rows = Replay::all("[book]\nincremental = true\nsnapshot_interval = '2s'", &inputs);
    for truth in truths {
        let own = rows.of(&truth.venue, &truth.symbol);
        let changes = &own[BOOK_CHANGES];
        for (joined_at, at_least) in [(0, 90), (changes.len() / 2, 20)] {
            let tops = rebuild(&changes[joined_at..]);
            assert!(tops.len() >= at_least, "{} books", tops.len());
            for (row, sides) in tops {
                let top = top_at(&truth, row);
                assert_eq!(sides, [top.bids.clone(), top.asks.clone()], "{row:?}");
            }
        }
    }
}
