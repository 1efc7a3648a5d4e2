//! The whole system without sockets: the supervisors, the polls, the core and the archiver, against the simulated
//! exchange, over a network that misbehaves, on a clock of its own.
//! Everything follows from one seed. `docs/testing.md` says how to use it.

#[path = "../research/stored.rs"]
#[allow(dead_code, reason = "it also serves the tests of research")]
mod parquet_rows;
#[path = "../support/mod.rs"]
mod support;

mod appliance;
mod archive;
mod checks;
mod inputs;
mod network;
mod polled;
mod polls;
mod scenario;
mod source;
mod streams;
mod tables;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;

use world::simulate;

/// `SEEDS` is one seed, or a range such as `0..100000`.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return 0..160 };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..100000");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

/// A lone seed tells its story.
fn assert_all_hold(seeds: impl Iterator<Item = u64>, tells: bool) {
    let failed: Vec<_> = seeds.filter(|&seed| catch_unwind(|| simulate(seed, tells)).is_err()).take(20).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed: `SEEDS={} cargo test --test simulation seeded`", failed[0]);
}

/// `VENUES`, with commas between them, leaves out the seeds of the others.
#[test]
fn seeded_runs_publish_only_the_truth_report_every_loss_and_recover() {
    let venues = std::env::var("VENUES").ok();
    let is_wanted = |seed: &u64| venues.as_ref().is_none_or(|it| it.split(',').any(|it| it == scenario::venue(*seed)));
    assert_all_hold(seeds().filter(is_wanted), seeds().count() == 1);
}

#[test]
fn a_seed_gives_the_same_rows_each_time() {
    for seed in 0..16 {
        simulate(seed, false).assert_same_as(&simulate(seed, false));
    }
}
