use tickwell_tables::rows::{INSTRUMENT_STATUS, INSTRUMENTS, TRADES};

use crate::support::binance::{BUY, Script, USDM};
use crate::support::rows::{ints, nums};

fn listing(status: &str, tick: &str) -> String {
    format!(
        r#"{{"symbols":[{{"symbol":"BTCUSDT","status":"{status}","contractType":"PERPETUAL","baseAsset":"BTC",
        "quoteAsset":"USDT","marginAsset":"USDT","filters":[{{"filterType":"PRICE_FILTER","tickSize":"{tick}"}},
        {{"filterType":"LOT_SIZE","stepSize":"0.001","minQty":"0.002"}},{{"filterType":"MIN_NOTIONAL","notional":"100"}}]}}]}}"#
    )
}

#[test]
fn a_listing_has_a_row_for_each_change_and_a_halt_stops_trading() {
    let mut script = Script::unconnected(USDM, "");
    script.response("exchangeInfo", &listing("TRADING", "0.10")).open("depth");
    for (status, tick) in [("TRADING", "0.10"), ("TRADING", "0.01"), ("SETTLING", "0.01")] {
        script.response("exchangeInfo", &listing(status, tick));
    }
    assert_eq!(nums(&script[INSTRUMENTS], "tick"), [0.1, 0.01, 0.01]);
    let row = script.last(INSTRUMENTS);
    assert_eq!(["kind", "base", "settlement", "state"].map(|it| row.text(it)), ["perpetual", "BTC", "USDT", "halted"]);
    assert_eq!(row.nums(["lot", "min_size", "min_notional"]), [0.001, 0.002, 100.0]);
    assert_eq!(ints(&script[INSTRUMENT_STATUS], "trading"), [1, 0]);
}

#[test]
fn a_feed_narrows_the_input_and_a_symbol_that_the_venue_lacks_is_reported() {
    let mut script = Script::new(USDM, "[[feed]]\nvenue = 'binance-usdm'\nsymbols = ['NOSUCH']");
    script.response("exchangeInfo", &listing("TRADING", "0.10")).trade("100:1", BUY);
    assert!(script[TRADES].is_empty());
    assert_eq!((script.last(INSTRUMENTS).text("state"), script.troubles()), ("unlisted", vec!["unlisted"]));
}

#[test]
fn a_symbol_that_is_not_utf8_is_refused_rather_than_added_again_and_again() {
    let mut script = Script::unconnected(USDM, "");
    script.symbol = "%FF";
    script.snapshot(1, "100:1", "101:1").snapshot(2, "100:1", "101:1");
    assert!(script[INSTRUMENTS].is_empty());
    assert_eq!(script.troubles(), ["refused"; 2]);
}
