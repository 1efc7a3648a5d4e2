//! Compiles a feature of a user's library alone, so that its faults point into its own file.

use tickwell_tables::rows::{BOOK_CHANGES, BOOKS, Bar, Book, BookChange, QUOTES, Quote, TRADES, Trade};
use tickwell_tables::{Row, Schema};

use super::place_in;
use crate::config::section::Section;
use crate::formula::{self, Definition, Placed, Setting};
use crate::library::{ANY_BARS, Feature};
use crate::pipeline::Plan;

/// As many as any configuration has, since the feature may never be used with this one's.
const LEVELS: usize = 5000;

pub const INPUTS: [&str; 5] = [QUOTES, BOOKS, BOOK_CHANGES, TRADES, ANY_BARS];

pub fn compile(feature: &Feature, section: &Section, plan: &Plan) {
    let schemas: [Schema; INPUTS.len()] =
        [Quote::schema(), Book::schema_with_levels(LEVELS), BookChange::schema(), Trade::schema(), Bar::schema()];
    let bars = plan.rules.bars.iter().map(|bars| &plan.tables[usize::from(bars.table)]);
    let tables = INPUTS.into_iter().zip(&schemas).chain(bars.map(|table| (table.name.as_str(), &table.schema)));
    let setting = Setting {
        tables: &tables.collect::<Vec<_>>(),
        other_instrument: &|name| Ok(Some(name.to_owned())),
        advice: &|_| None,
    };

    let params = feature.params.iter().map(|param| (param.name.clone(), param.example())).collect();
    let definition = &Definition { name: feature.column.clone(), formula: feature.expanded.clone(), params };
    let input = INPUTS.iter().position(|&input| input == feature.input).expect("the input was checked");
    for error in
        formula::compile_tables(&setting, &[Placed { definition, input, reduced: None }]).err().iter().flatten()
    {
        let place = place_in(section, section.span_of("formula"), &feature.expanded, error.span.clone());
        section.problems.error(place, format!("feature `{}`: {error}", feature.name));
    }
}
