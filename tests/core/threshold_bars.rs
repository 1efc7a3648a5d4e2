use crate::support::assert_near;
use crate::support::binance::{SPOT, Script, USDM, time};
use crate::support::rows::{Row, ints, nums};

/// Trades are a millisecond apart, and written `+price:size` for a buy and `-price:size` for a sell.
fn play(script: &mut Script, trades: &str) {
    for trade in trades.split(' ') {
        script.at(script.now + 1).trade(&trade[1..], trade.starts_with('+'));
    }
}

/// The bars that have closed.
fn bars(settings: &str, trades: &str) -> Vec<Row> {
    let mut script = Script::new(SPOT, &format!("[[bar]]\nname = 'bars'\n{}", settings.replace(", ", "\n")));
    play(&mut script, trades);
    script["bars"].to_vec()
}

fn lengths_and_values(settings: &str, trades: &str) -> Vec<(i64, f64)> {
    bars(settings, trades).iter().map(|bar| (bar.int("trade_count"), bar.num("event_value"))).collect()
}

#[test]
fn a_tick_bar_sums_up_its_trades() {
    let bars = bars("type = 'tick', threshold = 4", "+10:1 +12:2 -9:3 -11:4 +50:1");
    let [bar] = &bars[..] else { panic!("{bars:?}") };
    assert_eq!(bar.nums(["open", "high", "low", "close"]), [10.0, 12.0, 9.0, 11.0]);
    assert_eq!(bar.nums(["volume", "notional", "vwap", "buy_volume", "sell_volume"]), [10.0, 105.0, 10.5, 3.0, 7.0]);
    assert_eq!(
        bar.nums(["trade_count", "event_value", "threshold", "complete", "revision"]),
        [4.0, 4.0, 4.0, 1.0, 0.0]
    );
    assert_eq!([bar.int("open_time"), bar.int("close_time")], [time(1), time(4)]);
}

#[test]
fn a_volume_bar_closes_on_the_exact_decimal_and_never_splits_a_trade() {
    // In binary, 0.7 + 0.1 is less than 0.8.
    let bars = lengths_and_values("type = 'volume', threshold = 0.8", "+1:0.7 -1:0.1 +1:5 +1:0.79999999 +1:0.00000001");
    assert_eq!(bars, [(2, 0.8), (1, 5.0), (2, 0.8)]);
}

#[test]
fn a_dollar_bar_closes_on_the_exact_notional() {
    // In binary, 0.7 × 3 is less than 2.1.
    let bars = lengths_and_values("type = 'dollar', threshold = 2.1", "+0.7:3 -2:1 +0.09:1 +0.5:1");
    assert_eq!(bars, [(1, 2.1), (3, 2.59)]);
}

#[test]
fn imbalance_bars_close_on_either_sign() {
    let trades = "+10:2 -10:1 +20:2 -10:2 +10:1 -10:2.5";
    assert_eq!(lengths_and_values("type = 'imbalance', threshold = 3", trades), [(3, 3.0), (3, -3.5)]);
    let in_dollars = lengths_and_values("type = 'dollar_imbalance', threshold = 20", trades);
    assert_eq!(in_dollars, [(1, 20.0), (2, 30.0), (1, -20.0)]);
}

#[test]
fn a_run_is_consecutive_and_starts_again_with_each_bar() {
    let bars = lengths_and_values("type = 'run', threshold = 3", "+1:1 +1:1 -1:1 +1:1 +1:1 +1:1 +1:1 -1:1 -1:1 -1:1");
    assert_eq!(bars, [(6, 3.0), (4, 3.0)]);
}

#[test]
fn a_dominant_run_takes_the_larger_side_in_its_measure() {
    for (measure, threshold, expected) in [("trades", 3, (5, 3.0)), ("size", 6, (4, 7.0)), ("notional", 30, (3, 30.0))]
    {
        let settings = format!("type = 'run', rule = 'dominant', measure = '{measure}', threshold = {threshold}");
        assert_eq!(lengths_and_values(&settings, "+10:1 -2:4 +20:1 -2:3 +1:1"), [expected], "{measure}");
    }
}

#[test]
fn volatility_sums_squared_returns_across_bars() {
    let bars = bars("type = 'volatility', threshold = 0.9", "+1:1 +2:1 +1:1 +4:1");
    assert_eq!(ints(&bars, "trade_count"), [3, 1]);
    assert_near(bars[0].num("event_value"), 2_f64.ln() * 2_f64.sqrt());
    assert_near(bars[1].num("event_value"), 4_f64.ln());
}

#[test]
fn decay_makes_volatility_forget() {
    // In units of ln² 2, v is 0, 1, 1.5 and 1.75, and the threshold's square is 1.686.
    let bars = bars("type = 'volatility', threshold = 0.9, decay = 0.5", "+1:1 +2:1 +1:1 +2:1");
    assert_eq!(ints(&bars, "trade_count"), [4]);
    assert_near(bars[0].num("event_value"), 2_f64.ln() * 1.75_f64.sqrt());
}

#[test]
fn cusum_measures_from_the_last_extreme_and_has_a_sign() {
    let bars = bars("type = 'cusum', threshold = 1", "+4:1 +2:1 +4:1 +8:1 +16:1 +4:1");
    assert_eq!(ints(&bars, "trade_count"), [4, 2]);
    assert_near(bars[0].num("event_value"), 4_f64.ln());
    assert_near(bars[1].num("event_value"), -(4_f64.ln()));
}

#[test]
fn an_instrument_can_have_its_own_threshold_and_feature_parameters() {
    let config = "[[bar]]\ntype = 'tick'\nthreshold = 1\ninstruments.ETHUSDT.threshold = 2\n\
        instruments.'binance-usdm:ETHUSDT'.threshold = 3\n\
        [[feature]]\nname = 'f'\ninput = 'cdm_tick_bars'\nformula = 'k * close'\nparams.k = 1\ninstruments.ETHUSDT.k = 5";
    let mut script = Script::unconnected(SPOT, config);
    for (venue, symbol, length, feature) in
        [(SPOT, "BTCUSDT", 1, 7.0), (SPOT, "ETHUSDT", 2, 35.0), (USDM, "ETHUSDT", 3, 35.0)]
    {
        (script.venue, script.symbol) = (venue, symbol);
        play(&mut script, "+7:1 +7:1 +7:1");
        let own = script.of(venue, symbol);
        assert_eq!(own["cdm_tick_bars"][0].int("trade_count"), length);
        assert_eq!(own["cdm_tick_bars_features"][0].num("f"), feature);
    }
}

#[test]
fn the_bar_that_is_open_at_the_end_of_input_is_flushed_as_incomplete() {
    let mut script = Script::new(SPOT, "[[bar]]\ntype = 'tick'\nthreshold = 2");
    play(&mut script, "+1:1 +2:1 +3:1");
    let rows = script.end();
    assert_eq!(nums(&rows["cdm_tick_bars"], "close"), [2.0, 3.0]);
    assert_eq!(ints(&rows["cdm_tick_bars"], "complete"), [1, 0]);
}
