//! What the library's features cost, all together and each alone, with their default parameters.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::Context;
use tickwell::config::Config;
use tickwell::library::{Feature, Kind};
use tickwell::pipeline::{Core, Features};
use tickwell::state::{INSTRUMENTS, Rows};
use tickwell_tables::rows::Instrument;

use crate::input::Input;
use crate::results::Comparison;
use crate::throughput::pin_to_last_core;

/// Short, so that the windows of bar features fill in a capture of minutes.
const BARS: &str = "[[bar]]\ntype = 'time'\ninterval = '100ms'\n";

const ROUNDS: usize = 3;
const SHOWN: usize = 10;

pub fn library(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let (input, bare) = (Input::binance(capture)?, Config::parse(BARS, Path::new("bench"))?);
    let (mut core, mut events) = (Core::new(Vec::new()), Vec::new());
    for line in input.lines() {
        events.push(core.input(&bare.plan, &line)?.rows[0].clone());
    }
    let other = traded_instrument(&events).context("the input has no market data")?;
    let config = |features: &[Feature]| {
        let sections: String = features.iter().map(|feature| section(feature, &other)).collect();
        Config::parse(&format!("{BARS}{sections}"), Path::new("bench"))
    };
    pin_to_last_core()?;

    let (features, frames) = (&bare.library.features, input.frames().count() as f64);
    let (total, _) = time(&config(features)?, &mut events);
    println!("all {} features: {:.0} ns an event, in the feature stage alone", features.len(), total / frames);
    let mut by_input: Vec<_> = features.iter().collect();
    by_input.sort_by_key(|feature| &feature.input);
    for group in by_input.chunk_by(|a, b| a.input == b.input) {
        let sections: String = group.iter().map(|feature| section(feature, &other)).collect();
        let (total, rows) = time(&Config::parse(&format!("{BARS}{sections}"), Path::new("bench"))?, &mut events);
        println!("  the {:>3} of {:<20}{:>8.0} ns a row", group.len(), group[0].input, total / rows);
    }

    let mut costs = Vec::new();
    for feature in features {
        let (total, rows) = time(&config(std::slice::from_ref(feature))?, &mut events);
        costs.push((total / frames, total / rows, feature));
    }
    costs.sort_by(|a, b| b.0.total_cmp(&a.0));
    println!("the dearest, each alone:{:>38}{:>12}", "ns an event", "ns a row");
    for (an_event, a_row, feature) in costs.iter().take(SHOWN) {
        println!("  {:<30}{:<20}{an_event:>10.0}{a_row:>12.0}", feature.name, feature.input);
    }
    Ok(Vec::new())
}

/// The configuration of `feature`, in which any other instrument is `other`.
pub fn section(feature: &Feature, other: &str) -> String {
    let instruments = feature.params.iter().filter(|param| matches!(param.kind, Kind::Instrument));
    let params: String = instruments.map(|param| format!("params.{} = '{other}'\n", param.name)).collect();
    format!("[[feature]]\nuse = '{}'\n{params}", feature.name)
}

/// The instrument of the input's last market data.
fn traded_instrument(events: &[Rows]) -> Option<String> {
    let rows = || events.iter().flat_map(Rows::iter);
    let slot = rows().filter(|it| it.1.table >= tickwell::state::QUOTES).last()?.1.slot;
    let (.., row) = rows().find(|it| it.1.table == INSTRUMENTS && it.1.slot == slot)?;
    let Instrument { venue, symbol, .. } = bytemuck::cast_slice(row)[0];
    Some(format!("{venue}:{symbol}"))
}

/// The median time of the feature stage, in nanoseconds, for the events that it has work in; and the rows that it made.
fn time(config: &Config, events: &mut [Rows]) -> (f64, f64) {
    let plan = &config.plan;
    let has_work =
        |rows: &&mut Rows| rows.iter().any(|it| it.1.table == INSTRUMENTS || plan.features_of(it.1.table).is_some());
    let mut events: Vec<_> = events.iter_mut().filter(has_work).collect();
    let is_input = |table| plan.features_of(table).is_some_and(|(_, features)| features.output.is_some());
    let rows = events.iter().flat_map(|rows| rows.iter()).filter(|it| is_input(it.1.table)).count();
    let mut times = [(); ROUNDS].map(|()| {
        let (mut features, mut out, started) = (Features::default(), Rows::default(), Instant::now());
        for rows in &mut events {
            features.apply(plan, rows, &mut out);
            black_box(&out);
        }
        started.elapsed()
    });
    times.sort();
    (times[ROUNDS / 2].as_nanos() as f64, rows as f64)
}
