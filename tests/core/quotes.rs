use tickwell_tables::rows::QUOTES;

use crate::support::binance::{BUY, SPOT, Script, USDM};
use crate::support::rows::{ints, nums};

#[test]
fn derived_columns_follow_their_definitions() {
    let mut script = Script::new(USDM, "");
    let row = script.quote(1, "100:1", "101:3").last(QUOTES);
    assert_eq!(row.nums(["mid_price", "spread", "micro_price", "book_imbalance"]), [100.5, 1.0, 100.25, -0.5]);
    assert_eq!(script.quote(2, "61800.2:1", "61800.3:1").last(QUOTES).num("spread"), 0.1);
}

#[test]
fn the_higher_update_id_wins_whichever_channel_brings_it() {
    for venue in [SPOT, USDM] {
        let mut script = Script::with_book(venue, "");
        script.quote(102, "100:7", "101:3").delta(101, "100:6", "").delta(102, "100:7", "");
        script.delta(103, "100:8", "").quote(102, "100:7", "101:3").quote(104, "100:8", "101:3");
        assert_eq!(ints(&script[QUOTES], "update_id"), [100, 102, 103]);
        assert_eq!(nums(&script[QUOTES], "best_bid_size"), [1.0, 7.0, 8.0]);
    }
}

#[test]
fn a_slow_local_clock_does_not_make_an_untimed_quote_step_back() {
    let mut script = Script::unconnected(SPOT, "");
    script.offset = -8000;
    script.open("depth bookTicker").snapshot(100, "100:1", "101:3");
    script.quote(102, "100:7", "101:3").delta(101, "100:6", "");
    assert_eq!(ints(&script[QUOTES], "update_id"), [100, 102]);
    assert!(script.troubles().is_empty());
}

#[test]
fn a_backlog_does_not_make_an_untimed_quote_step_back() {
    let mut script = Script::with_book(SPOT, "");
    script.trade("100:1", BUY).offset = 6000;
    script.delta(101, "100:6", "").delta(102, "100:7", "").quote(101, "100:6", "101:3");
    assert_eq!(ints(&script[QUOTES], "update_id"), [100, 101, 102]);
}

#[test]
fn one_wild_update_id_does_not_freeze_the_quote() {
    for venue in [SPOT, USDM] {
        let mut script = Script::with_book(venue, "");
        script.delta(101, "100:2", "").quote(999_999_999, "100:3", "101:3").at(6000).delta(102, "100:4", "");
        assert_eq!(script.last(QUOTES).num("best_bid_size"), 4.0);
        assert_eq!(script.troubles(), ["gap"]);
    }
}

#[test]
fn a_crossed_quote_and_a_dead_connection_are_invalid() {
    let mut script = Script::new(USDM, "");
    script.quote(1, "100:1", "101:1").quote(2, "101:1", "101:1").quote(3, "100:1", "101:1").close();
    assert_eq!(ints(&script[QUOTES], "valid"), [1, 0, 1, 0]);
    assert!(script.last(QUOTES).num("best_bid_price").is_nan());
    assert_eq!(script.troubles(), ["crossed", "disconnect"]);
}
