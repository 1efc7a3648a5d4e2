//! Features in the pipeline: their modes, other tables and instruments, and their events.

mod across;
mod configuration;
mod modes;
#[path = "../support/mod.rs"]
mod support;
mod whole_markets;

use support::rows::Row;

const QUOTES: &str = "cdm_quotes";
const TRADES: &str = "cdm_trade_enriched";

fn feature(name: &str, input: &str, formula: &str) -> String {
    format!("[[feature]]\nname = '{name}'\ninput = '{input}'\nformula = \"{formula}\"\n")
}

fn reduced(name: &str, input: &str, formula: &str, bar: &str, reduce: &str) -> String {
    format!("{}bar = 'cdm_{bar}_bars'\nreduce = '{reduce}'\n", feature(name, input, formula))
}

/// A column's values, with `_` for null.
fn column(rows: &[Row], name: &str) -> String {
    let cells = rows.iter().map(|row| row.num(name).to_string().replace("NaN", "_"));
    cells.collect::<Vec<_>>().join(" ")
}
