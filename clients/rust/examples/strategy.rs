//! Prints a line whenever one instrument's best quotes start to lean strongly to buyers or to sellers.
//!
//! Usage: `strategy [TABLES_DIR] [SYMBOL]`

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use tickwell_tables::rows::{self, Quote};
use tickwell_tables::{DEFAULT_DIR, Poll, Result, Start, Tables, Wait, Waited};

const STRONG_IMBALANCE: f64 = 0.6;

fn main() -> ExitCode {
    let mut args = env::args().skip(1);
    let dir = args.next().unwrap_or_else(|| DEFAULT_DIR.to_owned());
    let symbol = args.next().unwrap_or_else(|| "binance-usdm:BTCUSDT".to_owned());
    match follow(&dir, &symbol) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn follow(dir: &str, symbol: &str) -> Result<()> {
    let tables = Tables::open(dir)?;
    let instrument = tables.find(symbol)?;
    let mut quotes = tables.typed::<Quote>(rows::QUOTES, Start::Newest)?;
    quotes.only(&[instrument]);
    let mut last_lean = None;
    loop {
        match quotes.poll()? {
            // The status is that of now, so a reader that is behind must check the row as well.
            Poll::Row(quote) if quote.header.valid == 0 || tables.safe_to_act(instrument).is_err() => last_lean = None,
            Poll::Row(quote) => {
                if let Some(side) = lean(&quote).filter(|&side| last_lean != Some(side)) {
                    println!("{symbol} {side}: imbalance {:+.2} at {}", quote.book_imbalance, quote.mid_price);
                    last_lean = Some(side);
                }
            }
            Poll::Missed(count) => {
                eprintln!("missed {count} quotes");
                last_lean = None;
            }
            Poll::Restarted => {
                eprintln!("the writer restarted");
                last_lean = None;
            }
            // A strategy with a core of its own would spin instead.
            Poll::Empty => match quotes.wait(Wait::Block, Duration::MAX)? {
                Waited::Ready | Waited::TimedOut => {}
                Waited::WriterHung => last_lean = None,
                Waited::WriterDead => {
                    eprintln!("the writer is dead");
                    return Ok(());
                }
            },
        }
    }
}

fn lean(quote: &Quote) -> Option<&'static str> {
    (quote.book_imbalance.abs() >= STRONG_IMBALANCE).then_some(if quote.book_imbalance > 0.0 { "buy" } else { "sell" })
}
