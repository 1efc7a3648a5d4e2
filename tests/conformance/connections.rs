//! Connections that drop, hang, go silent, are replaced and race.

use std::collections::BTreeSet;

use tickwell::sim::Fault;
use tickwell_tables::rows::{BOOKS, FEED_RACES};

use crate::harness::{all, conform, venues};
use crate::support::rows::Published;
use crate::support::truth::has_book_ids;

/// Enough for OKX to open both of a feed's sockets at once.
const WIDER_BUDGET: &str = "budget_share = 0.7";

#[test]
fn a_dropped_connection_is_opened_again_and_its_lost_trades_are_fetched() {
    conform(&all(), "", |run| {
        run.inject_until(&[Fault::Disconnect], &["trade_gap"]);
        run.wait_for_backfill();
        assert!(run.outages() >= 1);
    });
}

#[test]
fn a_half_open_connection_is_replaced_and_its_lost_trades_are_fetched() {
    conform(&all(), "timeout = '1s'", |run| {
        run.inject(&[Fault::Freeze]);
        run.live.wait_until("invalid", |rows| rows[BOOKS].iter().any(|row| !row.is("valid")));
        run.wait_for("disconnect");
        run.wait_for("trade_gap");
        run.wait_for_backfill();
    });
}

fn has_found_silent(rows: &Published, channel: &str) -> bool {
    rows.events("stale").iter().any(|event| event.text("detail").contains(channel))
}

#[test]
fn a_subscription_that_stays_silent_is_reported_and_made_again() {
    conform(&all(), "stale_after = '400ms'", |run| {
        run.inject(&[Fault::SilentSubscription, Fault::Disconnect]);
        run.wait_for("stale");
    });
}

#[test]
fn data_that_stops_while_pongs_go_on_is_marked_stale_and_subscribed_to_again() {
    conform(&all(), "stale_after = '500ms'", |run| {
        let connections = run.server.stats().connections;
        run.inject(&[Fault::MuteData]);
        run.live.wait_until("found silent", |rows| has_found_silent(rows, "depth") && has_found_silent(rows, "fills"));
        run.flow();
        run.wait_for_backfill();
        assert!(run.outages() >= 1);
        assert_eq!(run.server.stats().connections, connections);
    });
}

#[test]
fn trades_that_stop_while_depth_flows_are_subscribed_to_again() {
    conform(&all(), "stale_after = '400ms'", |run| {
        run.inject(&[Fault::MuteTrades]);
        run.live.wait_until("found silent", |rows| has_found_silent(rows, "fills"));
        run.wait_for("trade_gap");
        run.flow();
        run.wait_for_backfill();
    });
}

#[test]
fn a_shutdown_notice_is_answered_with_a_seamless_handover() {
    conform(&all(), WIDER_BUDGET, |run| {
        let open = run.server.stats().open_connections;
        run.inject(&[Fault::ShutdownNotice]);
        run.live.wait_until("closed", |rows| rows.events("disconnect").len() >= open);
        // The others close without notice.
        if ["binance-spot", "okx"].contains(&run.venue) {
            run.assert_uninterrupted();
        }
    });
}

#[test]
fn a_connection_is_replaced_seamlessly_before_its_lifetime_ends() {
    conform(&all(), "lifetime = '5s'", |run| {
        let open = run.server.stats().open_connections;
        run.live.wait_until("replaced", |rows| rows.events("disconnect").len() >= open);
        run.assert_uninterrupted();
        assert!(run.rows().events("disconnect").iter().all(|event| event.text("detail").ends_with("replaced")));
    });
}

#[test]
fn two_connections_race_and_losing_either_loses_nothing() {
    conform(&venues(has_book_ids), &format!("connections = 2\n{WIDER_BUDGET}"), |run| {
        let racers = if run.venue == "okx" { 4 } else { 2 };
        // Each time the oldest goes, so every one of the first connections has its turn.
        for dropped in 0..racers {
            run.live.wait_until("racing", |rows| {
                let scored = rows[FEED_RACES].iter().filter(|row| row.int("wins") + row.int("losses") > 0);
                scored.map(|row| row.int("connection")).collect::<BTreeSet<_>>().len() >= racers + dropped
            });
            run.inject(&[Fault::DisconnectOne]);
        }
        run.assert_uninterrupted();
        let races = &run.rows()[FEED_RACES];
        assert!(races.iter().any(|row| row.int("wins") > 0 && row.num("max_lead") >= row.num("mean_lead")));
    });
}

#[test]
fn what_both_racing_connections_lose_is_reported_and_recovered() {
    conform(&venues(has_book_ids), &format!("connections = 2\nstale_after = '1s'\n{WIDER_BUDGET}"), |run| {
        run.live.wait_until("racing", |rows| !rows[FEED_RACES].is_empty());
        if !run.venue.starts_with("bybit") {
            run.inject(&[Fault::DropTrade]);
            run.wait_for("trade_gap");
        }
        for fault in [Fault::DropDelta, Fault::Crossed, Fault::MuteData, Fault::Disconnect] {
            let before = run.rows()[BOOKS].len();
            run.inject(&[fault]);
            run.live.wait_until("invalid", |rows| rows[BOOKS][before..].iter().any(|row| !row.is("valid")));
            run.flow();
        }
        run.wait_for_backfill();
    });
}

#[test]
fn a_feed_connects_and_fetches_from_its_source_address() {
    conform(&all(), "source_address = '127.0.0.2'", |run| {
        let stats = run.server.stats();
        for peers in [stats.peers, stats.rest_peers] {
            assert_eq!(
                BTreeSet::from_iter(peers.iter().map(|peer| peer.ip().to_string())),
                ["127.0.0.2".into()].into()
            );
        }
    });
}
