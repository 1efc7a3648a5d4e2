//! The last stage, given a message for each trade as the state stage would.

use std::time::Instant;

use anyhow::Context;
use tickwell::capture::{Kind, Line};
use tickwell::config::Config;
use tickwell::pipeline::{Core, Features, Plan};
use tickwell::state::Rows;
use tickwell_tables::rows::{Header, Trade};

#[derive(Clone, Copy)]
pub struct Fill {
    pub time: i64,
    pub price: f64,
    pub size: f64,
    pub direction: i64,
}

/// Long before any fill.
const START_MS: i64 = 1_500_000_000_000;

/// Gives the nanoseconds a row, and for each window its start in seconds and its three values.
pub fn run(window: &str, fills: &[Fill]) -> anyhow::Result<(f64, Vec<f64>)> {
    let values = "sum(size), max(price), count(*) FILTER (WHERE trade_direction = 1) AS buys";
    let sql = format!("SELECT {values} FROM cdm_trade_enriched GROUP BY symbol, {window}");
    let config = Config::parse(&format!("[[stream]]\nname = 's'\nsql = \"{sql}\""), "bench".as_ref())?;
    let (plan, mut core, mut rows, mut out) = (&*config.plan, Core::new(Vec::new()), Rows::default(), Rows::default());
    // The second trade's message has nothing but its row, and is the one that each fill is written into.
    for id in 1..=2 {
        let data =
            format!(r#"{{"e":"trade","E":{START_MS},"T":{START_MS},"s":"A","t":{id},"p":"1","q":"1","m":true}}"#);
        let (recv_time, payload) = (START_MS * 1_000_000, &format!(r#"{{"stream":"a@trade","data":{data}}}"#));
        let line = Line { recv_time, venue: "binance-usdm", connection: 1, kind: Kind::Recv, payload };
        rows = core.input(plan, &line)?.rows[0].clone();
    }
    let mut windows = Vec::new();
    let started = Instant::now();
    feed(&mut core.features, plan, fills, &mut rows, &mut out, &mut windows)?;
    let elapsed = started.elapsed();
    keep(&core.end(plan).rows[1], &mut windows);
    Ok((elapsed.as_nanos() as f64 / fills.len() as f64, windows.split_off(4)))
}

#[inline(never)]
fn feed(
    stage: &mut Features,
    plan: &Plan,
    fills: &[Fill],
    rows: &mut Rows,
    out: &mut Rows,
    windows: &mut Vec<f64>,
) -> anyhow::Result<()> {
    for &Fill { time, price, size, direction } in fills {
        let row = rows.iter_mut().next().context("no trade")?.1;
        let trade: &mut Trade = &mut bytemuck::cast_slice_mut(&mut row[..size_of::<Trade>() / 8])[0];
        (trade.header.event_time, trade.price, trade.size, trade.trade_direction) = (time, price, size, direction);
        rows.signals.readings_mut()[0].clock = time;
        stage.apply(plan, rows, out);
        if !out.is_empty() {
            keep(out, windows);
        }
    }
    Ok(())
}

#[inline(never)]
fn keep(out: &Rows, windows: &mut Vec<f64>) {
    for (.., row) in out.iter() {
        let &[start, _, size, price, buys, _] = &row[Header::WORDS..] else { continue };
        windows.extend([(start / 1_000_000_000) as f64, f64::from_bits(size), f64::from_bits(price), buys as f64]);
    }
}
