//! `decode_book` and `pipeline_100` on inputs that nothing was tuned to.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Context;
use rust_decimal::Decimal;
use serde_json::{Value, json};
use tickwell::capture::Line;

use crate::input::{Input, snapshot_in};
use crate::results::Comparison;
use crate::throughput::{decode_book_on, pipeline_100_on};

const PAIR: [&str; 2] = ["BTCUSDT", "ETHUSDT"];
const THIN_LEVELS: usize = 20;
const SNAPSHOT_KEYS: [&str; 2] = ["bids", "asks"];

type Making = fn() -> anyhow::Result<Input>;

const INPUTS: [(&str, Making); 6] = [
    ("_seed_2", || Input::synthetic(2, "binance-usdm", &PAIR, 300)),
    ("_seed_3", || Input::synthetic(3, "binance-usdm", &PAIR, 300)),
    ("_1_instrument", || Input::synthetic(4, "binance-usdm", &["SOLUSDT"], 900)),
    ("_500_instruments", || Input::coins(0..500, 30)),
    ("_thin", || thinned(&Input::synthetic(5, "binance-usdm", &PAIR, 300)?)),
    // Spot's books have 6,000 levels a side, where the others have 2,000.
    ("_deep", || Input::synthetic(6, "binance-spot", &PAIR, 300)),
];

pub fn untuned(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    for (suffix, make) in INPUTS {
        let input = make()?;
        comparisons.extend([decode_book_on(&input, suffix)?, pipeline_100_on(&input, suffix)?]);
    }
    Ok(comparisons)
}

/// The same market, had it no more than [`THIN_LEVELS`] a side.
fn thinned(input: &Input) -> anyhow::Result<Input> {
    let (mut thin, mut books) = (Input::default(), HashMap::<String, [Side; 2]>::new());
    let mut cut = |symbol: &str, object: &mut Value, keys: [&str; 2]| {
        if keys == SNAPSHOT_KEYS {
            books.insert(symbol.to_owned(), Default::default());
        }
        let Some(sides) = books.get_mut(symbol) else {
            // The snapshot that follows has what this delta changed.
            *object = json!({ keys[0]: [], keys[1]: [] });
            return Ok(());
        };
        sides
            .iter_mut()
            .zip(keys)
            .zip([-1, 1])
            .try_for_each(|((side, key), sign)| side.cut(&mut object[key], sign.into()))
    };
    for line in input.lines() {
        let mut payload = line.payload.to_owned();
        if let Some((symbol, body)) = snapshot_in(&line) {
            let mut snapshot = serde_json::from_str(body)?;
            cut(symbol, &mut snapshot, SNAPSHOT_KEYS)?;
            payload = payload.replace(body, &snapshot.to_string());
        } else if let Some((head, sides)) = line.payload.split_once(r#","b":["#) {
            let symbol = head.split(r#""s":""#).nth(1).and_then(|rest| rest.split('"').next()).context("no symbol")?;
            let mut sides: Value = serde_json::from_str(&format!(r#"{{"b":[{}"#, &sides[..sides.len() - 1]))?;
            cut(symbol, &mut sides, ["b", "a"])?;
            payload = format!(r#"{head},"b":{},"a":{}}}}}"#, sides["b"], sides["a"]);
        }
        thin.push(Line { payload: &payload, ..line })?;
    }
    Ok(thin)
}

/// Levels as they are spelled, best first.
#[derive(Default)]
struct Side {
    all: BTreeMap<Decimal, [String; 2]>,
    shown: Vec<[String; 2]>,
}

impl Side {
    /// Applies `levels`, and replaces them with what they changed among the best.
    fn cut(&mut self, levels: &mut Value, sign: Decimal) -> anyhow::Result<()> {
        for level in serde_json::from_value::<Vec<[String; 2]>>(levels.take())? {
            let key = level[0].parse::<Decimal>()? * sign;
            if level[1].parse::<Decimal>()?.is_zero() {
                self.all.remove(&key)
            } else {
                self.all.insert(key, level)
            };
        }
        let best: Vec<_> = self.all.values().take(THIN_LEVELS).cloned().collect();
        let gone = self.shown.iter().filter(|old| best.iter().all(|new| new[0] != old[0]));
        let changed = best.iter().filter(|new| !self.shown.contains(new));
        *levels = changed.map(|level| json!(level)).chain(gone.map(|level| json!([level[0], "0"]))).collect();
        self.shown = best;
        Ok(())
    }
}
