//! Bybit's trade ids have no order, so only the subscriptions that bring them can show that none is missing.

use tickwell::capture::Kind;
use tickwell_tables::rows::TRADES;

use crate::support::binance::{START, Script};
use crate::support::rows::ints;

/// Connection 1 has brought trade 7, and then connection 2 has subscribed.
fn two_connections() -> Script {
    let mut script = Script::unconnected("bybit-spot", "");
    subscribe(&mut script, 1);
    trade(&mut script, 1, (7, 0));
    subscribe(&mut script, 2);
    script
}

fn subscribe(script: &mut Script, connection: u32) {
    script.connection = connection;
    script.input(Kind::Subscribed, "quotes:BTCUSDT\tfills:BTCUSDT");
}

/// A trade is an id and a time.
fn trade(script: &mut Script, connection: u32, (id, ms): (u32, i64)) {
    let time = START + ms;
    let data = format!(r#"{{"T":{time},"s":"BTCUSDT","S":"Buy","v":"1","p":"100","i":"{id}"}}"#);
    (script.connection, script.now) = (connection, script.now.max(ms));
    script.recv(&format!(r#"{{"topic":"publicTrade.BTCUSDT","type":"snapshot","ts":{time},"data":[{data}]}}"#));
}

fn close(script: &mut Script, connection: u32) {
    script.connection = connection;
    script.close();
}

/// The ids that were published, and how often a loss was reported.
fn outcome(script: &Script) -> (Vec<i64>, usize) {
    (ints(&script[TRADES], "trade_id"), script.events("trade_gap").len())
}

#[test]
fn a_handover_is_seamless_if_both_connections_have_brought_one_trade() {
    let mut script = two_connections();
    trade(&mut script, 2, (3, 100));
    trade(&mut script, 1, (4, 50));
    trade(&mut script, 1, (3, 100));
    close(&mut script, 1);
    trade(&mut script, 2, (5, 200));
    assert_eq!(outcome(&script), (vec![7, 4, 3, 5], 0));
}

#[test]
fn a_handover_is_doubted_if_the_old_connection_brought_only_other_channels() {
    let mut script = two_connections();
    script.connection = 1;
    let data = r#"{"s":"BTCUSDT","b":[["100","1"]],"a":[["101","1"]],"u":1,"seq":1}"#;
    script.recv(&format!(r#"{{"topic":"orderbook.1.BTCUSDT","type":"snapshot","ts":{START},"data":{data}}}"#));
    close(&mut script, 1);
    trade(&mut script, 2, (3, 100));
    assert_eq!(outcome(&script), (vec![7, 3], 1));
}

#[test]
fn a_new_connection_waits_only_briefly_for_a_silent_one_and_what_that_brings_later_is_backfill() {
    let mut script = two_connections();
    trade(&mut script, 2, (3, 100));
    assert_eq!(outcome(script.tick(340)), (vec![7], 0));
    assert_eq!(outcome(script.tick(360)), (vec![7, 3], 1));
    // A repeat from before the loss vouches for nothing.
    trade(&mut script, 1, (7, 0));
    trade(&mut script, 1, (4, 50));
    trade(&mut script, 1, (3, 100));
    trade(&mut script, 1, (5, 400));
    assert_eq!((outcome(&script), ints(&script[TRADES], "backfilled")), ((vec![7, 3, 4, 5], 1), vec![0, 0, 1, 0]));
}

#[test]
fn subscribing_again_on_the_same_connection_is_doubted() {
    let mut script = two_connections();
    close(&mut script, 2);
    subscribe(&mut script, 1);
    trade(&mut script, 1, (3, 100));
    assert_eq!(outcome(&script), (vec![7, 3], 1));
}

#[test]
fn a_trade_that_crossed_a_new_subscription_on_the_wire_does_not_vouch_for_it() {
    let mut script = Script::unconnected("bybit-spot", "");
    subscribe(&mut script, 1);
    subscribe(&mut script, 1);
    trade(&mut script, 1, (7, 0));
    script.recv(r#"{"success":true,"ret_msg":"","conn_id":"1","op":"unsubscribe"}"#);
    trade(&mut script, 1, (3, 100));
    assert_eq!(outcome(&script), (vec![7, 3], 1));
}
