use std::process::{Command, Stdio};

use serde_json::json;
use tickwell::capture::Kind;
use tickwell::monitor::RecorderReport;
use tickwell::sim::Server;
use tickwell_tables::rows::{Header, flags};

use crate::appliance::{HOSTILE, Staged, bitcoin, status_when, valid};
use crate::support::assert_contains;
use crate::support::binance::{BUY, SPOT, Script};
use crate::support::inputs::{market, text};
use crate::support::live::{Live, feeds, options};
use crate::support::process::Scratch;

#[test]
fn the_exit_status_follows_the_appliance_through_an_outage_and_its_death() {
    let (server, scratch) = (bitcoin(), Scratch::new());
    let mut live = Live::of_fills(&scratch, &server, "[[shard]]\nstate_core = 'any'");
    let status = status_when(&scratch, |it| {
        it["healthy"] == true && it["venues"][0]["messages_per_second"].as_f64() > Some(0.0)
    });
    assert_eq!(status["venues"][0]["connections"], server.stats().connections);
    assert_eq!(status["venues"][0]["connections_wanted"], server.stats().connections);
    assert_eq!((&status["instruments"][0]["state"], &status["feeds"][0]["safe"]), (&json!("safe"), &json!(1)));
    let rings: Vec<_> = status["rings"].as_array().unwrap().iter().map(|ring| ring["ring"].as_str().unwrap()).collect();
    assert_eq!(rings, ["latency", "state"]);

    drop(server);
    let outage = json!(["binance-usdm: 0 of 1 connections", "binance-usdm:BTCUSDT: book invalid"]);
    status_when(&scratch, |it| it["problems"] == outage && it["venues"][0]["failures"].as_u64() > Some(0));

    live.process.kill();
    let process = scratch.exits(1, "status --tables tables");
    assert_contains(&process.stdout(), &["UNHEALTHY: stopped", "binance-usdm:BTCUSDT", "frozen"]);
    assert_contains(&process.stderr(), &["not running"]);
}

