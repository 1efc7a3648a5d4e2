use tickwell::config::DEFAULTS;
use tickwell::pipeline::Core;
use tickwell_tables::rows::{BOOKS, TRADES};

use crate::support::binance::{BUY, SPOT, Script};
use crate::support::inputs::{BINANCE_CAPTURES, Input, market, mixed_market, read, record, shared};
use crate::support::replay::Replay;
use crate::support::rows::{ints, nums};
use crate::support::truth::{assert_true, has_ended};

#[test]
fn every_row_of_a_synthetic_market_is_true_and_none_is_missing() {
    let instruments =
        ["binance-usdm:BTCUSDT", "binance-spot:BTCUSDT", "binance-usdm:币安USDT", "binance-spot:THINUSDT"];
    let (inputs, truths) = record(&market(11, &instruments, 30));
    let rows = Replay::all(DEFAULTS, &inputs);
    assert!(rows.troubles().is_empty(), "{:?}", rows.troubles());
    for truth in &truths {
        assert_true(&rows, truth);
        assert!(has_ended(&rows, truth));
        let own = rows.of(&truth.venue, &truth.symbol);
        assert_eq!(own[TRADES].len(), truth.trades.len());
        for (name, bars) in own.0.iter().filter(|table| table.0.ends_with("_bars")) {
            assert_eq!(ints(bars, "trade_count").iter().sum::<i64>(), truth.trades.len() as i64, "{name}");
        }
    }
}

#[test]
fn exactly_the_last_row_of_each_message_in_each_table_is_flagged() {
    let config = DEFAULTS.replace("# incremental", "incremental");
    let rows = Replay::all(&config, &record(&mixed_market(5)).0);
    for (name, rows) in &rows.0 {
        assert!(ints(rows, "event_id").is_sorted(), "{name}");
        for message in rows.chunk_by(|a, b| a.int("event_id") == b.int("event_id")) {
            let flagged = message.iter().position(|row| row.is("last_in_message"));
            assert_eq!(flagged, Some(message.len() - 1), "{name}");
        }
    }
}

#[test]
fn a_feature_has_a_row_for_each_of_its_input_and_is_null_where_that_is_invalid() {
    let mut script =
        Script::with_book(SPOT, "[[feature]]\nname = 'f'\ninput = 'cdm_lob_l2'\nformula = '1 + is_null(spread)'");
    script.delta(105, "100:1", "").trade("100:1", BUY).snapshot(105, "100:1", "101:1");
    let features = &script["cdm_lob_l2_features"];
    assert_eq!(ints(features, "event_id"), ints(&script[BOOKS], "event_id"));
    assert_eq!(format!("{:?}", nums(features, "f")), "[1.0, NaN, 1.0]");
}

fn assert_restoring_changes_nothing(inputs: &[Input]) {
    let config = DEFAULTS.replace("# incremental", "incremental").replace("\"10s\"", "\"1s\"");
    let mut replay = Replay::new(&config);
    for (number, input) in inputs.iter().enumerate() {
        // The start is where deltas are queued and clocks have no sample.
        if number < 100 || number % 53 == 0 {
            replay.core = Core::restore(&replay.core.save().unwrap()).unwrap();
        }
        replay.feed(input);
    }
    replay.end().assert_same_as(&Replay::all(&config, inputs));
}

#[test]
fn saving_and_restoring_in_mid_capture_changes_no_row() {
    let (mut inputs, _) = record(&mixed_market(25));
    assert_restoring_changes_nothing(&inputs);
    inputs.drain(3000..3100);
    assert_restoring_changes_nothing(&inputs);
    if let Some(path) = shared(BINANCE_CAPTURES[0]) {
        assert_restoring_changes_nothing(&read(&path));
    }
}
