//! Whatever goes wrong, no valid row is false, every trade is published once or reported lost, and the book recovers.

use std::sync::LazyLock;
use std::time::Duration;

use tickwell::sim::{Fault, Server, Synthetic, Truth};
use tickwell_tables::rows::{BOOKS, TRADES};

use crate::support::inputs::{market, record};
use crate::support::live::{Live, feeds, options};
use crate::support::process::{Scratch, eventually};
use crate::support::rows::{Published, ints};
use crate::support::truth::assert_true;

/// Each is a minute long at [`SPEED`], and a test takes its first seconds.
static MARKETS: LazyLock<[(Synthetic, Truth); 2]> = LazyLock::new(|| {
    ["binance-spot:SOLUSDT", "binance-usdm:SOLUSDT"].map(|name| {
        let market = market(9, &[name], 240);
        let truth = record(&market).1.remove(0);
        (market, truth)
    })
});

const SPEED: f64 = 4.0;

/// Injects `faults` into a valid book on each venue, waits for the kinds of event in `reports`, and then for recovery.
fn survives(faults: &[Fault], reports: &[&str], check: impl Fn(&Published, &Server)) {
    for (market, truth) in &*MARKETS {
        let (server, scratch) = (Server::start(options(market, SPEED)).unwrap(), Scratch::new());
        let timeout = if faults.contains(&Fault::Freeze) { "timeout = '1s'" } else { "" };
        let mut live = Live::start(&scratch, &feeds(&server, &format!("trades = 'fills'\n{timeout}")));
        live.wait_until("trading", |rows| !rows[BOOKS].is_empty() && !rows[TRADES].is_empty());

        faults.iter().for_each(|&fault| server.inject(fault));
        assert!(eventually(|| server.stats().faults >= faults.len() as u64));
        live.wait_until("reported", |rows| reports.iter().all(|kind| rows.troubles().contains(kind)));
        let [books, trades] = [BOOKS, TRADES].map(|table| live.follower.published[table].len());
        live.wait_until("recovered", |rows| rows[BOOKS].len() > books + 5 && rows[TRADES].len() > trades + 5);
        live.wait_until_safe();

        assert_true(&live.follower.published, truth);
        check(&live.follower.published, &server);
    }
}

fn book_stayed_valid(rows: &Published, _: &Server) {
    assert!(!ints(&rows[BOOKS], "valid").contains(&0));
    assert_eq!(rows.events("connect").len(), 1);
}

fn book_was_invalid_once(rows: &Published, _: &Server) {
    assert_eq!(rows[BOOKS].iter().filter(|row| !row.is("valid")).count(), 1);
}

#[test]
fn a_lost_delta_costs_one_resync() {
    survives(&[Fault::DropDelta], &["gap"], book_was_invalid_once);
}

#[test]
fn a_crossed_book_costs_one_resync() {
    survives(&[Fault::Crossed], &["crossed"], book_was_invalid_once);
}

#[test]
fn a_lost_trade_is_reported() {
    survives(&[Fault::DropTrade], &["trade_gap"], book_stayed_valid);
}

#[test]
fn repeated_and_fragmented_messages_cost_nothing() {
    survives(&[[Fault::Duplicate, Fault::Fragmented]; 40].concat(), &[], book_stayed_valid);
}

#[test]
fn a_truncated_message_is_reported() {
    survives(&[Fault::Malformed; 20], &["refused"], |rows, _| assert_eq!(rows.events("refused").len(), 20));
}

#[test]
fn binary_and_oversized_messages_are_reported_and_the_connection_lives() {
    survives(&[Fault::Binary, Fault::Oversized], &["refused"], book_stayed_valid);
}

#[test]
fn a_dropped_connection_is_opened_again() {
    survives(&[Fault::Disconnect], &["disconnect"], book_was_invalid_once);
}

#[test]
fn a_frozen_connection_is_replaced_and_its_lost_trades_are_reported() {
    survives(&[Fault::Freeze], &["disconnect", "trade_gap"], |_, server| assert!(server.stats().connections >= 2));
}

#[test]
fn a_stale_snapshot_and_a_server_error_are_retried() {
    survives(&[Fault::StaleSnapshot, Fault::HttpError, Fault::DropDelta], &["stale", "failed"], book_was_invalid_once);
}

#[test]
fn no_request_is_made_until_retry_after_has_passed() {
    survives(&[Fault::Throttle, Fault::DropDelta], &["failed"], |_, server| {
        let requests = server.stats().requests;
        let refused = requests.iter().position(|request| request.2 == 429).unwrap();
        assert!(requests[refused + 1].0 - requests[refused].0 >= Duration::from_millis(1990));
    });
}
