//! A capture, held in memory so that reading it is not timed.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use tickwell::capture::{Kind, Line, Reader};
use tickwell::sim::{Synthetic, write_capture};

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
        let markets = symbols.iter().map(|symbol| (venue.to_owned(), symbol.to_string())).collect();
        let file = tempfile::NamedTempFile::new()?;
        let market = Synthetic { seed: 1, markets, duration: Some(Duration::from_secs(300)) };
        write_capture(&market, &mut std::io::BufWriter::new(&file))?;
        Self::read(file.path(), "a synthetic market")
    }

    pub fn binance(asked: Option<&Path>) -> anyhow::Result<Self> {
        Self::load(asked, "binance-usdm-btc-eth", "binance-usdm", &["BTCUSDT", "ETHUSDT"])
    }

    fn read(path: &Path, name: &str) -> anyhow::Result<Self> {
        let (mut reader, mut input) = (Reader::open(path)?, Self { payloads: String::new(), lines: Vec::new() });
        while let Some(Line { recv_time, venue, connection, kind, payload }) = reader.next_line()? {
            let venue =
                tickwell::venue::names().find(|known| *known == venue).context("the capture has an unknown venue")?;
            let start = input.payloads.len();
            input.payloads.push_str(payload);
            input.lines.push((Line { recv_time, venue, connection, kind, payload: "" }, start..input.payloads.len()));
        }
        println!("input: {name}, {} frames, {:.1} MB", input.frames().count(), input.payloads.len() as f64 / 1e6);
        Ok(input)
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines.iter().map(|(line, span)| Line { payload: &self.payloads[span.clone()], ..*line })
    }

    pub fn frames(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines().filter(|line| line.kind == Kind::Recv)
    }
}
