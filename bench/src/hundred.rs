//! The configuration of `pipeline_100`. Its features are chosen by a rule, and not by what they cost.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use tickwell::config::Config;
use tickwell::formula::Param;
use tickwell::library::{ANY_BARS, Feature, Parameter};

use crate::input::Input;
use crate::library::section;
use crate::throughput::{bare_config, default_bars};

const FEATURES_BY_INPUT: [(&str, usize); 4] =
    [("cdm_trade_enriched", 40), ("cdm_quotes", 20), ("cdm_lob_l2", 20), (ANY_BARS, 20)];

const SUMS_OVER_LEVELS: [&str; 4] = ["array_sum", "array_dot", "array_cumsum", "weighted_sum"];

/// The input's instruments, the nine default bars and a hundred features. Those are the first of each input, in the
/// library's order, that have a `window` or a sum over levels. Where there are too few, they are taken again with
/// `window` and `levels` doubled.
pub fn config(input: &Input) -> anyhow::Result<Config> {
    let (venue, symbols) = (input.venue(), BTreeSet::from_iter(input.snapshots().map(|snapshot| snapshot.0)));
    let other = format!("{venue}:{}", symbols.first().context("this benchmark needs a Binance capture")?);
    let mut text = format!("[[feed]]\nvenue = '{venue}'\nsymbols = {:?}\n{}", Vec::from_iter(symbols), default_bars());
    let bare = bare_config()?;
    for (table, count) in FEATURES_BY_INPUT {
        let suitable = bare.library.features.iter().filter(|feature| feature.input == table && qualifies(feature));
        let rounds = (1..).flat_map(|factor| suitable.clone().map(move |feature| (feature, factor)));
        for (feature, factor) in rounds.take(count) {
            text += &format!("{}name = '{}_{factor}'\n", section(feature, &other), feature.name);
            text.extend(feature.params.iter().filter_map(|param| scaled(param, factor)));
        }
    }
    Ok(Config::parse(&text, Path::new("bench"))?)
}

fn qualifies(feature: &Feature) -> bool {
    feature.params.iter().any(|param| param.name == "window")
        || SUMS_OVER_LEVELS.iter().any(|sum| feature.expanded.contains(sum))
}

fn scaled(param: &Parameter, factor: i64) -> Option<String> {
    match (&*param.name, param.example()) {
        ("window" | "levels", Param::Number(rows)) => {
            Some(format!("params.{} = {}\n", param.name, rows * factor as f64))
        }
        ("window", Param::Duration(span)) => Some(format!("params.window = '{}ms'\n", span * factor / 1_000_000)),
        _ => None,
    }
}
