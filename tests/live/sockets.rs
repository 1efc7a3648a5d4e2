use std::time::Duration;

use tickwell::sim::{Options, Server};
use tickwell_tables::rows::{BOOKS, TRADES};

use crate::support::inputs::{market, mixed_market, record};
use crate::support::live::{Live, feeds, options};
use crate::support::process::{Scratch, eventually};
use crate::support::rows::{ints, nums};
use crate::support::truth::{assert_true, has_ended};
use crate::support::{assert_contains, assert_near, note_skipped};

/// `config` follows the feeds. Gives the log.
pub fn assert_whole_market_arrives(config: &str, tls: bool) -> String {
    let (market, scratch) = (mixed_market(10), Scratch::new());
    let (truths, server) = (record(&market).1, Server::start(Options { tls, ..options(&market, 20.0) }).unwrap());
    let mut live = Live::of_fills(&scratch, &server, config);
    live.wait_until("at the end", |rows| truths.iter().all(|truth| has_ended(rows, truth)));
    let (log, rows) = (live.process.stderr(), live.stop());
    for truth in &truths {
        assert_true(&rows, truth);
        assert_eq!(rows.of(&truth.venue, &truth.symbol)[TRADES].len(), truth.trades.len());
    }
    log
}

#[test]
fn mio_carries_a_whole_market_plain_and_over_tls() {
    for tls in [false, true] {
        assert_contains(&assert_whole_market_arrives("[[shard]]\nbackend = 'mio'", tls), &["shard 0: mio"]);
    }
}

#[test]
fn io_uring_carries_a_whole_market_plain_and_over_tls() {
    // The kernel is asked directly, so that a broken back end is not taken for a denied one.
    if let Err(cause) =
        io_uring::IoUring::<io_uring::squeue::Entry>::builder().setup_single_issuer().setup_defer_taskrun().build(2)
    {
        return note_skipped(&format!("the kernel denies io_uring: {cause}"));
    }
    for tls in [false, true] {
        assert_contains(&assert_whole_market_arrives("[[shard]]\nbackend = 'io-uring'", tls), &["shard 0: io-uring"]);
    }
}

#[test]
fn an_untrusted_certificate_is_refused_for_both_websocket_and_rest() {
    let start = || Server::start(Options { tls: true, ..options(&mixed_market(1), 1.0) }).unwrap();
    let (server, other, scratch) = (start(), start(), Scratch::new());
    scratch.write("other.pem", other.ca_pem().unwrap());
    for trust in ["", "ca_file = 'other.pem'"] {
        let mut live = Live::start(&scratch, &feeds(&server, trust));
        live.wait_until("refused", |rows| {
            let failures = rows.events("failed");
            let details = || failures.iter().map(|event| event.text("detail")).filter(|it| it.contains("certificate"));
            ["wss://", "https://"].iter().all(|scheme| details().any(|detail| detail.contains(scheme)))
        });
        assert!(live.stop().events("connect").is_empty());
    }
    assert_eq!((server.stats().connections, server.stats().requests.len()), (0, 0));
}

#[test]
fn futures_books_and_aggregated_trades_come_over_their_own_routes() {
    let (market, scratch) = (market(2, &["binance-usdm:BTCUSDT"], 10), Scratch::new());
    let (truth, server) = (record(&market).1.remove(0), Server::start(options(&market, 20.0)).unwrap());
    let volume: f64 = truth.trades.iter().map(|trade| trade.size).sum();
    let mut live = Live::start(&scratch, &feeds(&server, ""));
    let traded = |rows: &crate::support::rows::Published| nums(&rows[TRADES], "size").iter().sum::<f64>();
    live.wait_until("at the end", |rows| traded(rows) > volume - 1e-6 && !rows[BOOKS].is_empty());
    let rows = live.stop();
    assert_near(traded(&rows), volume);
    assert!(!ints(&rows[TRADES], "aggregated").contains(&0));
    let routes: Vec<_> = rows.events("connect").iter().map(|event| event.text("detail").to_owned()).collect();
    assert_contains(
        &routes.join(" "),
        &["/public/stream?streams=btcusdt@depth", "/market/stream?streams=btcusdt@aggTrade"],
    );
}

#[test]
fn pings_are_answered_with_their_payload() {
    let pinging = Options { ping_interval: Duration::from_millis(200), tls: true, ..options(&mixed_market(1), 1.0) };
    let (server, scratch) = (Server::start(pinging).unwrap(), Scratch::new());
    let live = Live::of_fills(&scratch, &server, "");
    assert!(eventually(|| server.stats().pongs >= 6));
    assert!(live.stop().events("refused").is_empty());
}

#[test]
fn a_quiet_connection_that_answers_our_pings_is_kept() {
    let pinging =
        Options { ping_interval: Duration::from_secs(4), ..options(&market(1, &["binance-spot:A"], 1), 100.0) };
    let (server, scratch) = (Server::start(pinging).unwrap(), Scratch::new());
    let live = Live::start(&scratch, &feeds(&server, "timeout = '3s'"));
    // The server's first ping comes after more than a `timeout` without data.
    assert!(eventually(|| server.stats().pongs >= 1));
    assert_eq!(server.stats().connections, 1);
    assert_eq!(live.stop().troubles(), ["disconnect"], "only the shutdown");
}
