//! A capture, held in memory so that reading it is not timed.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use tickwell::capture::{FIRST_LINE, Kind, Line, Reader};
use tickwell::sim::{Synthetic, write_capture};

#[derive(Default)]
pub struct Input {
    payloads: String,
    lines: Vec<(Line<'static>, Range<usize>)>,
}

impl Input {
    /// The capture that was asked for, or else the shared one called `shared`, or else a synthetic one of `venue`.
    pub fn load(asked: Option<&Path>, shared: &str, venue: &str, symbols: &[&str]) -> anyhow::Result<Self> {
        let shared = crate::root().join(format!("../shared/captures/{shared}.cap.gz"));
        if let Some(path) = asked.or(shared.exists().then_some(&shared)) {
            return Self::read(path, &path.file_name().unwrap_or_default().to_string_lossy());
        }
        Self::synthetic(1, venue, symbols, 300)
    }

    pub fn synthetic(seed: u64, venue: &str, symbols: &[impl ToString], seconds: u64) -> anyhow::Result<Self> {
        let markets = symbols.iter().map(|symbol| (venue.to_owned(), symbol.to_string())).collect();
        let file = tempfile::NamedTempFile::new()?;
        let market = Synthetic { seed, markets, duration: Some(Duration::from_secs(seconds)) };
        write_capture(&market, &mut std::io::BufWriter::new(&file))?;
        Self::read(file.path(), &format!("{} synthetic on {venue} with seed {seed}", symbols.len()))
    }

    /// A synthetic market of made-up coins, each of which has the same history in any company.
    pub fn coins(numbers: Range<usize>, seconds: u64) -> anyhow::Result<Self> {
        let symbols: Vec<_> = numbers.map(|number| format!("COIN{number}USDT")).collect();
        Self::synthetic(1, "binance-usdm", &symbols, seconds)
    }

    pub fn binance(asked: Option<&Path>) -> anyhow::Result<Self> {
        Self::load(asked, "binance-usdm-btc-eth", "binance-usdm", &["BTCUSDT", "ETHUSDT"])
    }

    fn read(path: &Path, name: &str) -> anyhow::Result<Self> {
        let (mut reader, mut input) = (Reader::open(path)?, Self::default());
        while let Some(line) = reader.next_line()? {
            input.push(line)?;
        }
        println!("input: {name}, {} frames, {:.1} MB", input.frames().count(), input.payloads.len() as f64 / 1e6);
        Ok(input)
    }

    pub fn push(&mut self, Line { recv_time, venue, connection, kind, payload }: Line) -> anyhow::Result<()> {
        let venue =
            tickwell::venue::names().find(|known| *known == venue).context("the capture has an unknown venue")?;
        let start = self.payloads.len();
        self.payloads.push_str(payload);
        self.lines.push((Line { recv_time, venue, connection, kind, payload: "" }, start..self.payloads.len()));
        Ok(())
    }

    /// For another process to play, whose pace unpacking would limit.
    pub fn to_plain_file(&self) -> anyhow::Result<tempfile::NamedTempFile> {
        let mut text = format!("{FIRST_LINE}\n").into_bytes();
        self.lines().try_for_each(|line| line.write(&mut text))?;
        let file = tempfile::NamedTempFile::with_suffix_in(".cap", "/dev/shm")?;
        std::fs::write(&file, text)?;
        Ok(file)
    }

    /// That of the first line.
    pub fn venue(&self) -> &'static str {
        self.lines.first().map_or("", |line| line.0.venue)
    }

    /// Binance's REST snapshots: each one's symbol and body.
    pub fn snapshots(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines().filter_map(|line| snapshot_in(&line))
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines.iter().map(|(line, span)| Line { payload: &self.payloads[span.clone()], ..*line })
    }

    pub fn frames(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines().filter(|line| line.kind == Kind::Recv)
    }
}

pub fn snapshot_in<'a>(line: &Line<'a>) -> Option<(&'a str, &'a str)> {
    let (url, body) = line.payload.split_once('\t').filter(|_| line.kind == Kind::Http)?;
    Some((url.split_once("depth?symbol=")?.1.split('&').next()?, body))
}
