use tickwell_tables::rows::{BOOKS, TRADES};

use crate::support::binance::{BUY, SELL, SPOT, START, Script, USDM, time};
use crate::support::inputs::{BINANCE_CAPTURES, read, shared};
use crate::support::replay::Replay;
use crate::support::rows::{ints, nums};
use crate::support::{MS, assert_near};

const BARS: &str = "[[bar]]\ntype = 'tick'\nthreshold = 2\n[[bar]]\ntype = 'time'\ninterval = '1s'";

#[test]
fn columns_follow_their_definitions() {
    let mut script = Script::with_book(USDM, "");
    script.at(5).trade("100.1:3", BUY).trade("100.3:0.1", SELL);
    let [first, second] = &script[TRADES] else { panic!() };
    assert!(first.nums(["price_change", "ret", "log_return"]).iter().all(|it| it.is_nan()));
    let sides = ["notional", "trade_direction", "p_buy", "buy_volume", "sell_volume", "signed_volume"];
    assert_eq!(first.nums(sides), [300.3, 1.0, 1.0, 3.0, 0.0, 3.0]);
    assert_eq!(second.nums(sides), [10.03, -1.0, 0.0, 0.0, 0.1, -0.1]);
    assert_eq!(second.nums(["price_change", "effective_spread", "order_book_depth"]), [0.2, 0.4, 10.0]);
    assert_near(second.num("ret"), 2.0 / 1001.0);
    assert_near(second.num("log_return"), (2.0_f64 / 1001.0).ln_1p());
}

#[test]
fn a_trade_joins_the_last_quote_strictly_before_it() {
    let mut script = Script::new(USDM, "");
    script.at(10).quote(1, "100:1", "101:1").trade("101:1", BUY);
    script.at(15).quote(2, "100:2", "101:1").at(20).quote(3, "101:3", "102:1").at(25).quote(4, "101:4", "102:1");
    script.trade_from(20, "101:1", BUY);
    assert!(script[TRADES][0].nums(["mid_price", "quote_age", "effective_spread"]).iter().all(|it| it.is_nan()));
    assert_eq!(script[TRADES][1].nums(["best_bid_size", "mid_price", "quote_age"]), [2.0, 100.5, 5.0 * MS as f64]);
}

#[test]
fn the_join_looks_back_1024_quotes() {
    let mut script = Script::new(USDM, "");
    for id in 1..=1024 {
        script.at(id).quote(id as u64, &format!("100:{id}"), "101:1");
    }
    assert_eq!(script.trade_from(2, "101:1", BUY).last(TRADES).num("best_bid_size"), 1.0);
}

#[test]
fn a_trade_does_not_join_a_quote_from_before_the_book_broke() {
    let mut script = Script::with_book(USDM, "");
    let trade = script.at(5).delta(110, "100:1", "").at(9).trade("101:1", BUY).last(TRADES);
    assert!(trade.nums(["mid_price", "order_book_depth"]).iter().all(|it| it.is_nan()));
}

#[test]
fn real_trades_are_at_or_through_their_joined_quote() {
    for path in BINANCE_CAPTURES[1..].iter().filter_map(|name| shared(name)) {
        let rows = Replay::all("", &read(&path));
        let at_or_through = rows[TRADES].iter().filter(|row| match row.int("trade_direction") {
            1 => row.num("price") >= row.num("best_ask_price"),
            _ => row.num("price") <= row.num("best_bid_price"),
        });
        let share = at_or_through.count() as f64 / rows[TRADES].len() as f64;
        assert!(share >= 0.985, "{share} in {}", path.display());
    }
}

#[test]
fn trades_lost_over_a_disconnect_are_counted_and_their_bars_are_incomplete() {
    let mut script = Script::new(SPOT, BARS);
    script.next_trade_id = 98;
    script.trade("100:1", BUY).at(1000).trade("100:1", BUY).at(1100).trade("100:1", BUY).reconnect().next_trade_id =
        140;
    for now in [2500, 3000, 3100] {
        script.at(now).trade("100:1", BUY);
    }
    script.tick(5000);
    assert_eq!(ints(&script.events("trade_gap"), "count"), [39]);
    assert_eq!(ints(&script["cdm_tick_bars"], "complete"), [1, 0, 1]);
    assert_eq!(ints(&script["cdm_time_bars"], "complete"), [0, 0, 0, 1]);
}

#[test]
fn a_repeated_trade_appears_once() {
    let mut script = Script::new(SPOT, "");
    script.trade("100:1", BUY).at(1).trade("101:1", BUY).at(9).next_trade_id = 1;
    script.trade_from(0, "100:1", BUY).trade_from(1, "101:1", BUY).trade("102:1", BUY);
    assert_eq!(ints(&script[TRADES], "trade_id"), [1, 2, 3]);
    assert!(script.troubles().is_empty());
}

#[test]
fn zero_price_and_off_book_records_are_no_trades_and_no_gap() {
    let mut script = Script::new(USDM, BARS);
    script.trade("100:1", BUY).trade("0:0", SELL);
    for (fill, kind) in [("0:0", "NA"), ("50:1", "INSURANCE_FUND"), ("50:1", "ADL"), ("101:1", "RPI")] {
        script.record("trade", 0, fill, SELL, &format!(r#","X":"{kind}""#));
    }
    assert_eq!(ints(&script[TRADES], "trade_id"), [1, 6]);
    assert_eq!(ints(&script[TRADES], "retail"), [0, 1]);
    assert_eq!(script.last("cdm_tick_bars").nums(["low", "complete"]), [100.0, 1.0]);
    assert!(script.troubles().is_empty());
}

#[test]
fn fills_and_aggregates_never_share_a_series() {
    for (setting, sizes, aggregated) in [("fills", [1.0, 2.0], 0), ("aggregated", [10.0, 20.0], 1)] {
        let feed = format!("[[feed]]\nvenue = '{USDM}'\nsymbols = ['BTCUSDT']\ntrades = '{setting}'");
        let mut script = Script::unconnected(USDM, &feed);
        script.open("trade aggTrade").trade("100:1", BUY).trade("100:2", BUY).next_trade_id = 700;
        script.aggregate("100:10", BUY).aggregate("100:20", BUY);
        assert_eq!(nums(&script[TRADES], "size"), sizes);
        assert_eq!(ints(&script[TRADES], "aggregated"), [aggregated; 2]);
        assert!(script.troubles().is_empty());
    }
}

#[test]
fn losing_the_trade_connection_leaves_the_book_valid() {
    let mut script = Script::unconnected(USDM, "");
    script.open("depth bookTicker").snapshot(100, "100:1", "101:1").connection = 2;
    script.open("aggTrade").aggregate("100:1", BUY).close();
    assert_eq!(ints(&script[BOOKS], "valid"), [1]);
}

#[test]
fn a_bare_message_in_microseconds_with_an_escaped_symbol_is_read() {
    let (mut script, micros) = (Script::unconnected(SPOT, ""), START * 1000 + 7);
    script.recv(&format!(
        r#"{{"e":"trade","E":{micros},"s":"\u5e01USDT","t":1,"p":"4.8e-7","q":"2","T":{micros},"m":true}}"#
    ));
    let own = script.of(SPOT, "币USDT");
    assert_eq!((own.last(TRADES).int("event_time"), own.last(TRADES).num("price")), (time(0) + 7000, 0.00000048));
}
