//! What one `[[feature]]` section defines.

use std::collections::BTreeMap;
use std::ops::Range;

use toml::de::DeValue;

use super::feeds::per_instrument;
use super::section::{Section, unknown};
use super::value::{number, parse_duration, string};
use crate::feed::Feed;
use crate::formula::{Definition, Param};
use crate::pipeline::Plan;
use crate::state::{QUOTES, TableId};

/// What a column's name can be in a table's file.
const MAX_NAME_BYTES: usize = 100;

pub type Params = BTreeMap<String, Param>;

/// One column.
pub struct Feature {
    pub input: TableId,
    pub definition: Definition,
    /// Where errors point. If the formula's text is within it, they point into that.
    pub span: Range<usize>,
    /// The parameters that differ, by `venue:symbol` or bare symbol.
    pub per_instrument: Vec<(String, Params)>,
}

/// The columns of one section; none if it has an error, which is reported. It leaves `mode`, `bar` and `reduce` alone.
pub fn definitions(section: &Section, feeds: &[Feed], plan: &Plan) -> Vec<Feature> {
    let input = section.require("input", |value| {
        let name = string(value)?;
        let inputs: Vec<_> = plan.tables[QUOTES.into()..].iter().map(|table| table.name.as_str()).collect();
        plan.table_id(name).filter(|&table| table >= QUOTES).ok_or_else(|| unknown("input table", name, &inputs))
    });
    let name = section.require("name", |value| match string(value)? {
        name if name.len() > MAX_NAME_BYTES => Err(format!("longer than {MAX_NAME_BYTES} bytes")),
        name => Ok(name.to_owned()),
    });
    let formula = section.require("formula", string);
    let read_params = |section: &Section, names: Vec<&str>| -> Params {
        names.into_iter().filter_map(|name| Some((name.to_owned(), section.get(name, param)?))).collect()
    };
    let params =
        section.section("params").map(|params| read_params(&params, params.keys().collect())).unwrap_or_default();
    let own_params = |(name, own): (String, Section)| {
        let values = read_params(&own, params.keys().map(String::as_str).collect());
        own.finish();
        (name, values)
    };
    let per_instrument = per_instrument(section, feeds).into_iter().map(own_params).collect();
    let (Some(input), Some(name), Some(formula)) = (input, name, formula) else { return Vec::new() };
    let definition = Definition { name, formula: formula.to_owned(), params };
    vec![Feature { input, definition, span: section.span_of("formula"), per_instrument }]
}

fn param(value: &DeValue) -> Result<Param, String> {
    match value.as_str() {
        Some(text) => Ok(parse_duration(text).map_or_else(|_| Param::Instrument(text.to_owned()), Param::Duration)),
        None => number(value).map(Param::Number),
    }
}
