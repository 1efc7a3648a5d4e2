//! How fast Python, in a process of its own, reads a log of quotes that this one has written.

use std::path::Path;

use anyhow::ensure;
use bytemuck::Zeroable;
use tickwell_tables::rows::{self, Header, Instrument, Quote};
use tickwell_tables::write::Folder;
use tickwell_tables::{Row, Text};

use crate::results::Comparison;

const ROWS: usize = 1 << 20;
const INSTRUMENTS: usize = 100;
const TARGET_ROWS_A_SECOND: f64 = 10e6;

pub fn python_chunks(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let dir = tempfile::tempdir_in("/dev/shm")?;
    let folder = Folder::claim(dir.path())?;
    let _shard = folder.shard(0)?;
    let mut instruments = folder.table(rows::INSTRUMENTS, 0, &Instrument::schema(), INSTRUMENTS, INSTRUMENTS)?;
    let mut quotes = folder.table(rows::QUOTES, 0, &Quote::schema(), ROWS, INSTRUMENTS)?;
    folder.remove_stale()?;
    let mut ids = Vec::new();
    for slot in 0..INSTRUMENTS {
        let (venue, symbol) = ("binance-usdm", format!("COIN{slot}USDT"));
        let header = Header { instrument: *ids.push_mut(rows::instrument_id(venue, &symbol)), ..Header::default() };
        let row = Instrument { header, venue: Text::new(venue), symbol: Text::new(&symbol), ..Zeroable::zeroed() };
        instruments.publish(bytemuck::cast_slice(&[row]), Some(slot as u32));
    }
    for number in 1..=ROWS {
        // Scrambled, so that the next instrument is not plain to guess.
        let instrument = ids[(number.wrapping_mul(0x9e37_79b9) >> 16) % INSTRUMENTS];
        let header = Header { instrument, event_time: number as i64, valid: 1, ..Header::default() };
        quotes.publish(bytemuck::cast_slice(&[Quote { header, mid_price: number as f64, ..Zeroable::zeroed() }]), None);
    }

    let mut python = crate::python::with(&[crate::root().join("clients/python").as_ref(), "polars".as_ref()])?;
    let output = python.arg(crate::root().join("bench/src/python_chunks/read.py")).arg(dir.path()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let results: Vec<(String, f64)> = serde_json::from_slice(&output.stdout)?;
    for (way, rate) in &results {
        println!("{way:<34}{:>7.2} million rows a second", rate / 1e6);
    }
    let verdict = if results[0].1 >= TARGET_ROWS_A_SECOND { "met" } else { "MISSED" };
    println!("target for the first: {} million, {verdict}", TARGET_ROWS_A_SECOND / 1e6);
    Ok(Vec::new())
}
