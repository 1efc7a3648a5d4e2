use tickwell_tables::rows::{BOOKS, QUOTES, TRADES};

use crate::support::assert_contains;
use crate::support::binance::{BUY, SPOT, Script, USDM, ladder};
use crate::support::rows::ints;

/// Valid books of ETHUSDT and BTCUSDT. Further messages are BTCUSDT's.
fn two_books() -> Script {
    let mut script = Script::with_book(USDM, "");
    script.symbol = "ETHUSDT";
    script.open("depth").snapshot(100, "10:1", "11:1").symbol = "BTCUSDT";
    script
}

#[track_caller]
fn assert_only_btc_resyncs(script: &Script) {
    assert_eq!(ints(&script.of(USDM, "BTCUSDT")[BOOKS], "valid"), [1, 0]);
    assert_eq!(ints(&script.of(USDM, "BTCUSDT").events("refused"), "count"), [1]);
    assert_eq!(ints(&script.of(USDM, "ETHUSDT")[BOOKS], "valid"), [1]);
    assert_eq!(script.requests(), 3);
}

#[test]
fn a_delta_with_a_bad_level_costs_its_own_instrument_a_resync() {
    for bad in ["x:1", "98:", "98:-1", "0:1", "-98:1", "98", "NaN:1", "1e99:1", "98:1\"", "0.000000000000000001:1"] {
        let mut script = two_books();
        assert_only_btc_resyncs(script.delta(101, &format!("100:5 {bad}"), ""));
    }
}

#[test]
fn a_large_message_is_loaded_and_one_over_the_limit_is_refused_by_name() {
    let mut script = two_books();
    script.delta(101, &format!("100:5 {}", "1:0 ".repeat(1_700_000)), "");
    assert_only_btc_resyncs(&script);
    assert_contains(script.events("refused")[0].text("detail"), &["over the limit of 16 MiB"]);
    script.delta(102, "100:6", &ladder(1000..400_000)).snapshot(101, "100:5", "101:1");
    assert!(script.inputs[script.inputs.len() - 2].payload.len() > 5_000_000);
    assert_eq!(script.last(BOOKS).levels("ask")[..2], [(101.0, 1.0), (1000.0, 1.0)]);
}

#[test]
fn garbage_is_reported_and_touches_no_book() {
    let deep = "[".repeat(100_000);
    let garbage = ["", "{", "null", "42", "<html>", r#"{"e":"trade"}"#, r#"{"e":"trade"}}"#, "\u{1b}[2J", &deep];
    let mut script = two_books();
    garbage.iter().for_each(|text| _ = script.recv(text));
    assert_eq!(script.troubles(), ["refused"; 9]);
    assert!(script.events("refused").iter().all(|event| !event.text("detail").contains(char::is_control)));
    assert_eq!(ints(&script[BOOKS], "valid"), [1, 1]);
}

#[test]
fn a_bad_trade_or_quote_gives_no_row() {
    let mut script = Script::new(SPOT, "");
    script.trade("100:1", BUY).trade("abc:1", BUY).trade("100:-1", BUY).trade("100:1", BUY);
    script.quote(1, "-1:1", "101:1").quote(2, "0:1", "101:1").quote(3, "100:1", "101:x");
    assert_eq!(ints(&script[TRADES], "trade_id"), [1, 4]);
    assert_eq!(ints(&script.events("trade_gap"), "count"), [2]);
    assert_eq!((script[QUOTES].len(), script.events("refused").len()), (0, 5));
}

#[test]
fn an_unreadable_snapshot_is_reported_and_asked_for_again() {
    let mut script = Script::new(SPOT, "");
    script.response("depth?symbol=BTCUSDT", r#"{"code":-1003,"msg":"Too many requests"}"#);
    assert_eq!((script.troubles(), script.requests(), script[BOOKS].len()), (vec!["refused"], 2, 0));
}

#[test]
fn unknown_channels_and_fields_are_counted_and_skipped() {
    let mut script = Script::with_book(USDM, "");
    script.data("indexPrice", r#""e":"indexPriceUpdate","p":"1.5","r":-0.25"#);
    script.data("depth5", r#""e":"depthUpdate","U":101,"u":101,"pu":100,"b":[["1","1"]],"a":[]"#);
    script.record("trade", 0, "100:1", BUY, r#","new":{"p":"7","list":[1.5,null]}"#);
    let rows = script.end();
    assert_eq!(ints(&rows.events("skipped"), "count").iter().sum::<i64>(), 3);
    assert_eq!((rows[BOOKS].len(), rows.last(TRADES).num("price")), (1, 100.0));
    assert!(rows.troubles().is_empty());
}

#[test]
fn the_venues_own_complaint_is_passed_on() {
    let mut script = Script::new(SPOT, "");
    script.recv(r#"{"code":2,"msg":"too many parameters"}"#).recv(r#"{"error":{"code":3,"msg":"bad JSON"},"id":1}"#);
    assert_contains(script.events("failed")[0].text("detail"), &["too many parameters"]);
    assert_contains(script.events("failed")[1].text("detail"), &["bad JSON"]);
}
