//! `[[import]]`

mod rule;

use toml::de::DeValue;

use super::Surroundings;
use super::section::Section;
use super::value::{boolean, choice, expected, positive_decimal, string, whole};
use crate::cells::{DecimalMark, TIME_UNITS, TimeStyle, check_symbol, check_venue, time_zone};
pub use rule::{Column, Contract, Field, Reading, Rule, Take};

pub fn read(root: &Section, around: &Surroundings) -> Vec<Rule> {
    let mut rules: Vec<Rule> = Vec::new();
    for section in root.sections("import") {
        if rules.iter().any(|rule| rule.files.is_empty()) {
            let message = "this is never used, as an [[import]] above it has no `files` and so covers every file";
            section.problems.warning(section.span.clone(), message);
        }
        let is_glob = |text: &str| glob::Pattern::new(text).map(drop).map_err(|cause| cause.to_string());
        let files = section.get("files", texts(is_glob)).unwrap_or_default();
        rules.push(Rule { folder: around.path(""), files, reading: reading(&section) });
        section.finish();
    }
    rules
}

fn reading(section: &Section) -> Reading {
    Reading {
        venue: section.get("venue", text(check_venue)),
        symbol: section.get("symbol", text(check_symbol)),
        symbols: section.get("symbols", texts(check_symbol)).unwrap_or_default(),
        take: section.get("take", choice(&[("trades", Take::Trades), ("quotes", Take::Quotes)])),
        columns: section.section("columns").map(columns).unwrap_or_default(),
        time: time_style(section),
        decimal_mark: decimal_mark(section),
        sides: section.section("sides").map(sides).unwrap_or_default(),
        aggregated: section.get("trades", choice(&[("fills", false), ("aggregated", true)])).unwrap_or(false),
        contract: contract(section),
        contracts: section.section("instruments").map(contracts).unwrap_or_default(),
        vendor_clock: section.get("clock", choice(&[("venue", false), ("vendor", true)])).unwrap_or(false),
        sort: section.get("sort", boolean).unwrap_or(false),
    }
}

pub fn decimal_mark(section: &Section) -> DecimalMark {
    let mark = |is_comma| if is_comma { DecimalMark::Comma } else { DecimalMark::Point };
    section.get("decimal_comma", boolean).map(mark).unwrap_or_default()
}

/// `time_unit`, `time_format`, `time_zone` and `day_first`.
pub fn time_style(section: &Section) -> TimeStyle {
    if section.has("time_unit") && section.has("time_format") {
        section.error("time_format", "times have a `time_unit` or a `time_format`, not both");
    }
    TimeStyle {
        unit: section.get("time_unit", choice(&TIME_UNITS)),
        format: section.get("time_format", string).map(str::to_owned),
        zone: section.get("time_zone", |value| time_zone(string(value)?)),
        day_first: section.get("day_first", boolean),
    }
}

fn contract(section: &Section) -> Option<Contract> {
    let (size, inverse) = (section.get("contract_size", positive_decimal), section.get("inverse", boolean));
    if inverse.is_some() && !section.has("contract_size") {
        section.error("inverse", "`inverse` needs `contract_size`");
    }
    size.map(|size| Contract { size, inverse: inverse.unwrap_or(false) })
}

/// Any name may be right, as the instruments are those of the files.
fn contracts(instruments: Section) -> Vec<(String, Contract)> {
    let own_contract = |name: &str| {
        let own = instruments.section(name)?;
        let contract = contract(&own);
        own.finish();
        Some((name.to_owned(), contract?))
    };
    instruments.keys().filter_map(own_contract).collect()
}

fn columns(section: Section) -> Vec<(Field, Column)> {
    let column = |value: &DeValue| match value {
        DeValue::String(name) => Ok(Column::Named(name.to_string())),
        DeValue::Integer(_) => whole(1..=4096)(value).map(|number| Column::At(number - 1)),
        DeValue::Boolean(false) => Ok(Column::Ignored),
        _ => Err(expected("a column's name, its number, or false", value)),
    };
    let columns = Field::ALL.iter().filter_map(|&(field, key, _)| Some((field, section.get(key, column)?))).collect();
    section.finish();
    columns
}

fn sides(section: Section) -> Vec<(String, Option<bool>)> {
    let words = |(key, bought)| {
        let words = section.get(key, texts(|_| Ok(()))).unwrap_or_default();
        words.into_iter().map(move |word| (word, bought))
    };
    let sides = [("buy", Some(true)), ("sell", Some(false)), ("unknown", None)].into_iter().flat_map(words).collect();
    section.finish();
    sides
}

fn text(check: impl Fn(&str) -> Result<(), String>) -> impl Fn(&DeValue) -> Result<String, String> {
    move |value| string(value).and_then(|text| check(text).map(|()| text.to_owned()))
}

/// One text, or a list of them.
fn texts(check: impl Fn(&str) -> Result<(), String>) -> impl Fn(&DeValue) -> Result<Vec<String>, String> {
    let one = text(check);
    move |value| match value.as_array() {
        Some(items) if items.is_empty() => Err("the list is empty".into()),
        Some(items) => items.iter().map(|item| one(item.get_ref())).collect(),
        None => Ok(vec![one(value)?]),
    }
}
