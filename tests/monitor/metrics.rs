use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use tickwell::monitor::RecorderReport;

use crate::appliance::{HOSTILE, Staged, bitcoin, valid};
use crate::support::live::Live;
use crate::support::process::{Scratch, eventually};
use crate::support::{assert_contains, config, note_skipped};

const ALERTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/prometheus/alerts.yml");

/// Empty if the server hangs up.
fn ask(address: SocketAddr, request: &[u8]) -> String {
    let (mut socket, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    let _ = socket.write_all(request).and_then(|()| socket.read_to_string(&mut response));
    response
}

fn scrape(address: SocketAddr) -> String {
    let response = ask(address, b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    response.split_once("\r\n\r\n").unwrap_or_default().1.to_owned()
}

fn start_serving(scratch: &Scratch, server: &tickwell::sim::Server) -> (Live, SocketAddr) {
    let live = Live::of_fills(scratch, server, "[metrics]\nlisten = '127.0.0.1:0'");
    let log = live.process.stderr();
    let address = log.split_once("serving metrics at http://").unwrap().1.split_once('/').unwrap().0;
    (live, address.parse().unwrap())
}

fn promtool(args: &[&str], input: &str) {
    let scratch = Scratch::new();
    match Command::new("promtool").args(args).stdin(File::open(scratch.write("input", input)).unwrap()).output() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => note_skipped("promtool is not installed"),
        output => assert!(output.as_ref().unwrap().status.success(), "{output:?}"),
    }
}

#[test]
fn metrics_are_off_unless_configured_and_then_on_loopback() {
    assert_eq!(config("").metrics, None);
    assert_eq!(config("[metrics]").metrics.unwrap().to_string(), "127.0.0.1:9464");
    assert_contains(&config("[metrics]\nlisten = '0.0.0.0:9464'").warnings, &["no password"]);
}

#[test]
fn a_running_appliance_exposes_what_the_alerts_and_the_manual_name() {
    let (server, scratch, mut page) = (bitcoin(), Scratch::new(), String::new());
    let (_live, address) = start_serving(&scratch, &server);
    let trades = r#"tickwell_latency_seconds_count{venue="binance-usdm",kind="trade",stage="total"}"#;
    let is_ready = eventually(|| {
        page = scrape(address);
        page.contains("tickwell_healthy 1") && page.contains(trades)
    });
    assert!(is_ready, "{page}");
    promtool(&["check", "metrics"], &page);
    assert_contains(
        &page,
        &[r#"tickwell_instrument_safe{venue="binance-usdm",symbol="BTCUSDT"} 1"#, r#"le="0.00000025""#],
    );

    let exposed: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("# TYPE tickwell_")?.split(' ').next()).collect();
    for word in fs::read_to_string(ALERTS).unwrap().split(|c: char| !c.is_alphanumeric() && c != '_') {
        assert!(
            word.strip_prefix("tickwell_").is_none_or(|it| exposed.contains(&it.trim_end_matches("_bucket"))),
            "{word}"
        );
    }
    exposed.iter().for_each(|name| assert_contains(include_str!("../../docs/monitoring.md"), &[&format!("`{name}`")]));
}

#[test]
fn each_example_alert_fires_on_its_fault_and_on_nothing_else() {
    promtool(&["check", "rules", ALERTS], "");
    promtool(&["test", "rules", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/monitor/alerts.yml")], "");
}

#[test]
fn idle_and_garbled_clients_keep_nobody_from_scraping() {
    let (server, scratch) = (bitcoin(), Scratch::new());
    let (live, address) = start_serving(&scratch, &server);
    let mut idle: Vec<_> = (0..100).map(|_| TcpStream::connect(address).unwrap()).collect();
    idle[99].write_all(b"GET /metr").unwrap();
    assert_contains(&scrape(address), &["tickwell_alive"]);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the oldest has been pushed out");

    assert_contains(&ask(address, b"\x16\x03\x01\0\r\n\r\n"), &["400"]);
    assert_contains(&ask(address, b"GET /../tickwell.toml HTTP/1.1\r\n\r\n"), &["404"]);
    assert_contains(&ask(address, b"DELETE /metrics HTTP/1.1\r\n\r\n"), &["501"]);
    assert_eq!(ask(address, format!("GET /{}", "a".repeat(1 << 20)).as_bytes()), "");
    live.stop();
}

#[test]
fn labels_are_escaped_and_the_server_moves_only_if_it_can() {
    let mut staged = Staged::new();
    staged.add(HOSTILE, "trading", valid());
    staged.add("A-USD", "trading", valid());
    staged.set_feeds(&[("night", "A-USD", true)]);
    staged.monitor.report_recorder(0, Some(RecorderReport { inputs_dropped: 7, ..Default::default() }));
    staged.status();
    // An address that no other test binds or dials from, so that the port stays free.
    let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    (0..2).for_each(|_| staged.monitor.serve_metrics(Some(address)).unwrap());
    let refusal = staged.monitor.serve_metrics(taken.local_addr().ok()).unwrap_err();
    assert_contains(&format!("{refusal:#}"), &["cannot serve the metrics", "in use"]);

    let page = scrape(address);
    promtool(&["check", "metrics"], &page);
    let expected = [
        "symbol=\"a\\\"b\\\\c\\nd",
        r#"tickwell_feed_paused{feed="night",venue="okx",shard="0"} 1"#,
        r#"tickwell_instrument_failing{venue="okx",symbol="A-USD"} 0"#,
        r#"tickwell_recorder_dropped_inputs_total{shard="0"} 7"#,
        r#"tickwell_recorder_failing{shard="0"} 1"#,
    ];
    assert_contains(&page, &expected);
    staged.monitor.serve_metrics(None).unwrap();
    assert!(eventually(|| TcpListener::bind(address).is_ok()));
}
