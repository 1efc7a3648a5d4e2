//! Twenty minutes over sockets at ten times the rate of the benchmark's capture, with faults, readers, recording,
//! streams, a poll and the archive on.

mod archive;
mod polls;
mod streams;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tickwell::capture::{Kind, Line};
use tickwell::config::DEFAULTS;
use tickwell::recording::Input;
use tickwell::sim::{Fault, Server, Synthetic};
use tickwell_tables::rows::{TRADES, instrument_id};

use crate::harness::with_fills;
use crate::support::inputs::market;
use crate::support::live::{Live, feeds, options};
use crate::support::process::{Scratch, eventually};
use crate::support::rows::{Published, ints};
use archive::Archive;
use polls::Polls;
use streams::Streams;

const FRAMES_PER_SECOND: f64 = 4700.0;
const SPEED: f64 = 8.0;
const FAULT_EVERY: Duration = Duration::from_secs(5);

/// Venues that give past trades, so that every one must arrive in the end. Coinbase gives only 1,000 of any one second,
/// which its BTC-USD passes at this speed.
const INSTRUMENTS: [&str; 5] =
    ["binance-spot:BTCUSDT", "binance-spot:ETHUSDT", "okx:BTC-USDT-SWAP", "kraken:BTC/USD", "coinbase:SOL-USD"];

const FAULTS: [Fault; 14] = {
    use Fault::*;
    [
        DropDelta,
        DropTrade,
        Disconnect,
        Duplicate,
        Throttle,
        Crossed,
        Malformed,
        ShutdownNotice,
        SnapshotLate,
        Oversized,
        DisconnectOne,
        HttpError,
        Fragmented,
        Freeze,
    ]
};

/// What is kept of the rows, which are too many to keep.
struct Tally {
    rows: usize,
    /// By instrument.
    trade_ids: BTreeMap<i64, Vec<i64>>,
    reported_lost: i64,
    backfilled: i64,
    streams: Streams,
    polls: Polls,
    archive: Archive,
}

impl Tally {
    fn new(polls: Polls) -> Self {
        let (trade_ids, streams, archive) = Default::default();
        Self { rows: 0, trade_ids, reported_lost: 0, backfilled: 0, streams, polls, archive }
    }

    fn take(&mut self, rows: &mut Published) {
        rows.assert_possible();
        for trade in &rows[TRADES] {
            self.trade_ids.entry(trade.int("instrument")).or_default().push(trade.int("trade_id"));
            self.backfilled += trade.int("backfilled");
        }
        self.reported_lost += ints(&rows.events("trade_gap"), "count").iter().sum::<i64>();
        self.streams.take(rows);
        self.polls.take(rows);
        self.archive.take(rows);
        self.rows += rows.0.values_mut().map(|table| table.drain(..).count()).sum::<usize>();
    }

    fn follow(&mut self, live: &mut Live) {
        live.follower.catch_up();
        self.take(&mut live.follower.published);
    }

    /// Prints each run of ids that never came, and gives how many there are in all.
    fn missing_trades(&mut self) -> i64 {
        let mut missing = 0;
        for name in INSTRUMENTS {
            let (venue, symbol) = name.split_once(':').unwrap();
            let ids = self.trade_ids.get_mut(&(instrument_id(venue, symbol) as i64)).unwrap();
            ids.sort_unstable();
            println!("{name}: {} trades", ids.len());
            for &[before, after] in ids.array_windows().filter(|[before, after]| before + 1 != *after) {
                assert_ne!(before, after, "{name}: a trade came twice");
                println!("{name}: {} missing after {before}", after - before - 1);
                missing += after - before - 1;
            }
        }
        missing
    }
}

/// The number of frames in a recording, which must have no gap.
fn recorded_frames(scratch: &Scratch) -> u64 {
    let (recording, mut frames) = (Input::open(&[scratch.path("recording")]).unwrap(), 0);
    let count = |_, line: &Line| {
        assert_ne!(line.kind, Kind::Gap, "{line:?}");
        frames += u64::from(line.kind == Kind::Recv);
        Ok(())
    };
    recording.find(0..=u64::MAX, count).unwrap();
    frames
}

