//! What one `[[feature]]` section defines: a formula of its own or one from the library, once for each item of its lists.

mod files;
mod params;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use files::{built_in, read};
use params::{Given, given, setting};
use toml::de::DeValue;

use super::bars::usual_input;
use super::feeds::per_instrument;
use super::labels::definition::TABLE as LABELS;
use super::section::{Section, unknown};
use super::value::string;
use crate::feed::Feed;
use crate::formula::{Definition, Param, nearest};
use crate::library::{self, ANY_BARS, Kind, Library, Mistake, Setting, lists};
use crate::pipeline::Plan;
use crate::state::{QUOTES, TableId};

/// What a column's name can be in a table's file.
const MAX_NAME_BYTES: usize = 100;

/// Of one section.
const MAX_COLUMNS: usize = 256;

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
pub fn definitions(section: &Section, feeds: &[Feed], library: &Library, plan: &Plan) -> Vec<Feature> {
    let entry = section.get("use", |value| find(library, string(value)?));
    let own_formula = section.get("formula", string);
    if section.has("use") == section.has("formula") {
        section.error("formula", "a feature has either a `formula` or, for one from the library, `use`");
    }
    let Some(formula) = entry.map(|entry| entry.expanded.as_str()).xor(own_formula) else {
        // These cannot be judged without a formula.
        ["name", "input", "params", "instruments"].into_iter().for_each(|key| _ = section.raw(key));
        return Vec::new();
    };
    let name = match entry {
        Some(entry) if !section.has("name") => Some(entry.column.clone()),
        _ => section.require("name", column_name),
    };
    let input = read_input(section, entry, plan);
    let (params, per_instrument) = read_params(section, entry, feeds, plan);
    let (Some(name), Some(input), Some(params)) = (name, input, params) else { return Vec::new() };

    let (key, in_file) = if entry.is_some() { ("use", false) } else { ("formula", true) };
    let definitions = expand(&name, formula, &params, library).map_err(|Mistake { span, message }| {
        let place = if in_file { place_in(section, section.span_of(key), formula, span) } else { section.span_of(key) };
        section.problems.error(place, format!("feature `{name}`: {message}"));
    });
    let feature =
        |definition| Feature { input, definition, span: section.span_of(key), per_instrument: per_instrument.clone() };
    definitions.unwrap_or_default().into_iter().map(feature).collect()
}

fn find<'a>(library: &'a Library, name: &str) -> Result<&'a library::Feature, String> {
    library.feature(name).ok_or_else(|| {
        match nearest(name, library.features.iter().map(|feature| feature.name.as_str())) {
            _ if library.callables.contains(name) => format!("`{name}` is a helper; call it in a `formula`"),
            Some(near) => format!("unknown library feature `{name:.80}`; did you mean `{near}`?"),
            None => format!("unknown library feature `{name:.80}`; `tickwell features` lists them"),
        }
    })
}

pub fn column_name(value: &DeValue) -> Result<String, String> {
    match string(value)? {
        name if name.len() > MAX_NAME_BYTES => Err(format!("longer than {MAX_NAME_BYTES} bytes")),
        name if !library::is_word(name) => Err("use letters, digits and `_`, with no digit first".into()),
        name => Ok(name.to_owned()),
    }
}

fn read_input(section: &Section, entry: Option<&library::Feature>, plan: &Plan) -> Option<TableId> {
    let needs_bars = entry.is_some_and(|entry| entry.input == ANY_BARS);
    let table = |name: &str| {
        let inputs: Vec<_> = plan.tables[QUOTES.into()..].iter().map(|table| table.name.as_str()).collect();
        match plan.table_id(name).filter(|&table| table >= QUOTES) {
            Some(table) if needs_bars && plan.bar_table(table).is_none() => {
                Err("this feature needs a bar table".into())
            }
            None if name == LABELS => Err(super::labels::refusal(name)),
            table => table.ok_or_else(|| unknown("input table", name, &inputs)),
        }
    };
    let Some(entry) = entry.filter(|_| !section.has("input")) else {
        return section.require("input", |value| table(string(value)?));
    };
    let default = if needs_bars { usual_input(plan, "this feature") } else { table(&entry.input) };
    default.map_err(|message| section.error("use", message)).ok()
}

type Values<'a> = Vec<(&'a str, Given)>;

