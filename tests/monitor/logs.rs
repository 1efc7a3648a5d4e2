use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use tickwell::capture::Kind;
use tickwell::sim::{Fault, Options, Server};
use tickwell_tables::rows::FEED_EVENTS;

use crate::support::assert_contains;
use crate::support::binance::{SPOT, Script};
use crate::support::inputs::market;
use crate::support::live::{Live, options};
use crate::support::process::{Scratch, eventually};

/// What `sim` logs once it serves, or else its error. `JOURNAL_STREAM` names the file `stream`, and stderr is `log`.
fn log_of_sim(stream: &str, args: &[&str]) -> String {
    let scratch = Scratch::new();
    let (log, stream) = (File::create(scratch.path("log")).unwrap(), fs::metadata(scratch.write(stream, "")).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_tickwell"));
    command
        .args(["sim", "--listen", "127.0.0.1:0"])
        .args(args)
        .stderr(log)
        .stdout(File::create(scratch.path("out")).unwrap());
    let mut child = command.env("JOURNAL_STREAM", format!("{}:{}", stream.dev(), stream.ino())).spawn().unwrap();
    let has_logged = eventually(|| scratch.read("log").ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(has_logged);
    scratch.read("log")
}

#[test]
fn lines_for_the_journal_have_a_priority_and_no_time() {
    assert!(log_of_sim("log", &[]).starts_with("<6>serving ws://"));
    assert!(log_of_sim("log", &["missing.cap"]).starts_with("<3>error: "));
    let elsewhere = log_of_sim("another", &[]);
    let (time, rest) = elsewhere.split_once(' ').unwrap();
    assert!(time.parse::<jiff::Timestamp>().is_ok() && rest.starts_with(" INFO serving"), "{elsewhere}");
}

#[test]
fn a_flood_of_one_kind_of_event_is_cut_short_and_hides_no_other() {
    let faults = vec![(Fault::Malformed, std::time::Duration::from_millis(2))];
    let server =
        Server::start(Options { faults, ..options(&market(4, &["binance-usdm:BTCUSDT"], 36_000), 10.0) }).unwrap();
    let scratch = Scratch::new();
    let mut live = Live::of_fills(&scratch, &server, "");
    live.wait_until("a flood", |rows| rows.events("refused").len() > 200);
    live.process.terminate();
    let log = live.process.stderr();
    assert!(log.matches(" refused: ").count() < 200, "{log}");
    assert_contains(&log, &["further such lines are left out", "disconnect: connection"]);
}

#[test]
fn an_error_in_the_configuration_does_not_quote_its_credentials() {
    let scratch = Scratch::new();
    // The second is so long that its middle, with the `@`, is not shown.
    for url in [
        "wss://ann:hunter2@host".into(),
        format!("wss://ann:{}@{}", "hunter2".repeat(20), "h".repeat(200)),
        "wss://host/?api_key=hunter2".into(),
    ] {
        scratch.write(
            "tickwell.toml",
            format!("[[feed]]\nvenue = 'okx'\nsymbols = ['A-B']\nws_url = '{url}'\nsymbol = 'é'"),
        );
        let error = scratch.exits(2, "validate").stderr();
        assert_contains(&error, &["no query or credentials", "tickwell.toml:4:10", "tickwell.toml:5:1"]);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn feed_events_show_no_credentials() {
    let mut script = Script::unconnected(SPOT, "");
    let long = format!("wss://ann:{}@venue.invalid", "hunter2".repeat(40));
    script.input(Kind::Open, &format!("{long}/stream?streams=btcusdt@trade&token=hunter2"));
    script.input(Kind::Failed, &format!("HTTP 403: {long}")).input(Kind::Close, "see https://h/?key=hunter2");
    script.response("aggTrades?symbol=BTCUSDT&signature=hunter2", "[").response("unknown?key=hunter2", "{}");
    script.recv("moved to https://ann:hunter2@h");
    let rows = script.end();
    let details: Vec<_> = rows[FEED_EVENTS].iter().map(|event| event.text("detail")).collect();
    assert_eq!(details.iter().filter(|detail| detail.contains("***")).count(), 6, "{details:#?}");
    assert!(!details.concat().contains("hunter2"), "{details:#?}");
}
