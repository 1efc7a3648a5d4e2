use tickwell::config::Config;

use crate::support::process::Scratch;
use crate::support::{assert_contains, config};
use crate::{QUOTES, TRADES, feature, reduced};

const FEEDS: &str = "[[shard]]\n[[shard]]\n[[bar]]\ntype = 'time'\ninterval = '1s'\n\
    [[feed]]\nvenue = 'binance-usdm'\nsymbols = ['BTCUSDT', 'ETHUSDT', 'SOLUSDT']\n\
    [[feed]]\nvenue = 'binance-spot'\nsymbols = ['BTCUSDT', 'ETHUSDT']\n";

/// Ties each of BTCUSDT and ETHUSDT to its spot market. SOLUSDT reads itself.
fn basis() -> String {
    feature("basis", QUOTES, "mid_price - of(spot, mid_price)")
        + "params.spot = 'binance-spot:BTCUSDT'\ninstruments.ETHUSDT.spot = 'binance-spot:ETHUSDT'\n\
           instruments.SOLUSDT.spot = 'SOLUSDT'\n"
}

#[track_caller]
fn refused(text: &str, parts: &[&str]) {
    let Err(error) = Config::parse(&format!("{FEEDS}{text}"), "test.toml".as_ref()) else {
        panic!("accepted:\n{text}")
    };
    assert_contains(&error.0, parts);
}

fn shards(config: &Config) -> [String; 2] {
    let names = |shard| config.wanted(Some(shard)).iter().map(|it| it.name.to_string()).collect::<Vec<_>>().join(" ");
    [0, 1].map(|shard| names(shard).replace("binance-", "").replace("USDT", ""))
}

#[test]
fn bad_references_point_at_their_place() {
    let quote = |formula| feature("a", QUOTES, formula);
    refused(&quote("1 + cdm_lob.vwap"), &["did you mean `cdm_lob_l2`?", "test.toml:15:16"]);
    refused(&quote("cdm_lob_l2.vwpa"), &["did you mean `vwap`?"]);
    refused(&quote("depth_imbalance"), &["did you mean `cdm_lob_l2.depth_imbalance`?"]);
    refused(&quote("cdm_lob_l2.bid_size[10]"), &["from 0 to 9, not 10", "test.toml:15:32"]);
    refused(&quote("cdm_lob_l2_features.b"), &["write `cdm_lob_l2.b`"]);
    refused(&quote("feed_events.count"), &["unknown table"]);
    refused(&quote("of('binance-spot:BTCUSD', spread)"), &["did you mean `binance-spot:BTCUSDT`?", "test.toml:15:15"]);
    refused(&quote("of('BTCUSDT', spread)"), &["could be binance-usdm:BTCUSDT or binance-spot:BTCUSDT"]);
    refused(&(quote("of(n, spread)") + "params.n = 3"), &["`n` is not an instrument"]);
}

#[test]
fn cycles_across_tables_instruments_and_bars_are_shown() {
    let a = feature("a", QUOTES, "cdm_time_bars.b");
    refused(&(a + &reduced("b", QUOTES, "a", "time", "sum")), &["cdm_time_bars.b -> cdm_quotes.a -> cdm_time_bars.b"]);
    refused(&feature("a", QUOTES, "of('SOLUSDT', a)"), &["a -> a"]);
}

#[test]
fn modes_are_checked() {
    let (tick, bar) = (feature("a", TRADES, "1"), feature("a", "cdm_time_bars", "1"));
    config(&format!("{FEEDS}{tick}mode = 'tick'\n{bar}mode = 'bar'"));
    refused(&format!("{tick}mode = 'bar'"), &["is no bar table"]);
    refused(&format!("{bar}mode = 'tick'"), &["needs an input of ticks"]);
    refused(&format!("{tick}mode = 'tick'\nreduce = 'sum'"), &["only for mode `tick_to_bar`"]);
    refused(&format!("{tick}mode = 'tick_to_bar'"), &["`bar` is missing", "`reduce` is missing"]);
    refused(&reduced("a", TRADES, "1", "tick", "meen"), &["unknown bar table", "did you mean `mean`?"]);
    refused(&reduced("a", "cdm_time_bars", "1", "time", "sum"), &["needs an input of ticks"]);
    refused(&reduced("close", TRADES, "1", "time", "sum"), &["the bar table already has a column `close`"]);
    refused(&(bar + &reduced("a", TRADES, "1", "time", "sum")), &["already has a feature `a`"]);
}

