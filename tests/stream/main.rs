//! Streams: their SQL, their windows, and what pauses, reloads and restarts do to them.

#[allow(dead_code, reason = "it is the operation tests', which use the rest")]
#[path = "../operation/site.rs"]
mod site;
#[path = "../support/mod.rs"]
mod support;

mod chains;
mod continuity;
mod kills;
mod live;
mod model;
mod refusals;
mod rows;
mod run;
mod windows;

use support::binance::{Script, USDM, time};
use support::rows::Row;

fn stream(name: &str, sql: &str, keys: &str) -> String {
    format!("[[stream]]\nname = '{name}'\nsql = \"\"\"{sql} \"\"\"\n{keys}\n")
}

/// A stream `s` of the sum of the trades' sizes, as `v`.
fn sums(window: &str, keys: &str) -> String {
    stream("s", &format!("SELECT sum(size) AS v FROM cdm_trade_enriched GROUP BY symbol, {window}"), keys)
}

/// Its first trade is long past, so no window from time 0 on is incomplete for being the first.
fn warmed_up(config: &str) -> Script {
    let mut script = Script::new(USDM, config);
    script.at(-100_000).trade("100:1000", true).tick(-1);
    script
}

/// `start..end=v` in ms, for windows that end from time 0 on. `r1` is a revision, `?` incomplete and `x` retracted.
fn told(rows: &[Row]) -> String {
    let tell = |row: &Row| {
        let [start, end] = ["window_start", "window_end"].map(|name| (row.int(name) - time(0)) / support::MS);
        let value = if row.is("retracted") { "x".to_owned() } else { row.num("v").to_string() };
        let revision = if row.int("revision") > 0 { format!("r{}", row.int("revision")) } else { String::new() };
        format!("{start}..{end}={value}{revision}{}", if row.is("complete") { "" } else { "?" })
    };
    rows.iter().filter(|row| row.int("window_end") >= time(0)).map(tell).collect::<Vec<_>>().join(" ")
}

/// Each is when it arrives, when it happened, and its size.
fn trade(script: &mut Script, trades: &[(i64, i64, u32)]) {
    for &(now, happened, size) in trades {
        script.at(now).trade_from(happened, &format!("100:{size}"), true);
    }
}