#[test]
fn it_follows_a_pause_and_a_reload_and_the_slowest_message_is_in_the_recording() {
    let market = market(4, &["okx:BTC-USDT", "okx:ETH-USDT"], 36_000);
    let (server, scratch) = (Server::start(options(&market, 1.0)).unwrap(), Scratch::new());
    let config = feeds(&server, "name = 'day'") + "[record]\ndir = 'recording'\n";
    let mut live = Live::start(&scratch, &config);
    let is_well = |paused: u64, safe: u64| {
        let feeds =
            json!([{ "feed": "day", "venue": "okx", "shard": 0, "paused": paused, "instruments": 2, "safe": safe }]);
        status_when(&scratch, |it| it["healthy"] == true && it["feeds"] == feeds)
    };
    is_well(0, 2);
    scratch.exits(0, "pause day --tables tables");
    is_well(1, 0);
    scratch.exits(0, "resume day --tables tables");
    is_well(0, 2);

    scratch.write("tickwell.toml", config.replace(r#", "ETH-USDT""#, ""));
    scratch.exits(0, "reload --tables tables");
    let status = status_when(&scratch, |it| {
        it["healthy"] == true && it["instruments"][1].is_null() && it["shards"][0]["bytes_recorded"].as_u64() > Some(0)
    });
    assert_eq!(status["instruments"][0]["symbol"], "BTC-USDT");

    live.process.terminate();
    let report = scratch.exits(0, "latency --json --kind snapshot --tables tables").stdout();
    let id = serde_json::from_str::<serde_json::Value>(&report).unwrap()["slowest"][0]["event_id"].take();
    assert_contains(
        &scratch.exits(0, &format!("frame {}", id.as_str().unwrap())).stdout(),
        &[r#""action":"snapshot""#],
    );
}

#[test]
fn a_closed_pipe_does_not_pass_for_health() {
    let staged = Staged::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_tickwell"));
    command.args(["status", "--tables"]).arg(staged.scratch.path("tables")).stdout(writer).stderr(Stdio::null());
    assert_eq!(command.status().unwrap().code(), Some(1));
}

#[test]
fn the_counters_are_those_of_the_input() {
    let (scratch, mut script) = (Scratch::new(), Script::with_book(SPOT, ""));
    script.trade("101:1", BUY).next_trade_id += 5;
    script.trade("101:1", BUY).recv("{").delta(101, "100:2", "").delta(109, "100:3", "").reconnect();
    scratch.write("day.cap", text(&script.inputs));
    scratch.exits(0, "replay day.cap --tables tables --speed max");
    let messages = script.inputs.iter().filter(|input| matches!(input.kind, Kind::Recv | Kind::Http));
    let (count, bytes) = (messages.clone().count(), messages.map(|input| input.payload.len()).sum::<usize>());
    let venues = status_when(&scratch, |_| true)["venues"].take();
    let counters = ["venue", "messages", "bytes", "connections", "disconnects", "gaps", "trade_gaps", "refusals"];
    assert_eq!(json!(counters.map(|name| &venues[0][name])), json!([SPOT, count, bytes, 1, 1, 1, 1, 1]));
    assert!(venues[1].is_null());
}

#[test]
fn a_pause_a_halt_and_a_removed_instrument_are_no_failures() {
    let mut staged = Staged::new();
    for (symbol, state) in [("A-USD", "trading"), ("B-USD", "halted"), ("C-USD", "removed")] {
        staged.add(symbol, state, Header::default());
    }
    staged.set_feeds(&[("night", "A-USD", true)]);
    let status = staged.status().json();
    assert_eq!(status["problems"], json!([]));
    assert_eq!(
        status["feeds"],
        json!([{ "feed": "night", "venue": "okx", "shard": 0, "paused": 1, "instruments": 1, "safe": 0 }])
    );
    assert_eq!(json!([0, 1, 2].map(|it| &status["instruments"][it]["state"])), json!(["paused", "halted", null]));

    staged.set_feeds(&[("day", "A-USD", false)]);
    let status = staged.status();
    assert_eq!(status.problems(), ["okx: 0 of 2 connections", "okx:A-USD: book invalid"]);
    assert_eq!(status.feeds.iter().map(|it| it.member.feed.as_str()).collect::<Vec<_>>(), ["day"]);
}

#[test]
fn lag_an_unknown_symbol_and_a_failing_recorder_are_failures() {
    let mut staged = Staged::new();
    staged.add("A-USD", "trading", valid());
    let mut report =
        RecorderReport { ring_bytes: 10, ring_capacity_bytes: 2048, bytes_written: 3 << 20, ..Default::default() };
    staged.monitor.report_recorder(0, Some(report.clone()));
    assert_contains(&staged.status().text(), &["healthy: running", "recorder", "3.00 MiB", "2.00 KiB"]);

    report.inputs_dropped = 7;
    staged.monitor.report_recorder(0, Some(report.clone()));
    assert_contains(&staged.status().problems().concat(), &["the recorder of shard 0: dropped inputs"]);

    staged.monitor.report_recorder(0, Some(RecorderReport { error: Some("no space".into()), ..report }));
    staged.add("B-USD", "trading", Header { flags: flags::LAGGING, ..valid() });
    staged.add("C-USD", "unlisted", Header::default());
    staged.add("D-USD", "unknown", valid());
    let problems =
        ["the recorder of shard 0: no space", "okx:B-USD: lagging", "okx:C-USD: unlisted", "okx:D-USD: undescribed"];
    assert_eq!(staged.status().problems(), problems);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let mut staged = Staged::new();
    staged.add(HOSTILE, "unlisted", valid());
    staged.add("A-USD", "trading", valid());
    staged.set_feeds(&[(HOSTILE, "A-USD", true)]);
    let text = staged.status().text();
    assert_eq!(text.matches("a\"b\\c d [2J<i>").count(), 3, "{text}");
}
