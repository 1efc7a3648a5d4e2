use tickwell::config::DEFAULTS;

use crate::sockets::assert_whole_market_arrives;
use crate::support::assert_contains;
use crate::support::binance::{Script, USDM, ladder};
use crate::support::inputs::{mixed_market, record};
use crate::support::replay::Replay;
use crate::support::stages::{LAYOUTS, assert_every_layout_gives};

#[test]
fn tables_are_identical_whether_stages_are_fused_or_split_even_for_a_message_larger_than_the_rings() {
    let mut inputs = record(&mixed_market(5)).0;
    let mut huge = Script::unconnected(USDM, "");
    huge.symbol = "DEEPUSDT";
    huge.at(5100).snapshot(1, "1:1", "2:1").delta(2, "", &ladder(3..100_000)).delta(3, "", "2:0");
    inputs.extend(huge.inputs);
    let config = DEFAULTS.replace("# incremental", "incremental");
    let expected = Replay::all(&config, &inputs);
    assert_every_layout_gives(&config, &inputs, &expected);
}

#[test]
fn two_shards_of_split_stages_give_the_true_trades_and_books() {
    let log = assert_whole_market_arrives(&format!("{}{}{DEFAULTS}", LAYOUTS[3], LAYOUTS[2]), false);
    assert_contains(&log, &["shard 0", "shard 1"]);
}

#[test]
fn a_pinned_spinning_shard_gives_the_true_trades_and_books() {
    let core = tickwell::runtime::allowed_cores()[0];
    let log = assert_whole_market_arrives(&format!("[[shard]]\nfeed_core = {core}"), false);
    assert_contains(&log, &[&format!("spinning, pinned to cores [{core}]")]);
}