#[test]
fn instruments_that_read_each_other_share_a_shard() {
    assert_eq!(shards(&config(FEEDS)), ["usdm:BTC usdm:SOL spot:ETH", "usdm:ETH spot:BTC"]);
    assert_eq!(shards(&config(&format!("{FEEDS}{}", basis()))), ["usdm:BTC usdm:SOL spot:BTC", "usdm:ETH spot:ETH"]);
    let pinned = format!("{FEEDS}shard = 1\n{}", basis());
    assert_eq!(shards(&config(&pinned)), ["usdm:SOL", "usdm:BTC usdm:ETH spot:BTC spot:ETH"]);
    let conflict = Config::parse(&pinned.replace("'SOLUSDT']", "'SOLUSDT']\nshard = 0"), "test.toml".as_ref());
    assert_contains(&conflict.err().unwrap().0, &["tie binance-spot:BTCUSDT to binance-usdm:BTCUSDT", "shard = 1"]);
}

#[test]
fn a_configuration_that_would_move_a_running_instrument_is_refused() {
    let scratch = Scratch::new();
    scratch.write("old.toml", FEEDS);
    scratch.write(
        "more.toml",
        format!("{FEEDS}[[feed]]\nvenue = 'binance-spot'\nsymbols = ['SOLUSDT']\n{}", feature("a", QUOTES, "1")),
    );
    scratch.write("tied.toml", format!("{FEEDS}{}", basis()));
    scratch.exits(0, "validate --config more.toml --replaces old.toml");
    let refusal = scratch.exits(2, "validate --config tied.toml --replaces old.toml").stderr();
    assert_contains(&refusal, &["binance-spot:BTCUSDT would move from shard 1 to shard 0"]);
}

#[test]
fn explain_shows_graphs_sharing_memory_and_shards() {
    let scratch = Scratch::new();
    let features = [
        feature("mean", TRADES, "rolling_mean(price, 1000)"),
        feature("std", TRADES, "rolling_std(price, 1000)"),
        reduced("flow", TRADES, "rolling_sum(size, '5s')", "time", "max"),
        basis(),
    ];
    scratch.write("tickwell.toml", format!("{FEEDS}{}", features.concat()));
    let parts = [
        "= moments over 1000 (%",
        "19.7 KiB",
        "shared by mean, std\n",
        ", up to 8.0 MiB",
        "cdm_trade_enriched_features.std = %2.std",
        "cdm_time_bars_features.flow = max of %",
        "cdm_quotes, for ETHUSDT",
        "; reads binance-spot:ETHUSDT",
        "kept together: binance-usdm:BTCUSDT, binance-spot:BTCUSDT\n",
    ];
    assert_contains(&scratch.exits(0, "explain").stdout(), &parts);
}

#[test]
fn a_group_keeps_its_members_and_its_readers_together() {
    let group =
        "[[group]]\nname = 'ETH'\ninstruments = ['binance-usdm:ETHUSDT', 'binance-spot:ETHUSDT']\nmix = ['kind']\n";
    assert_eq!(
        shards(&config(&format!("{FEEDS}{group}"))),
        ["usdm:BTC usdm:SOL", "group:ETH usdm:ETH spot:ETH spot:BTC"]
    );
    let reader = feature("a", QUOTES, "of('ETH', cdm_consolidated_quotes.event_time)");
    assert_eq!(shards(&config(&format!("{FEEDS}{group}{reader}")))[1], "");
}
