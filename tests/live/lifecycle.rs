use std::process::Command;

use tickwell::config::DEFAULTS;
use tickwell::sim::Server;
use tickwell_tables::rows::{BOOKS, QUOTES, TRADES, instrument_id};
use tickwell_tables::{Unsafe, WriterState};

use crate::support::assert_contains;
use crate::support::inputs::market;
use crate::support::live::{Live, options};
use crate::support::process::{Scratch, eventually};
use crate::support::rows::ints;
use crate::support::stages::LAYOUTS;

fn bitcoin(speed: f64) -> Server {
    Server::start(options(&market(4, &["binance-usdm:BTCUSDT"], 36_000), speed)).unwrap()
}

#[test]
fn sigterm_in_a_busy_market_drains_every_stage() {
    for layout in [LAYOUTS[0], LAYOUTS[3]] {
        let (server, scratch) = (bitcoin(30.0), Scratch::new());
        let mut live = Live::of_fills(&scratch, &server, &format!("{layout}{DEFAULTS}"));
        live.wait_until("busy", |rows| rows[TRADES].len() > 300 && !rows[BOOKS].is_empty());
        let rows = live.stop();

        assert_eq!(ints(&rows["cdm_trade_enriched_features"], "event_id"), ints(&rows[TRADES], "event_id"));
        assert_eq!(ints(&rows["cdm_tick_bars"], "trade_count").iter().sum::<i64>(), rows[TRADES].len() as i64);
        assert!(!rows.last(BOOKS).is("valid") && !rows.last(QUOTES).is("valid"));
        let report: serde_json::Value =
            serde_json::from_str(&scratch.exits(0, "latency --json --tables tables").stdout()).unwrap();
        let mut histograms = report["histograms"].as_array().unwrap().iter();
        assert_eq!(histograms.find(|it| it["kind"] == "trade").unwrap()["count"], rows[TRADES].len());
    }
}

#[test]
fn a_second_run_on_the_same_tables_is_refused_and_the_first_goes_on() {
    let (server, scratch) = (bitcoin(1.0), Scratch::new());
    let mut live = Live::of_fills(&scratch, &server, "");
    assert_contains(&scratch.exits(1, "run --tables tables").stderr(), &["tables", "another"]);
    let quotes = live.follower.catch_up()[QUOTES].len();
    live.wait_until("more quotes", |rows| rows[QUOTES].len() > quotes);
    assert_eq!(server.stats().connections, 1);
}

#[test]
fn a_restart_after_kill_9_needs_no_clean_up_and_repeats_no_event_id() {
    let (server, scratch, id) = (bitcoin(1.0), Scratch::new(), instrument_id("binance-usdm", "BTCUSDT"));
    let mut first = Live::of_fills(&scratch, &server, "");
    first.wait_until_safe();
    first.process.kill();
    assert_eq!(first.follower.tables.writer(), WriterState::Dead);
    assert!(eventually(|| first.follower.tables.safe_to_act(id) == Err(Unsafe::WriterDead)));
    let last_id = first.follower.catch_up().0.values().flatten().map(|row| row.int("event_id")).max().unwrap();

    let mut second = Live::of_fills(&scratch, &server, "");
    second.wait_until_safe();
    assert!(eventually(|| first.follower.tables.safe_to_act(id).is_ok()));
    assert!(second.stop().0.values().flatten().all(|row| row.int("event_id") > last_id));
}

fn example_strategy() -> String {
    let args = "build --offline --package tickwell-tables --example strategy --message-format json";
    let built =
        Command::new(env!("CARGO")).args(args.split(' ')).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>();
    messages.find_map(|message| message.unwrap()["executable"].as_str().map(str::to_owned)).unwrap()
}

#[test]
fn the_example_strategy_follows_the_appliance_from_another_process_until_it_stops() {
    let (program, server, scratch) = (example_strategy(), bitcoin(5.0), Scratch::new());
    let live = Live::of_fills(&scratch, &server, "");
    let mut strategy = scratch.start_program(program, "tables BTCUSDT");
    assert!(eventually(|| ["BTCUSDT buy: imbalance +", "BTCUSDT sell: imbalance -"]
        .iter()
        .all(|it| strategy.stdout().contains(it))));
    live.stop();
    strategy.exits(0);
    assert_contains(&strategy.stderr(), &["the writer is dead"]);
}
