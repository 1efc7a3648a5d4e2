//! Faults in trades, and in the requests that fetch lost ones.

use std::time::Duration;

use tickwell::sim::Fault;

use crate::harness::{Run, all, backfills, conform, is_backfilled, on_each, symbol, venues, with_fills};
use crate::support::live::feeds;

#[test]
fn a_lost_trade_is_reported_and_fetched() {
    // Bybit's ids cannot show it.
    conform(&venues(|venue| !venue.starts_with("bybit")), "", |run| {
        run.inject(&[Fault::DropTrade]);
        run.wait_for("trade_gap");
        run.wait_for_backfill();
        // Coinbase numbers all of a connection's messages together, so the lost one might have been a delta.
        assert_eq!(run.outages(), usize::from(run.venue == "coinbase"));
    });
}

#[test]
fn lost_aggregates_are_reported_and_fetched() {
    conform(&["binance-spot", "binance-usdm", "okx"], "trades = 'aggregated'", |run| {
        run.inject(&[Fault::DropTrade; 3]);
        run.wait_for("trade_gap");
        // OKX has no history of aggregates.
        if run.venue != "okx" {
            run.live.wait_until("backfilled", is_backfilled);
        }
    });
}

#[test]
fn a_record_of_price_and_size_zero_is_no_trade_and_no_gap() {
    conform(&all(), "", |run| {
        run.inject(&[Fault::ZeroTrade; 3]);
        run.assert_uninterrupted();
        run.assert_troubles(&[]);
    });
}

#[test]
fn a_server_error_is_retried_for_lists_snapshots_and_trades() {
    on_each(&all(), |venue| {
        let mut run = Run::new(venue, &[symbol(venue, "SOL")], &[Fault::HttpError], |it| feeds(it, &with_fills("")));
        run.assert_troubles(&["failed"]);
        if venue.starts_with("binance") {
            run.inject(&[Fault::HttpError, Fault::DropDelta]);
            run.flow();
        }
        if backfills(venue) {
            run.inject(&[Fault::HttpError, Fault::DropTrade]);
            run.wait_for("trade_gap");
            run.wait_for_backfill();
        }
        run.finish();
    });
}

#[test]
fn no_request_is_made_until_retry_after_has_passed() {
    on_each(&all(), |venue| {
        let mut run = Run::new(venue, &[symbol(venue, "SOL")], &[Fault::Throttle], |it| feeds(it, &with_fills("")));
        run.assert_troubles(&["failed"]);
        let mut refused = vec![0];
        if backfills(venue) || venue == "binance-usdm" {
            // The first request is the refused one, and the later losses give cause for more.
            let loss = if venue == "binance-usdm" { Fault::DropDelta } else { Fault::DropTrade };
            run.live.wait_until("described", |rows| rows.last("instruments").text("state") == "trading");
            refused.push(run.server.stats().requests.len());
            run.inject(&[Fault::Throttle, loss]);
            run.live.wait_until("refused", |rows| rows.events("failed").len() == 2);
            run.inject(&[Fault::DropTrade, Fault::Crossed]);
            run.flow();
            run.wait_for_backfill();
        }
        let server = &run.server;
        run.live.wait_until("asked again", |_| server.stats().requests.len() > refused[refused.len() - 1] + 1);
        let requests = run.server.stats().requests;
        for place in refused {
            assert!(requests[place + 1].0 - requests[place].0 >= Duration::from_secs(2), "{requests:#?}");
        }
        run.finish();
    });
}
