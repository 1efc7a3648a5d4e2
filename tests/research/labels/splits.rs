//! Labels do not depend on how the work was split, and the write modes hold.

use parquet::record::Field;

use super::labelled;
use crate::stored::{Contents, assert_same, select, time};
use crate::support::assert_contains;
use crate::tapes::{CONFIG, DATES, Site};

/// The tapes have some forty trades a day, so the longer horizons and windows reach over a whole day.
const LABELS: &str = r#"
[[label]]
type = "triple_barrier"
horizon = 5
upper = 1
lower = 1
volatility_window = 50
max_gap = "20h"
[[label]]
type = "fixed_horizon_return"
horizon = "30h"
max_gap = "20h"
[[label]]
type = "trend_scanning"
input = "cdm_volume_bars"
horizon = 8
max_gap = "20h"
[[label]]
type = "ts_label"
input = "hours"
horizon = 1
band = 0.001
[[label]]
type = "quantile_label"
universe = ["AAAUSDT", "BBBUSDT"]
horizon = 3
max_gap = "20h"
[[label]]
type = "meta_label"
side = "drift"
label = "triple_barrier"
"#;

pub fn labelling(site: Site) -> Site {
    site.0.write("tickwell.toml", [CONFIG, LABELS].concat());
    site
}

/// The labels, without their `run_id`.
pub fn labels(mut store: Contents) -> Contents {
    store.retain(|partition, _| partition.starts_with("cdm_labels/"));
    store.values_mut().flatten().for_each(|row| _ = row.remove("run_id"));
    store
}

fn of_date(store: &Contents, date: &str) -> Contents {
    store.clone().into_iter().filter(|(partition, _)| partition.contains(date)).collect()
}

#[test]
fn every_split_gives_the_labels_of_one_run() {
    let site = labelling(Site::binance());
    let whole = site.batches("whole", &["0 1 2"]);
    assert_same(&site.batches("whole", &["0 1 2"]), &whole, "a rerun");
    let whole = labels(whole);
    for name in ["triple_barrier", "fixed_horizon_return", "trend_scanning", "ts_label", "quantile_label", "meta_label"]
    {
        assert!(labelled(&whole, name, "").iter().filter(|row| row["value"] != Field::Null).count() > 10, "{name}");
    }
    let splits: [&[&str]; 6] = [
        &["0", "1", "2"],
        &["0 --write-mode append", "1 --write-mode append", "2 --write-mode append"],
        &["0 1 2 @2", "0 1 2 @1", "0 1 2 @0"],
        &["0 1 2 @0", "0 1 2 @2", "0 1 2 @1"],
        &["0 1 2 --symbols AAAUSDT", "0 1 2 --symbols BBBUSDT"],
        &["0 1 2 --stage state,feature", "--stage label @1", "--stage label @2", "--stage label @0"],
    ];
    for (number, runs) in splits.iter().enumerate() {
        assert_same(&labels(site.batches(&format!("store{number}"), runs)), &whole, &runs.join("; "));
    }
}

#[test]
fn a_rank_is_among_the_unselected_instruments_too() {
    let site = labelling(Site::binance());
    let mut expected = labels(site.batches("whole", &["0 1 2"]));
    expected.retain(|partition, _| partition.contains("AAAUSDT"));
    let one = site.batches("one", &["0 1 2 --stage state,feature", "--stage label --symbols AAAUSDT"]);
    assert_same(&labels(one), &expected, "one symbol");
}

#[test]
fn no_label_bridges_a_day_that_the_store_lacks() {
    let store = labelling(Site::binance()).batches("store", &["0 1 2 @0", "0 1 2 @2"]);
    let rows = labelled(&store, "fixed_horizon_return", "");
    assert!(rows.len() > 100 && rows.iter().all(|row| row["value"] == Field::Null));
}

#[test]
fn the_write_modes_keep_what_they_promise_to() {
    let site = labelling(Site::binance());
    let first = site.batches("store", &["0"]);
    let appended = site.batches("store", &["0 1 2 --write-mode append"]);
    let decided = select(&first, &["cdm_labels/"]).into_iter().filter(|row| row["value"] != Field::Null);
    let kept = select(&appended, &["cdm_labels/"]);
    assert!(decided.clone().count() > 0 && decided.clone().all(|row| kept.contains(&row)));

    site.0.write("tickwell.toml", [CONFIG, &LABELS.replace("horizon = 5", "horizon = 4")].concat());
    assert_contains(&site.batch(0, "store", "--stage label --write-mode append"), &["other definitions"]);
    assert_same(&site.batches("store", &[]), &appended, "appended under another definition");

    assert_contains(&site.batch(0, "store", "--stage label @1"), &["on 2024-10-17, 2024-10-19 are of other"]);
    let replaced = site.batches("store", &[]);
    let is_same = DATES.map(|date| of_date(&replaced, date) == of_date(&appended, date));
    assert_eq!(is_same, [true, false, true]);

    let overwritten = labels(site.batches("store", &["--stage label @1 --symbols AAAUSDT --write-mode overwrite"]));
    let mut expected = labels(replaced);
    expected.retain(|partition, _| partition.contains("BBBUSDT") || partition.contains(DATES[1]));
    assert_same(&overwritten, &expected, "overwritten");
}

#[test]
fn a_label_joins_the_features_of_a_bar_and_waits_for_its_revisions() {
    let site = Site::empty();
    let label = "[[label]]\ntype = 'fixed_horizon_return'\nhorizon = 1";
    site.0.write("tickwell.toml", [CONFIG, label].concat());
    let mut text = "exchange,symbol,timestamp,local_timestamp,id,side,price,amount\n".to_owned();
    let trades = [(10, 10, 100), (70, 70, 100), (130, 130, 150), (119, 140, 200), (190, 190, 1), (179, 200, 250)];
    for ((happened, received, price), id) in trades.into_iter().zip(1..) {
        let [happened, received] = [happened, received].map(|second| 1_729_123_200 + second);
        text += &format!("binance-futures,AAAUSDT,{happened}000000,{received}000000,{id},buy,{price},1\n");
    }
    site.0.write("trades.csv", text);
    let store = site.batches("store", &["trades.csv"]);
    let keys =
        |table| select(&store, &[table]).iter().map(|row| (time(row, "event_time"), row["event_id"].clone())).collect();
    let [labels, features]: [Vec<_>; 2] = ["cdm_labels/", "cdm_time_bars_features/"].map(keys);
    assert_eq!(labels, features);
    let second = select(&store, &["cdm_labels/"])[1];
    assert_eq!((&second["value"], time(second, "known_time")), (&Field::Double(0.25), 1_729_123_400_000_000_000));
}
