//! 500 instruments on one shard.

use std::collections::BTreeSet;

use tickwell::sim::{Fault, Server, Synthetic, write_capture};
use tickwell_tables::rows::{BOOKS, INSTRUMENT_STATUS};

use crate::harness::{market, symbol, with_fills};
use crate::support::live::{Live, feeds, options};
use crate::support::process::Scratch;
use crate::support::rows::{Published, Row};
use crate::support::truth::assert_true;

const INSTRUMENTS: usize = 500;
const MAX_KIB_EACH: u64 = 256;

/// Slow, so that two cores can play the market as well as follow it.
const SPEED: f64 = 0.1;

fn invalidated(rows: &Published) -> usize {
    rows[BOOKS].iter().filter(|row| !row.is("valid")).count()
}

fn come_up_hold_and_recover(venue: &str) {
    let whole = market((0..INSTRUMENTS).map(|number| (venue, symbol(venue, &format!("COIN{number}")))));
    let (server, scratch) = (Server::start(options(&whole, SPEED)).unwrap(), Scratch::new());
    let mut live = Live::start(&scratch, &feeds(&server, &with_fills("stale_after = '60s'")));
    let valid = |rows: &[Row]| {
        rows.iter().filter(|row| row.is("valid")).map(|row| row.int("instrument")).collect::<BTreeSet<_>>().len()
    };
    live.wait_until("up", |rows| valid(&rows[INSTRUMENT_STATUS]) == INSTRUMENTS);
    live.wait_until("holding", |rows| rows[BOOKS].len() > 3 * INSTRUMENTS);
    live.wait_until_safe();
    assert_eq!((live.follower.published.troubles(), invalidated(&live.follower.published)), (vec![], 0));

    let before = live.follower.published[BOOKS].len();
    server.inject(Fault::DisconnectOne);
    live.wait_until("dropped", |rows| invalidated(rows) > 0);
    live.wait_until_safe();
    let rows = live.follower.catch_up();
    assert_eq!(invalidated(rows), 64, "only the books of that connection");
    assert!(valid(&rows[BOOKS][before..]) >= 64);

    let [own, total] = live.process.resident();
    println!("{venue}: {own} KiB resident of its own, and {total} KiB with the tables");
    assert!(own < MAX_KIB_EACH * INSTRUMENTS as u64, "{own} KiB");
    let rows = live.stop();
    assert_eq!(server.stats().last_violation, None);
    let markets = whole.markets.iter().step_by(25).cloned().collect();
    let sample = Synthetic { markets, duration: whole.duration.map(|it| it.mul_f64(SPEED)), ..whole };
    write_capture(&sample, &mut std::io::sink()).unwrap().iter().for_each(|truth| assert_true(&rows, truth));
}

#[test]
fn five_hundred_books_with_snapshots_over_rest() {
    come_up_hold_and_recover("binance-spot");
}

#[test]
fn five_hundred_books_with_snapshots_in_the_stream() {
    come_up_hold_and_recover("bybit-linear");
}
