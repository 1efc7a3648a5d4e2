//! Each benchmark runs tickwell and its peer in turn, on the same input, in this one process.

mod barter;
mod batch;
mod commands;
mod deephaven;
mod features;
mod hundred;
mod input;
mod ipc;
mod kafka;
mod library;
mod memory;
mod monitoring;
mod python;
mod python_chunks;
mod reload;
mod results;
mod shards;
mod stream;
mod throughput;
mod typed;
mod untuned;
mod venues;
mod wire;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use results::Comparison;

/// It gets the capture that the user named, if any, and prints what it has to say beyond its comparisons.
type Benchmark = fn(Option<&Path>) -> anyhow::Result<Vec<Comparison>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("decode_book", throughput::decode_book),
    ("pipeline", throughput::pipeline),
    ("pipeline_100", throughput::pipeline_100),
    ("untuned", untuned::untuned),
    ("two_shards", shards::two_shards),
    ("decode_book_binance-spot", |capture| venues::decode_book(capture, "binance-spot", &["binance-spot-btc"])),
    ("decode_book_binance-usdm", |capture| {
        venues::decode_book(capture, "binance-usdm", &["binance-usdm-btc-eth", "binance-usdm-alts"])
    }),
    ("decode_book_okx", |capture| venues::decode_book(capture, "okx", &["okx"])),
    ("decode_book_bybit-linear", |capture| venues::decode_book(capture, "bybit-linear", &["bybit-linear"])),
    ("decode_book_coinbase", |capture| venues::decode_book(capture, "coinbase", &["coinbase"])),
    ("decode_book_coinbase-exchange", |capture| {
        venues::decode_book(capture, "coinbase-exchange", &["coinbase-exchange"])
    }),
    ("decode_book_kraken", |capture| venues::decode_book(capture, "kraken", &["kraken-btc"])),
    ("largest_message", venues::largest_message),
    ("features_20", features::features_20),
    ("stream_window", stream::stream_window),
    ("library", library::library),
    ("read_to_reader", wire::read_to_reader),
    ("read_to_reader_tls", wire::read_to_reader_tls),
    ("lone_message", wire::lone_message),
    ("behind_large", wire::behind_large),
    ("burst_60", wire::burst_60),
    ("monitoring", monitoring::monitoring),
    ("python_chunks", python_chunks::python_chunks),
    ("deephaven", deephaven::deephaven),
    ("kafka_sink", kafka::kafka_sink),
    ("ipc", ipc::ipc),
    ("reload", reload::reload),
    ("memory", memory::memory),
    ("batch_bars", batch::batch_bars),
    ("batch_memory", batch::batch_memory),
    ("commands", commands::commands),
];

#[derive(Parser)]
#[command(name = "bench/run")]
struct Args {
    /// Which benchmarks to run [default: all]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(BENCHMARKS.iter().map(|entry| entry.0)))]
    names: Vec<String>,
    /// The input [default: the shared capture that suits the benchmark, or else a synthetic one]
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
}

/// The top of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("bench/ is in the checkout")
}

fn main() -> ExitCode {
    // Benchmarks that need the product as a process of its own start this one under that name.
    if std::env::args().next().is_some_and(|name| name == "tickwell") {
        return tickwell::cli::main();
    }
    let is_reader = std::env::args().next().is_some_and(|name| name == ipc::READER);
    let Err(error) = (if is_reader { ipc::reader_main() } else { run(Args::parse()) }) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(args: Args) -> anyhow::Result<()> {
    let mut comparisons = Vec::new();
    for (name, benchmark) in BENCHMARKS {
        if args.names.is_empty() || args.names.iter().any(|wanted| wanted == name) {
            println!("== {name}");
            // On a thread of its own, so that its pinning does not outlast it.
            let outcome = std::thread::scope(|scope| scope.spawn(|| benchmark(args.capture.as_deref())).join());
            comparisons.extend(outcome.expect("a panic ends the process")?);
        }
    }
    results::print(&comparisons);
    results::merge_into(&root().join("target/bench.json"), &comparisons)
}
