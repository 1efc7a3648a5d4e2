//! Captures held in memory: synthetic ones with their truth, and real ones where they are present.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tickwell::capture::{FIRST_LINE, Kind, Line, Reader};
use tickwell::sim::{Synthetic, Truth, write_capture};

pub const BINANCE_CAPTURES: [&str; 3] =
    ["captures/binance-usdm-alts.cap.gz", "captures/binance-spot-btc.cap.gz", "captures/binance-usdm-btc-eth.cap.gz"];

/// A line of a capture.
#[derive(Clone, Debug)]
pub struct Input {
    pub recv_time: i64,
    pub venue: String,
    pub connection: u32,
    pub kind: Kind,
    pub payload: String,
}

impl Input {
    pub fn line(&self) -> Line<'_> {
        let Self { recv_time, connection, kind, .. } = *self;
        Line { recv_time, venue: &self.venue, connection, kind, payload: &self.payload }
    }
}

impl From<Line<'_>> for Input {
    fn from(Line { recv_time, venue, connection, kind, payload }: Line) -> Self {
        Self { recv_time, venue: venue.into(), connection, kind, payload: payload.into() }
    }
}

pub fn read(path: &Path) -> Vec<Input> {
    let (mut reader, mut inputs) = (Reader::open(path).unwrap(), Vec::new());
    while let Some(line) = reader.next_line().unwrap() {
        inputs.push(line.into());
    }
    inputs
}

/// The text of a capture file.
pub fn text(inputs: &[Input]) -> String {
    let mut bytes = Vec::new();
    writeln!(bytes, "{FIRST_LINE}").unwrap();
    inputs.iter().for_each(|input| input.line().write(&mut bytes).unwrap());
    String::from_utf8(bytes).unwrap()
}

/// The venue's name for `base` against dollars. On OKX it is a swap, so that sizes are in contracts.
pub fn symbol(venue: &str, base: &str) -> String {
    match venue {
        "okx" => format!("{base}-USDT-SWAP"),
        "coinbase" | "coinbase-exchange" => format!("{base}-USD"),
        "kraken" => format!("{base}/USD"),
        _ => format!("{base}USDT"),
    }
}

/// `instruments` are written `venue:symbol`.
pub fn market(seed: u64, instruments: &[&str], seconds: u64) -> Synthetic {
    let split = |name: &&str| name.split_once(':').map(|(venue, symbol)| (venue.into(), symbol.into())).unwrap();
    Synthetic { seed, markets: instruments.iter().map(split).collect(), duration: Some(Duration::from_secs(seconds)) }
}

/// A busy and a quieter instrument, on different venues.
pub fn mixed_market(seconds: u64) -> Synthetic {
    market(7, &["binance-usdm:BTCUSDT", "binance-spot:SOLUSDT"], seconds)
}

/// An instrument of each protocol.
pub const EVERY_PROTOCOL: [&str; 8] = [
    "binance-usdm:SOLUSDT",
    "binance-spot:SOLUSDT",
    "okx:SOL-USD-SWAP",
    "bybit-linear:SOLUSDT",
    "bybit-spot:SOLUSDT",
    "coinbase:SOL-USD",
    "coinbase-exchange:SOL-USD",
    "kraken:SOL/USD",
];

pub fn record(market: &Synthetic) -> (Vec<Input>, Vec<Truth>) {
    let mut bytes = Vec::new();
    let truth = write_capture(market, &mut bytes).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    (read(file.path()), truth)
}

/// A file of real data in the folder `shared` beside the checkout. Its absence is noted.
pub fn shared(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(name);
    if !path.exists() {
        super::note_skipped(&format!("../shared/{name} is absent"));
    }
    path.exists().then_some(path)
}