/// The median in each quarter of the run.
fn quarters(samples: &[u64]) -> Vec<u64> {
    let median = |quarter: &[u64]| *quarter.to_vec().select_nth_unstable(quarter.len() / 2).1;
    samples.rchunks_exact(samples.len() / 4).take(4).rev().map(median).collect()
}

#[test]
#[ignore = "it takes 20 minutes, or SOAK_SECONDS"]
fn nothing_is_lost_and_nothing_grows() {
    let seconds = std::env::var("SOAK_SECONDS").map_or(1200, |text| text.parse().expect("SOAK_SECONDS is a number"));
    let endless = Synthetic { duration: None, ..market(1, &INSTRUMENTS, 0) };
    let (server, scratch) = (Server::start(options(&endless, SPEED)).unwrap(), Scratch::new());
    let mut tally = Tally::new(Polls::start());
    let rest = "\n[record]\ndir = 'recording'\n[tables]\nrows = 65536\n";
    let rest = [rest, streams::CONFIG, &tally.polls.config(), &Archive::config()].concat();
    let mut live = Live::start(&scratch, &(feeds(&server, &with_fills("")) + DEFAULTS + &rest));
    let mut tail = scratch.start("tail cdm_time_bars --tables tables --format csv");

    let (started, mut memory, mut descriptors) = (Instant::now(), Vec::new(), Vec::new());
    for (round, fault) in (0..seconds / FAULT_EVERY.as_secs()).zip(FAULTS.into_iter().cycle()) {
        let due = Instant::now() + FAULT_EVERY;
        server.inject(fault);
        // Early, as what waits takes memory that is then kept.
        if let Some(verb) = ["pause", "resume"].get(round as usize) {
            for name in ["buys", "seconds", "hundreds", "polled"] {
                scratch.exits(0, &format!("{verb} {name} --tables tables"));
            }
        }
        while Instant::now() < due {
            tally.follow(&mut live);
            std::thread::sleep(Duration::from_millis(20));
        }
        memory.push(live.process.resident()[0]);
        descriptors.push(live.process.descriptors());
    }
    let rate = server.stats().frames as f64 / started.elapsed().as_secs_f64();
    tally.polls.close();
    let is_whole = eventually(|| {
        tally.follow(&mut live);
        let is_safe = |&id: &i64| live.follower.tables.safe_to_act(id as u64).is_ok();
        tally.trade_ids.keys().all(is_safe) && tally.backfilled == tally.reported_lost && tally.polls.has_all()
    });
    assert!(!tail.has_ended() && !tail.stderr().contains("missed"), "{}", tail.stderr());
    tally.take(&mut live.stop());

    let (stats, recorded, [memory, descriptors]) =
        (server.stats(), recorded_frames(&scratch), [memory, descriptors].map(|it| quarters(&it)));
    println!(
        "{} frames at {rate:.0} a second, {} faults, {} connections",
        stats.frames, stats.faults, stats.connections
    );
    println!("{} rows read, {recorded} frames recorded", tally.rows);
    println!("{} trades reported lost, {} fetched again", tally.reported_lost, tally.backfilled);
    println!("by quarter: {memory:?} KiB of its own memory, {descriptors:?} descriptors");
    let missing = tally.missing_trades();
    assert!(missing <= tally.reported_lost - tally.backfilled, "a loss was not reported");
    tally.streams.assert_whole();
    tally.polls.assert_whole();
    tally.archive.assert_whole(&scratch.path("store"));
    assert!(is_whole && missing == 0, "a book or a trade never came back");
    assert!(rate >= FRAMES_PER_SECOND && recorded as f64 > 0.99 * stats.frames as f64);
    assert_eq!(stats.last_violation, None);
    // The first quarter fills the buffers.
    assert!(memory[3] <= memory[1] + memory[1] / 10 && descriptors[3] <= descriptors[1] + 1);
}
