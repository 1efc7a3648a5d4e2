use crate::support::binance::{BUY, SELL, Script, USDM, time};
use crate::support::rows::{ints, nums};

const BARS: &str = "cdm_time_bars";

fn script(settings: &str) -> Script {
    Script::new(USDM, &format!("[[bar]]\ntype = 'time'\n{}", settings.replace(", ", "\n")))
}

#[test]
fn bars_are_aligned_half_open_and_ordered_by_trade_time() {
    let mut script = script("interval = '1s'");
    script.at(999).trade_from(500, "11:1", BUY).trade_from(400, "10:1", BUY).trade_from(400, "14:1", BUY);
    script.trade("13:1", SELL).trade("12:1", SELL).trade_from(600, "9:1", SELL).at(1000).trade("50:1", BUY);
    let [bar] = &script[BARS] else { panic!() };
    assert_eq!([bar.int("open_time"), bar.int("close_time")], [time(0), time(1000)]);
    assert_eq!(bar.nums(["open", "high", "low", "close", "trade_count"]), [10.0, 14.0, 9.0, 12.0, 6.0]);
}

#[test]
fn the_first_bar_and_the_flushed_one_are_incomplete_and_empty_intervals_have_no_row() {
    let mut script = script("interval = '1s'");
    script.trade("1:1", BUY).at(3000).trade("1:1", BUY).at(4000).trade("1:1", BUY);
    let rows = script.end();
    assert_eq!(ints(&rows[BARS], "open_time"), [0, 3000, 4000].map(time));
    assert_eq!(ints(&rows[BARS], "complete"), [0, 1, 0]);
}

#[test]
fn a_trade_that_arrives_after_a_book_update_of_the_next_minute_is_in_its_own() {
    let mut script = script("interval = '1m'");
    script.snapshot(100, "100:1", "101:1").at(30_000).trade("100:1", BUY).at(60_001).delta(101, "100:2", "");
    script.at(60_020).trade_from(59_990, "101:1", BUY).tick(61_000);
    let [bar] = &script[BARS] else { panic!() };
    assert_eq!(bar.nums(["trade_count", "close", "revision"]), [2.0, 101.0, 0.0]);
}

#[test]
fn a_bar_closes_when_the_venue_clock_passes_its_grace_however_wrong_the_local_clock_is() {
    for (settings, aggregated, closes_at) in [("", false, 1250), ("", true, 1350), ("grace = '40ms'", false, 1040)] {
        for offset in [-7300, 0, 7300] {
            let mut script = Script::unconnected(USDM, &format!("[[bar]]\ntype = 'time'\ninterval = '1s'\n{settings}"));
            script.at(500).offset = offset;
            script.record(if aggregated { "aggTrade" } else { "trade" }, 500, "1:1", BUY, "");
            assert!(script.tick(closes_at - 1)[BARS].is_empty(), "{settings} {offset}");
            assert_eq!(script.tick(closes_at)[BARS].len(), 1, "{settings} {offset}");
        }
    }
}

#[test]
fn a_late_trade_revises_its_bar_and_features_see_only_the_first_version() {
    let mut script =
        script("interval = '1s', [[feature]], name = 'total', input = 'cdm_time_bars', formula = 'cumsum(volume)'");
    script.at(500).trade("10:1", BUY).tick(1300).trade_from(900, "12:2", BUY).trade_from(100, "8:4", BUY);
    script.trade("10:8", BUY).tick(2300);
    assert_eq!(ints(&script[BARS], "revision"), [0, 1, 2, 0]);
    assert_eq!(script[BARS][2].nums(["open", "close", "volume"]), [8.0, 12.0, 7.0]);
    assert_eq!(nums(&script["cdm_time_bars_features"], "total"), [1.0, 9.0]);
}

#[test]
fn a_dropped_or_too_late_trade_is_reported_and_revises_nothing() {
    for (settings, arrives, revises) in [
        ("late = 'drop'", 1300, false),
        ("lateness = '2s'", 3000, true),
        ("lateness = '2s'", 3001, false),
        ("", 61_000, true),
        ("", 61_001, false),
    ] {
        let mut script = script(&format!("interval = '1s', {settings}"));
        script.trade("10:1", BUY).tick(arrives).trade_from(900, "12:2", BUY);
        assert_eq!(
            (script[BARS].len(), script.events("late").len()),
            if revises { (2, 0) } else { (1, 1) },
            "{settings}"
        );
        assert_eq!(script["cdm_trade_enriched"].len(), 2);
    }
}

#[test]
fn fill_gives_empty_intervals_the_last_close() {
    let mut script = script("interval = '1s', fill = true");
    script.trade("10:1", BUY).trade("11:1", BUY).tick(2300).at(3500).trade("12:1", BUY).tick(4300);
    assert_eq!(ints(&script[BARS], "open_time"), [0, 1000, 2000, 3000].map(time));
    assert_eq!(nums(&script[BARS], "open"), [10.0, 11.0, 11.0, 12.0]);
    assert_eq!(nums(&script[BARS], "volume"), [2.0, 0.0, 0.0, 1.0]);
}

#[test]
fn a_published_bar_is_revised_as_incomplete_when_a_gap_turns_out_to_reach_into_it() {
    let mut script = script("interval = '1s'");
    script.trade("10:1", BUY).at(1100).trade("10:1", BUY).tick(2300).next_trade_id = 9;
    script.trade("10:1", BUY);
    let versions: Vec<_> = script[BARS][1..].iter().map(|bar| bar.nums(["revision", "complete"])).collect();
    assert_eq!(versions, [[0.0, 1.0], [1.0, 0.0]]);
}

#[test]
fn a_bar_that_closes_while_disconnected_is_incomplete() {
    let mut script = script("interval = '1s'");
    script.trade("10:1", BUY).at(1100).trade("10:1", BUY).close().tick(2300);
    assert_eq!(ints(&script[BARS], "complete"), [0, 0]);
}
