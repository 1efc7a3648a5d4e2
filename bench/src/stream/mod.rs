//! The sum of size, the highest price and the number of buys in each second: a row at a time, against csp a row at a
//! time and DuckDB in batch.

mod ours;

use std::path::Path;

use anyhow::ensure;
use tickwell::market::SECOND;

use crate::features::{Peers, busiest_trades};
use crate::input::Input;
use crate::results::{Comparison, alternate};
use crate::throughput::pin_to_last_core;
use ours::Fill;

const ROWS: usize = 10_000_000;
const SECONDS: &str = "TIME_WINDOW(event_time, '1s')";

/// Each pair has one step, and windows that overlap 10 and 10,000 times.
const SLIDING: [[&str; 2]; 2] = [
    ["TIME_WINDOW(event_time, '10s', '1s')", "TIME_WINDOW(event_time, '10000s', '1s')"],
    ["COUNT_WINDOW(100, 10)", "COUNT_WINDOW(100000, 10)"],
];

pub fn stream_window(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let mut trades = busiest_trades(&Input::binance(capture)?)?;
    trades.sort_by_key(|trade| trade.header.event_time);
    let seconds = (trades[trades.len() - 1].header.event_time - trades[0].header.event_time) / SECOND + 1;
    let rounds = (0..).flat_map(|round| trades.iter().map(move |trade| (trade, round * seconds * SECOND)));
    let fills: Vec<_> = (rounds.take(ROWS))
        .map(|(it, later)| Fill {
            time: it.header.event_time + later,
            price: it.price,
            size: it.size,
            direction: it.trade_direction,
        })
        .collect();
    println!("{} trades of the busiest instrument in {seconds} s, repeated to {ROWS} rows", trades.len());
    pin_to_last_core()?;
    let words =
        fills.iter().flat_map(|it| [it.time as u64, it.price.to_bits(), it.size.to_bits(), it.direction as u64]);
    let mut peers = Peers::start("stream", &words.collect::<Vec<_>>())?;
    let (_, windows) = ours::run(SECONDS, &fills)?;

    let mut comparisons = Vec::new();
    let rivals = [
        ("stream_window", "csp", "csp 0.19, less the cost of feeding it", 3, 10.0),
        ("stream_window_fed", "csp, fed", "csp 0.19, with its feeding counted as ours is", 3, 10.0),
        ("stream_window_duckdb", "duckdb", "DuckDB 2.0, in batch on one thread", 7, 1.0),
    ];
    for (name, key, peer, rounds, target) in rivals {
        let theirs = || {
            let (time, results) = peers.time(key)?;
            let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6;
            ensure!(
                results.len() == windows.len() && results.iter().zip(&windows).all(is_near),
                "{key} has other windows"
            );
            Ok(time)
        };
        let [ours_ns, peer_ns] = alternate(rounds, || Ok(ours::run(SECONDS, &fills)?.0), theirs)?;
        comparisons.push(Comparison { name: name.to_owned(), ours_ns, peer_ns, peer, target: Some(target) });
    }
    for [short, long] in SLIDING {
        let [short_ns, long_ns] = alternate(3, || Ok(ours::run(short, &fills)?.0), || Ok(ours::run(long, &fills)?.0))?;
        println!("{short}: {short_ns:.1} ns a row; {long}: {long_ns:.1} ns");
    }
    Ok(comparisons)
}
