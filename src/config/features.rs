//! `[[feature]]`

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::feeds::per_instrument;
use super::section::{Section, unknown};
use super::value::{number, string};
use crate::feed::Feed;
use crate::formula::{self, Definition, Program};
use crate::pipeline::Plan;
use crate::state::{QUOTES, TableId};

const MAX_FEATURES: usize = 4096;

/// What a column's name can be in a table's file.
const MAX_NAME_BYTES: usize = 100;

/// Of all windows of all instruments together.
const MAX_STATE_BYTES: usize = 8 << 30;

type Params = BTreeMap<String, f64>;

struct Feature {
    definition: Definition,
    /// The formula's value in the file, quotes included.
    span: Range<usize>,
    per_instrument: Vec<(String, Params)>,
}

pub fn read(root: &Section, feeds: &[Feed], plan: &mut Plan) {
    let sections = root.sections("feature");
    if let Some(excess) = sections.get(MAX_FEATURES) {
        return excess.error("", format!("more than {MAX_FEATURES} features"));
    }
    let mut by_input = BTreeMap::<TableId, Vec<Feature>>::new();
    for section in sections {
        let input = section.require("input", |value| {
            let name = string(value)?;
            let inputs: Vec<_> = plan.tables[QUOTES.into()..].iter().map(|table| table.name.as_str()).collect();
            plan.table_id(name).filter(|&table| table >= QUOTES).ok_or_else(|| unknown("input table", name, &inputs))
        });
        if let Some((input, feature)) = input.zip(read_feature(&section, feeds)) {
            by_input.entry(input).or_default().push(feature);
        }
        section.finish();
    }
    let instruments = feeds.iter().map(|feed| feed.subscription.symbols.len()).sum::<usize>();
    let mut state_bytes = 0;
    for (input, features) in by_input {
        let compile = |instrument| compile(root, plan, input, &features, instrument);
        let Some(program) = compile("") else { continue };
        let named: BTreeSet<_> = features.iter().flat_map(|it| &it.per_instrument).map(|own| &own.0).collect();
        let own: Vec<_> = named.into_iter().filter_map(|name| Some((name.clone(), compile(name)?))).collect();
        state_bytes += program.state_bytes() * instruments + own.iter().map(|own| own.1.state_bytes()).sum::<usize>();
        if state_bytes > MAX_STATE_BYTES {
            let message = format!("the windows of all instruments need more than {} GiB", MAX_STATE_BYTES >> 30);
            return root.problems.error(features[0].span.clone(), message);
        }
        let names: Vec<_> = features.iter().map(|feature| feature.definition.name.as_str()).collect();
        plan.add_features(input, &names, program, own);
    }
}

fn read_feature(section: &Section, feeds: &[Feed]) -> Option<Feature> {
    let name = section.require("name", |value| match string(value)? {
        name if name.len() > MAX_NAME_BYTES => Err(format!("longer than {MAX_NAME_BYTES} bytes")),
        name => Ok(name.to_owned()),
    });
    let formula = section.require("formula", string);
    let read_params = |section: &Section, names: Vec<&str>| -> Params {
        names.into_iter().filter_map(|name| Some((name.to_owned(), section.get(name, number)?))).collect()
    };
    let params =
        section.section("params").map(|params| read_params(&params, params.keys().collect())).unwrap_or_default();
    let own_params = |(name, own): (String, Section)| {
        let values = read_params(&own, params.keys().map(String::as_str).collect());
        own.finish();
        (name, values)
    };
    let per_instrument = per_instrument(section, feeds).into_iter().map(own_params).collect();
    let definition = Definition { name: name?, formula: formula?.to_owned(), params };
    Some(Feature { definition, span: section.span_of("formula"), per_instrument })
}

/// The program for `instrument`, which is `venue:symbol`, a bare symbol, or empty for all the others.
fn compile(root: &Section, plan: &Plan, input: TableId, features: &[Feature], instrument: &str) -> Option<Program> {
    let symbol = instrument.split_once(':').map_or(instrument, |parts| parts.1);
    let define = |feature: &Feature| {
        let mut definition = feature.definition.clone();
        let own =
            [instrument, symbol].into_iter().find_map(|name| feature.per_instrument.iter().find(|own| own.0 == name));
        definition.params.extend(own.into_iter().flat_map(|own| own.1.clone()));
        definition
    };
    let definitions: Vec<_> = features.iter().map(define).collect();
    let report = |error: formula::FormulaError| {
        let Feature { definition, span, .. } = &features[error.feature];
        // With escapes in the string, places in the formula are not places in the file.
        let start = root.problems.text[span.clone()].find(&definition.formula).map(|offset| span.start + offset);
        let place = start.map_or(span.clone(), |start| start + error.span.start..start + error.span.end);
        let whose = if instrument.is_empty() { String::new() } else { format!(" for {instrument}") };
        root.problems.error(place, format!("feature `{}`{whose}: {error}", definition.name));
    };
    let schema = &plan.tables[usize::from(input)].schema;
    formula::compile(schema, &definitions).map_err(|errors| errors.into_iter().for_each(report)).ok()
}
