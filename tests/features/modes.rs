use tickwell::market::Message;
use tickwell::pipeline::{Decoder, Features};
use tickwell::state::{Rows, State};
use tickwell_tables::rows::{Header, flags};

use crate::support::binance::{BUY, Script, USDM};
use crate::support::{assert_near, config};
use crate::{QUOTES, TRADES, column, feature, reduced};

const TIME_BARS: &str = "[[bar]]\ntype = 'time'\ninterval = '1s'\n";
const OF_TIME_BARS: &str = "cdm_time_bars_features";

#[test]
fn the_trade_that_closes_a_threshold_bar_is_in_it_and_each_reduction_gives_its_value() {
    let names = ["first", "last", "sum", "mean", "min", "max", "std", "skew"];
    let features = names.map(|name| reduced(name, TRADES, "if(size < 50, size, 1 / 0)", "tick", name)).concat();
    let mut script = Script::new(USDM, &format!("[[bar]]\ntype = 'tick'\nthreshold = 4\n{features}"));
    for size in [60, 2, 1, 9, 3, 3, 3, 3, 60, 60, 60, 60] {
        script.trade(&format!("1:{size}"), BUY);
    }
    let rows = &script["cdm_tick_bars_features"];
    assert_eq!(rows[0].nums(["first", "last", "sum", "mean", "min", "max"]), [2., 9., 12., 4., 1., 9.]);
    assert_near(rows[0].num("std"), 19_f64.sqrt());
    assert_near(rows[0].num("skew"), 30. / (38_f64 / 3.).powf(1.5));
    assert_eq!(names.map(|name| column(&rows[1..], name)).join(", "), "3 _, 3 _, 12 _, 3 _, 3 _, 3 _, 0 _, _ _");
    assert!(!script.0.contains_key("cdm_trade_enriched_features"));
}

#[test]
fn the_trade_that_closes_a_time_bar_is_in_the_next_for_reductions_and_for_reads() {
    let features = [
        reduced("total", TRADES, "size", "time", "sum"),
        feature("doubled", "cdm_time_bars", "2 * total"),
        feature("read", "cdm_time_bars", "cdm_trade_enriched.size"),
        feature("last_bar", TRADES, "cdm_time_bars.total"),
    ];
    let mut script = Script::new(USDM, &format!("{TIME_BARS}{}", features.concat()));
    script.trade("1:1", BUY).at(999).trade("1:2", BUY).at(1000).trade("1:4", BUY).at(2100).trade("1:8", BUY);
    let rows = script.end();
    assert_eq!(
        ["total", "doubled", "read"].map(|name| column(&rows[OF_TIME_BARS], name)),
        ["3 4 8", "6 8 16", "2 4 8"]
    );
    assert_eq!(column(&rows["cdm_trade_enriched_features"], "last_bar"), "_ _ 3 4");
}

#[test]
fn ticks_go_by_event_time_during_the_grace_and_empty_bars_are_null() {
    let features =
        reduced("bids", QUOTES, "best_bid_size", "time", "sum") + &reduced("sizes", TRADES, "size", "time", "sum");
    for (fill, bids, sizes) in [(false, "1 _", "3 8"), (true, "1 2 4 _", "3 _ _ 8")] {
        let mut script = Script::new(USDM, &format!("{TIME_BARS}fill = {fill}\n{features}"));
        script.trade("1:1", BUY).at(999).quote(1, "1:1", "2:1").at(1000).quote(2, "1:2", "2:1");
        script
            .at(1100)
            .trade_from(990, "1:2", BUY)
            .at(2500)
            .quote(3, "1:4", "2:1")
            .at(3000)
            .trade("1:8", BUY)
            .tick(4300);
        assert_eq!([column(&script[OF_TIME_BARS], "bids"), column(&script[OF_TIME_BARS], "sizes")], [bids, sizes]);
    }
}

#[test]
fn a_late_trade_is_seen_only_if_it_makes_its_bar() {
    let mut script = Script::new(USDM, &format!("{TIME_BARS}{}", reduced("total", TRADES, "size", "time", "sum")));
    script
        .trade("1:1", BUY)
        .at(2000)
        .trade("1:2", BUY)
        .trade_from(500, "1:4", BUY)
        .trade_from(1500, "1:8", BUY)
        .tick(3300);
    assert_eq!(column(&script["cdm_time_bars"], "volume"), "1 5 8 2");
    assert_eq!(column(&script[OF_TIME_BARS], "total"), "1 8 2");
}

#[test]
fn the_last_of_a_duration_window_is_as_of_the_close_even_after_a_tick_in_the_grace() {
    let features = reduced("quotes", QUOTES, "rolling_count(spread, '1500ms')", "time", "last");
    let mut script = Script::new(USDM, &format!("{TIME_BARS}fill = true\n{features}"));
    script.trade("1:1", BUY).quote(1, "1:1", "2:1").at(600).quote(2, "1:2", "2:1").at(1700).quote(3, "1:3", "2:1");
    script.at(2100).quote(4, "1:4", "2:1").tick(4000).at(4100).quote(5, "1:5", "2:1").tick(6300);
    assert_eq!(column(&script[OF_TIME_BARS], "quotes"), "_ 2 2 0 1 0");
}

#[test]
fn a_backfilled_trade_has_a_null_row_and_changes_nothing() {
    let config = config(&feature("total", TRADES, "cumsum(size)"));
    let mut script = Script::new(USDM, "");
    script.trade("1:1", BUY).at(1).trade("1:2", BUY).at(2).trade("1:4", BUY);
    let (mut decoder, mut state, mut features) = (Decoder::new(Vec::new(), 1), State::default(), Features::default());
    let (mut message, mut rows, mut out, mut totals) =
        (Message::default(), Rows::default(), Rows::default(), Vec::new());
    for input in &script.inputs {
        decoder.decode(&input.line(), &mut message).unwrap();
        state.apply(&config.plan.rules, &message, &mut rows, &mut Vec::new());
        if totals.len() == 1 {
            rows.iter_mut().for_each(|(_, row)| Header::of_mut(row).flags |= flags::BACKFILLED);
        }
        features.apply(&config.plan, &mut rows, &mut out);
        totals.extend(out.iter().map(|(.., row)| f64::from_bits(row[Header::WORDS]).to_string()));
    }
    assert_eq!(totals, ["1", "NaN", "5"]);
}