/// The values for all instruments, unless one is missing or wrong, and those that differ for some.
fn read_params<'a>(
    section: &Section<'a>,
    entry: Option<&'a library::Feature>,
    feeds: &[Feed],
    plan: &Plan,
) -> (Option<Values<'a>>, Vec<(String, Params)>) {
    let table = section.section("params");
    let declared: Vec<(&str, Option<&Kind>, Option<&Setting>)> = match entry {
        Some(entry) => entry.params.iter().map(|it| (it.name.as_str(), Some(&it.kind), it.default.as_ref())).collect(),
        None => table.iter().flat_map(keys_in_order).map(|name| (name, None, None)).collect(),
    };
    let value = |&(name, kind, default): &(&'a str, Option<&Kind>, Option<&Setting>)| {
        let read = table.as_ref().and_then(|table| given(table, name, kind));
        if table.as_ref().is_some_and(|table| table.has(name)) {
            return Some((name, read?));
        }
        if let (None, Some(kind)) = (default, kind) {
            section.error("use", format!("this feature needs `params.{name}`: {kind}"));
        }
        Some((name, Given::One(default?.clone())))
    };
    let values: Values = declared.iter().filter_map(value).collect();
    table.into_iter().for_each(Section::finish);

    let is_list = |name| values.iter().any(|value| value.0 == name && matches!(value.1, Given::List(_)));
    let own_params = |(instrument, own): (String, Section)| {
        let read = declared.iter().filter_map(|&(name, kind, _)| {
            let setting = own.get(name, |value| match is_list(name) || value.is_array() {
                true => Err("every instrument has the same columns, so a list is the same for all".into()),
                false => setting(kind, value),
            });
            Some((name.to_owned(), setting?.value))
        });
        let params = read.collect();
        own.finish();
        (instrument, params)
    };
    let per_instrument = per_instrument(section, feeds, plan).into_iter().map(own_params).collect();
    ((values.len() == declared.len()).then_some(values), per_instrument)
}

/// A definition for each combination of the items of the lists: those among the parameters, then those in the formula.
fn expand(name: &str, formula: &str, values: &Values, library: &Library) -> Result<Vec<Definition>, Mistake> {
    let whole = |message| Mistake { span: 0..formula.len(), message };
    let mut all = vec![Definition { name: name.to_owned(), formula: formula.to_owned(), params: Params::new() }];
    for (param, given) in values {
        let set =
            |definition: &mut Definition, it: &Setting| _ = definition.params.insert((*param).into(), it.value.clone());
        match given {
            Given::One(setting) => all.iter_mut().for_each(|definition| set(definition, setting)),
            Given::List(settings) => {
                let items: Vec<_> = settings.iter().map(|setting| setting.text.as_str()).collect();
                all = multiply(&all, &items, |definition, item| set(definition, &settings[item])).map_err(whole)?;
            }
        }
    }
    for list in lists::find(formula)? {
        all = multiply(&all, &list.items, |definition, item| list.choose(item, &mut definition.formula))
            .map_err(whole)?;
    }
    let params: Vec<_> = values.iter().map(|value| value.0).collect();
    for definition in &mut all {
        definition.formula = library.callables.write_out(&definition.formula, &params)?;
    }
    Ok(all)
}

fn multiply(
    definitions: &[Definition],
    items: &[&str],
    choose: impl Fn(&mut Definition, usize),
) -> Result<Vec<Definition>, String> {
    if definitions.len() * items.len() > MAX_COLUMNS {
        return Err(format!("its lists make more than {MAX_COLUMNS} columns"));
    }
    let (mut products, mut names) = (Vec::new(), BTreeSet::new());
    for definition in definitions {
        for (index, item) in items.iter().enumerate() {
            let suffix = item.trim_matches(['"', '\'']).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let name = format!("{}_{suffix}", definition.name);
            if name.len() > MAX_NAME_BYTES {
                return Err(format!("the name `{name:.120}` is longer than {MAX_NAME_BYTES} bytes"));
            } else if !names.insert(name.clone()) {
                return Err(format!("its lists make the column `{name}` twice"));
            }
            let mut product = Definition { name, ..definition.clone() };
            choose(&mut product, index);
            products.push(product);
        }
    }
    Ok(products)
}

fn keys_in_order<'a>(table: &Section<'a>) -> Vec<&'a str> {
    let mut keys: Vec<_> = table.keys().collect();
    keys.sort_by_key(|key| table.span_of(key).start);
    keys
}

/// Where some bytes of a formula are in the file, given where its `value` is. Calls, lists and escapes make the two
/// differ: then it is the only place with the same text, or else all of the value.
pub fn place_in(section: &Section, value: Range<usize>, formula: &str, bytes: Range<usize>) -> Range<usize> {
    let written = &section.problems.text[value.clone()];
    let start = match written.find(formula) {
        Some(start) => Some(start + bytes.start),
        None => formula.get(bytes.clone()).and_then(|part| library::only_place(written, part)),
    };
    start.map_or(value.clone(), |start| value.start + start..value.start + start + bytes.len())
}
