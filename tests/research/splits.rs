//! The store does not depend on how the work was split into runs.

use std::collections::BTreeMap;

use crate::stored::{assert_same, number, select, time};
use crate::support::assert_contains;
use crate::tapes::{DATES, Site, agg_trades, of_day, tape};

const SPLITS: &[&[&str]] = &[
    &["0 1 2 @0", "0 1 2 @1", "0 1 2 @2"],
    &["0 1 2 @2", "0 1 2 @0", "0 1 2 @1"],
    &["0", "1", "2"],
    &["0 @0", "0 1 @1", "0 1 2 @2"],
    &["0 --write-mode append", "1 --write-mode append", "2 --write-mode append", "1 2 --write-mode append"],
    &["0 1 2", "1", "0", "2", "0 @0", "1 @1"],
    &["0 1 2 --symbols BBBUSDT", "2 1 0 --symbols binance-usdm:AAAUSDT"],
    &["0 --stage state", "0 --stage feature", "1 2 --stage feature", "1 2 --stage state"],
];

#[test]
fn every_split_of_binance_files_gives_the_same_rows() {
    let site = Site::binance();
    let whole = site.batches("whole", &["0 1 2"]);
    assert_eq!(select(&whole, &["cdm_trade_enriched_features/"]).len(), 2 * 132);
    for (number, runs) in SPLITS.iter().enumerate() {
        assert_same(&site.batches(&format!("split-{number}"), runs), &whole, &format!("{runs:?}"));
    }
}

#[test]
fn nor_do_late_trades_a_wrong_clock_or_a_shared_file_change_that() {
    for skew_ms in [40, -1500] {
        let site = Site::tardis(skew_ms);
        let whole = site.batches("whole", &["0 1 2"]);
        assert!(select(&whole, &["cdm_time_bars/"]).iter().any(|bar| number(bar, "revision") > 0.0) || skew_ms < 0);
        for (number, runs) in SPLITS.iter().enumerate() {
            assert_same(&site.batches(&format!("split-{number}"), runs), &whole, &format!("{skew_ms} {runs:?}"));
        }
    }
}

#[test]
fn a_day_can_come_in_two_files() {
    let (site, day) = (Site::empty(), of_day(&tape(1), 1));
    for (half, trades) in [("am", &day[..20]), ("pm", &day[20..])] {
        std::fs::create_dir(site.0.path(half)).unwrap();
        site.0.write(&format!("{half}/AAAUSDT-aggTrades-{}.csv", DATES[1]), agg_trades(trades));
    }
    let whole = site.batches("whole", &["am pm"]);
    assert_same(&site.batches("halves", &["am", "pm"]), &whole, "in turn");
    assert_same(&site.batches("halves", &["am pm", "pm", "am"]), &whole, "again");
}

#[test]
fn another_configuration_starts_from_the_first_file_again() {
    let site = Site::binance();
    site.batches("changed", &["0"]);
    site.0.write("tickwell.toml", crate::tapes::CONFIG.replace("ema(signed_volume, 30)", "cumsum(size)"));
    let (changed, whole) = (site.batches("changed", &["0 1 2 @1", "0 1 2 @2"]), site.batches("whole", &["0 1 2"]));
    assert_eq!(select(&changed, &["_bars/"]), select(&whole, &["_bars/"]));
    let last = *select(&changed, &["cdm_trade_enriched_features/", "AAAUSDT"]).last().unwrap();
    assert_eq!(number(last, "flow"), tape(1).iter().map(|trade| f64::from(trade.size)).sum::<f64>());
}

#[test]
fn bars_are_those_of_the_tape_and_are_filed_under_the_day_that_they_cover() {
    let store = Site::binance().batches("store", &["0 1 2 @1"]);
    assert!(store.keys().all(|partition| partition.ends_with(DATES[1])), "{:?}", store.keys());
    let mut minutes = BTreeMap::<_, Vec<_>>::new();
    of_day(&tape(1), 1).into_iter().for_each(|trade| minutes.entry(trade.ms / 60_000).or_default().push(trade));
    let bars = select(&store, &["cdm_time_bars/", "AAAUSDT"]);
    assert_eq!(bars.len(), minutes.len());
    for (bar, (minute, trades)) in bars.into_iter().zip(minutes) {
        let (prices, end) = (trades.iter().map(|trade| trade.cents as f64 / 100.0), (minute + 1) * 60_000);
        let bought = trades.iter().filter(|trade| !trade.sold).map(|trade| f64::from(trade.size)).sum();
        let expected = [prices.clone().next().unwrap(), prices.fold(0.0, f64::max), bought, trades.len() as f64, 1.0];
        assert_eq!(["open", "high", "buy_volume", "trade_count", "complete"].map(|name| number(bar, name)), expected);
        // It is known at the next trade, or when its grace is over.
        let known = tape(1).iter().map(|trade| trade.ms).find(|&ms| ms >= end).unwrap().min(end + 250);
        assert_eq!([time(bar, "close_time"), time(bar, "recv_time")], [end * 1_000_000, known * 1_000_000]);
    }
}

#[test]
fn a_missing_day_is_reported_and_does_not_pass_for_a_quiet_one() {
    let site = Site::binance();
    let said = site.batch(0, "store", "0 2 --symbols AAAUSDT");
    assert!(said.contains(&format!("{} trades lost", of_day(&tape(1), 1).len())), "{said}");
    let store = site.batches("store", &[]);
    let filled = select(&store, &["hours", DATES[1]]);
    assert!(filled.len() == 4 && filled.iter().all(|bar| number(bar, "complete") == 0.0), "{filled:?}");
    assert!(said.contains("there is no input on 2024-10-18"), "{said}");
    let spanning = select(&store, &["cdm_volume_bars", DATES[2]])[0];
    assert_eq!(number(spanning, "complete"), 0.0);
    let by_day = ["@0", "@1", "@2"].map(|day| format!("0 2 --symbols AAAUSDT {day}"));
    assert_same(&site.batches("by-day", &by_day.each_ref().map(String::as_str)), &store, "by day");
}

#[test]
fn so_is_one_between_the_dates_of_two_runs() {
    let site = Site::binance();
    site.batches("store", &["0 @0"]);
    assert_contains(&site.batch(0, "store", "0 2 @2"), &["no input of binance-usdm:AAAUSDT and 1 more on 2024-10-18,"]);
    assert_same(&site.batches("store", &["0 2 @1"]), &site.batches("whole", &["0 2"]), "with the gap");
    site.batches("other", &["0 @0"]);
    assert!(!site.batch(0, "other", "0 1 2 @2").contains("no input"));
}
