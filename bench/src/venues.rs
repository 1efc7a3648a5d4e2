//! Each venue's captures against a typed `serde_json` decoder, and what the largest message costs.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};
use tickwell::config::Config;
use tickwell_tables::rows::instrument_id;

use crate::input::Input;
use crate::results::{Comparison, alternate};
use crate::throughput::{LiveStages, Work, final_tops, full_config, pin_to_last_core, time_decode_book};
use crate::typed::{self, Typed};

/// Small captures get more rounds, up to about this many frames.
const FRAMES_WANTED: usize = 300_000;

const STALL_LIMIT_MS: f64 = 10.0;

fn symbol_of(venue: &str) -> &'static str {
    match venue {
        "okx" => "BTC-USDT",
        "coinbase" | "coinbase-exchange" => "BTC-USD",
        "kraken" => "BTC/USD",
        _ => "BTCUSDT",
    }
}

/// The result of the first of the `shared` captures is named after the venue, and any other's after the capture.
pub fn decode_book(capture: Option<&Path>, venue: &str, shared: &[&str]) -> anyhow::Result<Vec<Comparison>> {
    pin_to_last_core()?;
    let mut comparisons = Vec::new();
    for (place, name) in shared.iter().enumerate().take(if capture.is_some() { 1 } else { shared.len() }) {
        let input = Input::load(capture, name, venue, &[symbol_of(venue)])?;
        if input.frames().any(|line| line.venue != venue) {
            println!("skipped: the capture is not of {venue} alone");
            continue;
        }
        let [ours_ns, peer_ns] = compare(&input, venue)?;
        let name = format!("decode_book_{}", if place == 0 { venue } else { name });
        comparisons.push(Comparison { name, ours_ns, peer_ns, peer: typed::NAME, target: Some(3.0) });
    }
    Ok(comparisons)
}

fn compare(input: &Input, venue: &str) -> anyhow::Result<[f64; 2]> {
    let (tops, frames) = (final_tops(input)?, input.frames().count());
    let mut peer = Typed::default();
    input.lines().try_for_each(|line| peer.input(&line))?;
    for (symbol, book) in &peer.books {
        let (theirs, ours) =
            (book.top().map(|units| Some(units? as f64 / 1e8)), tops.get(&instrument_id(venue, symbol)));
        ensure!(
            ours.map(|top| top.map(Some)) == Some(theirs),
            "the books of {symbol} end at {ours:?} and at {theirs:?}"
        );
    }
    let feed = format!("[[feed]]\nvenue = '{venue}'\nsymbols = {:?}\n", peer.books.keys().collect::<Vec<_>>());
    let time_peer = || {
        let (mut peer, started) = (Typed::default(), Instant::now());
        input.lines().try_for_each(|line| peer.input(&line))?;
        Ok(started.elapsed().as_nanos() as f64)
    };
    let per_frame = |book: &str, work| -> anyhow::Result<[f64; 2]> {
        let config = Config::parse(&format!("{feed}{book}"), Path::new("bench"))?;
        let totals = alternate((FRAMES_WANTED / frames).max(7), || time_decode_book(input, &config, work), time_peer)?;
        Ok(totals.map(|total| total / frames as f64))
    };
    let [ours, peer] = per_frame("", Work::AllRows)?;
    println!(
        "with the rows of books, quotes and trades, which the peer does not make: {ours:.0} ns, {:.2}x",
        peer / ours
    );
    per_frame("[book]\ninterval = '24h'", Work::BooksOnly)
}

/// For how long the largest message holds up the other instruments of its thread, with every buffer still to grow.
pub fn largest_message(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    pin_to_last_core()?;
    let (input, config, counter) =
        (Input::load(capture, "coinbase", "coinbase", &["BTC-USD"])?, full_config()?, quanta::Clock::new());
    let bytes = input.frames().map(|line| line.payload.len()).max().context("the capture has no frames")?;
    let mut stalls = Vec::new();
    for _ in 0..11 {
        let mut live = LiveStages::new(&config)?;
        for line in input.lines() {
            let started = Instant::now();
            live.stage.input(&line, counter.raw())?;
            stalls.extend((line.payload.len() == bytes).then(|| started.elapsed().as_secs_f64() * 1e3));
        }
    }
    let first = stalls[0];
    stalls.sort_by(f64::total_cmp);
    let (median, worst) = (stalls[stalls.len() / 2], stalls[stalls.len() - 1]);
    let verdict = if median < STALL_LIMIT_MS { "met" } else { "MISSED" };
    println!(
        "{bytes} bytes: median {median:.2} ms, first {first:.2}, worst {worst:.2}; under {STALL_LIMIT_MS} ms: {verdict}"
    );
    Ok(Vec::new())
}
