//! `[[feature]]`

use std::collections::{BTreeMap, BTreeSet};

use super::library::{Feature, definitions};
use super::section::Section;
use crate::feed::Feed;
use crate::formula::{self, Program};
use crate::pipeline::Plan;
use crate::state::TableId;

const MAX_FEATURES: usize = 4096;

/// Of all windows of all instruments together.
const MAX_STATE_BYTES: usize = 8 << 30;

pub fn read(root: &Section, feeds: &[Feed], plan: &mut Plan) {
    let sections = root.sections("feature");
    if let Some(excess) = sections.get(MAX_FEATURES) {
        return excess.error("", format!("more than {MAX_FEATURES} features"));
    }
    let mut by_input = BTreeMap::<TableId, Vec<Feature>>::new();
    for section in sections {
        for feature in definitions(&section, feeds, plan) {
            by_input.entry(feature.input).or_default().push(feature);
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
