use crate::support::binance::{BUY, SPOT, Script, USDM};
use crate::{QUOTES, TRADES, column, feature, reduced};

const OF_TRADES: &str = "cdm_trade_enriched_features";
const OF_QUOTES: &str = "cdm_quotes_features";

#[test]
fn another_table_gives_its_latest_row_and_null_while_that_is_invalid() {
    let features = [
        feature("depth", "cdm_lob_l2", "array_sum(bid_size, 2)"),
        feature("level", TRADES, "cdm_lob_l2.bid_size[1]"),
        feature("per_depth", TRADES, "size / cdm_lob_l2.depth"),
        feature("age", TRADES, "event_time - cdm_lob_l2.event_time"),
        feature("id", TRADES, "cdm_lob_l2.update_id"),
    ];
    let mut script = Script::new(USDM, &features.concat());
    script.trade("1:6", BUY).snapshot(100, "100:1 99:2", "101:3").at(1).trade("1:6", BUY).delta(101, "99:5", "");
    script.at(3).trade("1:6", BUY).delta(200, "99:7", "").trade("1:6", BUY);
    let columns = ["level", "per_depth", "age", "id"].map(|name| column(&script[OF_TRADES], name));
    assert_eq!(columns, ["_ 2 5 _", "_ 2 1 _", "_ 1000000 2000000 _", "_ 100 101 _"]);
}

#[test]
fn a_duration_window_empties_in_silence_for_its_reader_alone() {
    let features =
        feature("count", TRADES, "rolling_count(size, '1s')") + &feature("seen", QUOTES, "cdm_trade_enriched.count");
    let mut script = Script::new(USDM, &features);
    script.trade("1:1", BUY).at(1000).trade("1:1", BUY).at(1500).trade("1:1", BUY);
    for (id, now) in (1..).zip([1999, 2000, 2500]) {
        script.at(now).quote(id, &format!("1:{id}"), "2:1");
    }
    script.trade_from(1600, "1:1", BUY);
    assert_eq!(column(&script[OF_QUOTES], "seen"), "2 1 0");
    assert_eq!(column(&script[OF_TRADES], "count"), "_ 1 2 3");
}

#[test]
fn another_instrument_is_read_as_of_arrival_and_reads_itself_as_it_is() {
    let features = [
        feature("doubled", QUOTES, "2 * mid_price"),
        feature("basis", QUOTES, "doubled - of('binance-spot:BTCUSDT', doubled)"),
        feature("other_bid", QUOTES, "of(other, cdm_quotes.best_bid_price)"),
        "params.other = 'binance-spot:BTCUSDT'\ninstruments.'binance-spot:BTCUSDT'.other = 'binance-usdm:BTCUSDT'"
            .into(),
    ];
    let mut script = Script::new(USDM, &features.concat());
    for (id, (venue, bid)) in (1..).zip([(USDM, 10), (SPOT, 7), (USDM, 11), (SPOT, 9), (USDM, 12)]) {
        script.venue = venue;
        script.at(id).quote(id as u64, &format!("{bid}:1"), "20:1");
    }
    assert_eq!(column(&script[OF_QUOTES], "basis"), "_ 0 4 0 3");
    assert_eq!(column(&script[OF_QUOTES], "other_bid"), "_ 10 7 11 9");
}

#[test]
fn bars_that_one_quote_closes_have_their_features_in_the_same_order() {
    let bars = "[[bar]]\ntype = 'time'\ninterval = '1s'\n";
    let features = feature("last", "cdm_time_bars", "close") + &reduced("width", QUOTES, "spread", "time", "mean");
    let mut script = Script::new(USDM, &format!("{bars}{features}"));
    script.at(100).trade("7:1", BUY).symbol = "ETHUSDT";
    script.at(200).trade("3:1", BUY).at(9000).quote(1, "2:1", "4:1");
    assert_eq!(column(&script["cdm_time_bars"], "close"), "7 3");
    assert_eq!(column(&script["cdm_time_bars_features"], "last"), "7 3");
}
