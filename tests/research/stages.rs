//! Rows of different stages never stand side by side unless they belong together.

use parquet::record::Field;

use crate::labels::splits::{labelling, labels};
use crate::stored::{Contents, assert_same, select};
use crate::support::assert_contains;
use crate::tapes::{CONFIG, DATES, Site, Trade, agg_trades, of_day, tape};

const DERIVED: [&str; 6] =
    ["cdm_labels", "cdm_time_bars_features", "cdm_trade_enriched_features", "sliding", "visits", "tens"];

/// Changes AAAUSDT's prices and sizes on the second day. Times and ids stay, so the old rows would still join.
fn correct(site: &Site) {
    let change = |trade: Trade| Trade { cents: 20_000 - trade.cents, size: trade.size + 1, ..trade };
    let trades: Vec<_> = of_day(&tape(1), 1).into_iter().map(change).collect();
    site.0.write(&format!("1/AAAUSDT-aggTrades-{}.csv", DATES[1]), agg_trades(&trades));
}

fn without_run_ids(mut store: Contents) -> Contents {
    store.extend(labels(store.clone()));
    store
}

#[test]
fn the_state_of_changed_input_takes_the_old_features_and_labels_away_and_says_so() {
    let site = labelling(Site::binance());
    let before = site.batches("store", &["0 1 2"]);
    correct(&site);
    let said = site.batch(0, "store", "0 1 2 @1 --stage state");
    let (after, whole) = (site.batches("store", &[]), without_run_ids(site.batches("whole", &["0 1 2"])));
    for table in DERIVED.map(|table| format!("{table}/")) {
        let [changed, other] = ["AAAUSDT", "BBBUSDT"].map(|symbol| [&*table, symbol, DATES[1]]);
        // The sessions are counted, whatever their prices.
        assert_eq!(select(&after, &changed).is_empty(), table != "visits/", "{table}");
        assert_eq!(select(&after, &other).len(), select(&before, &other).len(), "{table}");
    }
    assert_contains(&said, &["removed rows of cdm_labels", "of cdm_time_bars_features", "AAAUSDT on 2024-10-18;"]);

    // The next day's time bars are as they were, but its features reach back.
    assert_contains(&site.batch(0, "store", "0 1 2 @2 --stage state"), &["removed rows of cdm_time_bars_features"]);
    // Labels of the day before look into the new bars, and BBBUSDT's are ranked against them.
    for parts in [["cdm_labels/", DATES[0]], ["cdm_labels/venue=binance-usdm/symbol=BBBUSDT", DATES[1]]] {
        assert_ne!(select(&without_run_ids(before.clone()), &parts), select(&whole, &parts));
        assert_eq!(select(&without_run_ids(site.batches("store", &[])), &parts), select(&whole, &parts));
    }
    let renewed = site.batches("store", &["0 1 2 --stage feature", "--stage label"]);
    assert_same(&without_run_ids(renewed), &whole, "after the other stages");
}

#[test]
fn a_stage_of_unchanged_input_leaves_the_others_alone() {
    let site = labelling(Site::binance());
    let before = site.batches("store", &["0", "1", "2"]);
    let file = format!("1/AAAUSDT-aggTrades-{}.csv", DATES[1]);
    site.0.write(&file, agg_trades(&of_day(&tape(1), 1)));
    for args in ["0 1 2 --stage state", "0 1 2 @1 --stage state", "0 1 2 --stage feature", "2 --stage state"] {
        assert!(!site.batch(0, "store", args).contains("removed"), "{args}");
        assert_same(&site.batches("store", &[]), &before, args);
    }
    site.0.write("tickwell.toml", CONFIG.replace("30)", "31)"));
    assert_same(&site.batches("store", &["0 1 2 --stage state"]), &before, "another formula");
}

#[test]
fn features_of_other_input_than_the_stored_bars_are_refused() {
    let site = Site::binance();
    let before = site.batches("store", &["0 1 2"]);
    correct(&site);
    for mode in ["delete_insert", "append", "overwrite"] {
        let said = site.batch(1, "store", &format!("0 1 2 --stage feature --write-mode {mode}"));
        assert_contains(&said, &["binance-usdm:AAAUSDT on 2024-10-18", "--stage state"]);
    }
    assert_same(&site.batches("store", &[]), &before, "refused");
}

#[test]
fn features_that_came_first_are_held_to_the_state_too() {
    let site = Site::binance();
    site.batches("store", &["0 1 --stage feature"]);
    correct(&site);
    assert_contains(&site.batch(1, "store", "0 1 --stage state --write-mode append"), &["delete_insert"]);
    let store = site.batches("store", &["0 1 --stage state"]);
    let kept = [DATES[0], DATES[1]].map(|date| select(&store, &["_features/", "AAAUSDT", date]).len());
    assert!(kept[0] > 0 && kept[1] == 0, "{kept:?}");
}

#[test]
fn a_configuration_that_lacks_the_later_stages_does_not_leave_their_rows_behind() {
    let site = labelling(Site::binance());
    site.batches("store", &["0 1"]);
    correct(&site);
    site.0.write("tickwell.toml", &CONFIG[..CONFIG.find("[[feature]]").unwrap()]);
    assert_contains(&site.batch(0, "store", "0 1"), &["removed rows of cdm_time_bars_features", "next to this range"]);
    let store = site.batches("store", &[]);
    for table in &DERIVED[..3] {
        assert!(select(&store, &[table, "AAAUSDT", DATES[1]]).is_empty(), "{table}");
        assert!(!select(&store, &[table, "BBBUSDT", DATES[1]]).is_empty(), "{table}");
    }
}

#[test]
fn another_side_changes_the_stored_meta_labels() {
    let site = labelling(Site::binance());
    let before = labels(site.batches("store", &["0 1"]));
    let config = std::fs::read_to_string(site.0.path("tickwell.toml")).unwrap();
    site.0.write("tickwell.toml", config.replace("rolling_mean(close, 20)", "0 - close"));
    let after = labels(site.batches("store", &["0 1 --stage feature"]));
    assert!(after != before && after.values().flatten().any(|row| row["value"] != Field::Null));
    assert_same(&after, &labels(site.batches("whole", &["0 1"])), "another side");
}

#[test]
fn stages_can_take_turns_while_the_files_arrive() {
    let site = labelling(Site::binance());
    let whole = without_run_ids(site.batches("whole", &["0 1 2"]));
    let in_order =
        ["0 @0", "0 1 @1", "0 1 2 @2"].map(|day| ["state", "feature", "label"].map(|it| format!("{day} --stage {it}")));
    // Each next file comes between two stages of a day, so the flushed bars are not those of the features.
    let mut overtaken = in_order.clone();
    (overtaken[0][1], overtaken[1][1]) = ("0 1 @0 --stage feature".into(), "0 1 2 @1 --stage feature".into());
    for (store, runs) in [("in-order", in_order), ("overtaken", overtaken)] {
        let runs: Vec<_> = runs.iter().flatten().map(String::as_str).collect();
        assert_same(&without_run_ids(site.batches(store, &runs)), &whole, store);
    }
}
