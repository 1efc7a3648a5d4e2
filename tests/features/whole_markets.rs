use tickwell::config::DEFAULTS;
use tickwell::pipeline::Core;

use crate::support::assert_contains;
use crate::support::binance::{BUY, Script, USDM};
use crate::support::inputs::{Input, mixed_market, record};
use crate::support::replay::Replay;
use crate::support::stages::assert_every_layout_gives;
use crate::{QUOTES, TRADES, feature, reduced};

const FEATURES: &str = include_str!("every_kind.toml");

fn market() -> (String, Vec<Input>) {
    (format!("{DEFAULTS}{FEATURES}"), record(&mixed_market(30)).0)
}

#[test]
fn no_feature_changes_when_later_input_is_cut_off() {
    let (config, inputs) = market();
    let whole = Replay::all(&config, &inputs);
    for (table, name) in
        [(TRADES, "against_book"), (QUOTES, "cross"), ("cdm_time_bars", "at_close"), ("cdm_tick_bars", "burst")]
    {
        assert!(whole[&format!("{table}_features")].iter().any(|row| !row.num(name).is_nan()), "{name} is all null");
    }
    for cut in (1..8).map(|eighth| inputs.len() * eighth / 8) {
        let (mut part, mut expected) = (Replay::all(&config, &inputs[..cut]), Replay::all(&config, &inputs));
        // The end of input is an event too, and flushes the open bars.
        for rows in part.0.values_mut().chain(expected.0.values_mut()) {
            rows.retain(|row| row.int("event_id") <= cut as i64);
        }
        part.assert_same_as(&expected);
    }
}

#[test]
fn a_core_that_is_saved_and_restored_gives_the_same_features() {
    let (config, inputs) = market();
    let mut replay = Replay::new(&config);
    for some in inputs.chunks(inputs.len() / 7) {
        some.iter().for_each(|input| replay.feed(input));
        replay.core = Core::restore(&replay.core.save().unwrap()).unwrap();
    }
    replay.end().assert_same_as(&Replay::all(&config, &inputs));
}

#[test]
fn a_full_window_is_reported_alike_whether_stages_are_fused_or_split() {
    let (mut config, mut inputs) = market();
    config += &reduced("crowded", TRADES, "rolling_rank_corr(price, size, '1h')", "time", "mean");
    config += &feature("packed", TRADES, "rolling_rank_corr(price, size, '2h')");
    let mut flood = Script::unconnected(USDM, "");
    flood.at(31_000).symbol = "FLOODUSDT";
    (0..10_000).for_each(|_| _ = flood.trade("1:1", BUY));
    // The trade that overflows the window also follows a gap, so both stages have an event in one message.
    flood.next_trade_id += 5;
    inputs.extend(flood.trade("1:1", BUY).trade("1:1", BUY).inputs.clone());

    let expected = Replay::all(&config, &inputs);
    let ([gap], [overflow, other]) = (&expected.events("trade_gap")[..], &expected.events("overflow")[..]) else {
        panic!()
    };
    assert_contains(overflow.text("detail"), &["`crowded`", "10000 rows"]);
    assert_contains(other.text("detail"), &["`packed`"]);
    assert_eq!(gap.int("event_id"), overflow.int("event_id"));
    assert_eq!([gap, overflow, other].map(|event| event.is("last_in_message")), [false, false, true]);
    assert_every_layout_gives(&config, &inputs, &expected);
}
