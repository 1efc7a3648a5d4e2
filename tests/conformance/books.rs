//! Faults in book messages and in snapshots.

use tickwell::sim::Fault;

use crate::harness::{Run, all, conform, on_each, symbol, venues, with_fills};
use crate::support::live::feeds;

#[test]
fn a_lost_delta_costs_one_resync() {
    // Nothing on the Exchange feed shows a lost delta. On Kraken it shows once it touches the best ten levels.
    conform(&venues(|venue| venue != "coinbase-exchange"), "", |run| {
        run.inject_until(&[Fault::DropDelta], &["gap"]);
        run.flow();
        assert_eq!(run.outages(), run.rows().events("gap").len());
    });
}

#[test]
fn a_crossed_book_costs_one_resync() {
    conform(&all(), "", |run| {
        run.inject(&[Fault::Crossed]);
        run.wait_for(if run.venue == "kraken" { "gap" } else { "crossed" });
        run.flow();
        assert_eq!(run.outages(), 1);
    });
}

#[test]
fn repeated_and_fragmented_messages_cost_nothing() {
    conform(&all(), "", |run| {
        run.inject(&[[Fault::Duplicate, Fault::Fragmented]; 60].concat());
        run.assert_uninterrupted();
        run.assert_troubles(&[]);
    });
}

#[test]
fn a_truncated_message_is_reported() {
    conform(&all(), "", |run| {
        run.inject(&[Fault::Malformed; 20]);
        run.flow();
        assert_eq!(run.rows().events("refused").len(), 20);
    });
}

#[test]
fn a_huge_message_is_loaded_and_binary_and_oversized_ones_are_refused() {
    conform(&all(), "timeout = '30s'\nstale_after = '30s'", |run| {
        run.inject(&[Fault::Huge, Fault::Binary, Fault::Oversized]);
        run.live.wait_until("refused both", |rows| rows.events("refused").len() == 2);
        run.assert_uninterrupted();
        run.assert_troubles(&["refused"; 2]);
        assert!(run.rows().events("refused").iter().any(|it| it.text("detail").contains("over the limit of 16 MiB")));
    });
}

/// The fault hits the first snapshot, and then the one after a reconnect.
fn survives_at_each_snapshot(fault: Fault, settings: &str, check: impl Fn(&mut Run) + Sync) {
    on_each(&venues(|venue| fault.applies_to(venue)), |venue| {
        let mut run = Run::new(venue, &[symbol(venue, "SOL")], &[fault], |it| feeds(it, &with_fills(settings)));
        assert_eq!(run.server.stats().faults, 1);
        run.inject(&[fault, Fault::Disconnect]);
        run.flow();
        check(&mut run);
        run.finish();
    });
}

fn only_the_reconnect_shows(run: &mut Run) {
    assert_eq!(run.outages(), 1);
    assert!(run.rows().troubles().iter().all(|kind| ["disconnect", "trade_gap"].contains(kind)));
}

#[test]
fn a_late_snapshot_is_waited_for() {
    survives_at_each_snapshot(Fault::SnapshotLate, "", only_the_reconnect_shows);
}

#[test]
fn a_snapshot_that_comes_twice_is_harmless() {
    survives_at_each_snapshot(Fault::SnapshotTwice, "", only_the_reconnect_shows);
}

#[test]
fn a_snapshot_before_its_acknowledgement_is_loaded() {
    survives_at_each_snapshot(Fault::SnapshotBeforeAck, "", only_the_reconnect_shows);
}

#[test]
fn a_snapshot_that_never_comes_is_reported_and_asked_for_again() {
    survives_at_each_snapshot(Fault::SnapshotNever, "stale_after = '500ms'", |run| {
        let kind = if run.venue.starts_with("binance") { "failed" } else { "stale" };
        assert!(run.rows().events(kind).len() >= 2);
    });
}

#[test]
fn a_stale_snapshot_is_never_shown() {
    conform(&venues(|venue| Fault::StaleSnapshot.applies_to(venue)), "", |run| {
        run.inject(&[Fault::StaleSnapshot, Fault::Disconnect]);
        run.wait_for("stale");
        run.flow();
        assert_eq!(run.outages(), 1);
    });
}
