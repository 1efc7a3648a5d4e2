//! Library files: the built-in ones, and those named by `library = [...]`.

use std::path::Path;
use std::sync::LazyLock;

use super::params::declaration;
use super::trial::{self, INPUTS};
use super::{column_name, place_in};
use crate::config::problems::Problems;
use crate::config::section::{Section, unknown};
use crate::config::value::{expected, string};
use crate::config::{ConfigError, Surroundings, parse_document};
use crate::formula::is_function;
use crate::library::{ANY_BARS, FILES, Feature, Helper, Library, called};
use crate::pipeline::Plan;

const MAX_FILES: usize = 64;
const MAX_ENTRIES: usize = 4096;

pub fn built_in() -> Library {
    // Reading it is most of the work of reading a configuration.
    static BUILT_IN: LazyLock<Library> = LazyLock::new(|| {
        let mut library = Library::default();
        for (name, text) in FILES {
            add_file(&mut library, text, Path::new(name), None).expect("the built-in library is valid");
        }
        library
    });
    BUILT_IN.clone()
}

/// A fault in a file ends the reading, as every use of what it lacks would be reported too.
pub fn read(root: &Section, around: &mut Surroundings, plan: &Plan) -> Result<Library, ConfigError> {
    let mut library = built_in();
    let paths = root.get("library", |value| match value.as_array() {
        Some(paths) if paths.len() > MAX_FILES => Err(format!("more than {MAX_FILES} files")),
        Some(paths) => paths.iter().map(|path| Ok((string(path.get_ref())?, path.span()))).collect(),
        None => Err(expected("a list of files, such as [\"my.toml\"]", value)),
    });
    let paths: Vec<_> = paths.unwrap_or_default();
    for (name, span) in paths {
        let path = around.path(name);
        match around.library(name) {
            Ok(text) => add_file(&mut library, text, &path, Some(plan))?,
            Err(cause) => {
                root.problems.error(span, format!("cannot read {}: {cause}", path.display()));
                root.problems.check()?;
            }
        }
    }
    Ok(library)
}

/// With a `plan`, each feature is compiled too. Tests do that for the built-in ones.
fn add_file(library: &mut Library, text: &str, path: &Path, plan: Option<&Plan>) -> Result<(), ConfigError> {
    let problems = Problems::new(text, path);
    let document = parse_document(&problems)?;
    let root = Section::new(&document, 0..0, &problems);
    let dimension = root.get("dimension", column_name).unwrap_or("custom".into());
    let kinds = [("helper", true), ("feature", false)];
    let mut entries: Vec<_> = kinds
        .into_iter()
        .flat_map(|(key, is_helper)| root.sections(key).into_iter().map(move |it| (it, is_helper)))
        .collect();
    entries.sort_by_key(|(section, _)| section.span.start);
    if let Some((excess, _)) = entries.get(MAX_ENTRIES) {
        excess.error("", format!("more than {MAX_ENTRIES} entries"));
        entries.clear();
    }
    let names: Vec<_> = entries.iter().filter_map(|(section, _)| section.raw("name")?.get_ref().as_str()).collect();
    for (section, is_helper) in entries {
        if is_helper {
            let helper = read_helper(&section, &names, library);
            library.helpers.extend(helper);
        } else if let Some(feature) = read_feature(&section, &dimension, &names, library) {
            if let Some(plan) = plan {
                trial::compile(&feature, &section, plan);
            }
            library.features.push(feature);
        }
        section.finish();
    }
    root.finish();
    problems.check().map(drop)
}

fn read_helper(section: &Section, names: &[&str], library: &mut Library) -> Option<Helper> {
    let arguments = section.get("arguments", |value| {
        let items = value.as_array().ok_or_else(|| expected("a list of names", value))?;
        items.iter().try_fold(Vec::new(), |mut names, item| match column_name(item.get_ref())? {
            name if names.contains(&name) => Err(format!("`{name}` is there twice")),
            name => {
                names.push(name);
                Ok(names)
            }
        })
    });
    let arguments = arguments.unwrap_or_default();
    let entry = read_entry(section, &arguments.iter().map(String::as_str).collect::<Vec<_>>(), names, library)?;
    Some(Helper { name: entry.name, arguments, meaning: entry.meaning, formula: entry.formula })
}

fn read_feature(section: &Section, dimension: &str, names: &[&str], library: &mut Library) -> Option<Feature> {
    let input = section.require("input", |value| match string(value)? {
        input if INPUTS.contains(&input) => Ok(input.to_owned()),
        input if input.ends_with("_bars") => Err(format!("write `{ANY_BARS}`; the configuration chooses the table")),
        input => Err(unknown("input", input, &INPUTS)),
    });
    let (column, source) = (section.get("column", column_name), section.get("source", one_line));
    let declared = section.section("params");
    let arguments = declared.as_ref().map(super::keys_in_order).unwrap_or_default();
    let params: Vec<_> = declared
        .iter()
        .flat_map(|it| arguments.iter().filter_map(|name| declaration(name, it.section(name)?)))
        .collect();
    let Entry { name, meaning, formula, expanded } = read_entry(section, &arguments, names, library)?;
    let (column, dimension) = (column.unwrap_or(name.clone()), dimension.to_owned());
    library.callables.bound(&name, &params);
    let whole = params.len() == arguments.len();
    whole.then_some(Feature { name, column, dimension, input: input?, meaning, formula, expanded, params, source })
}

/// What features and helpers have in common.
struct Entry {
    name: String,
    meaning: String,
    formula: String,
    expanded: String,
}

/// Makes the entry callable. `names` are those of all the file's entries.
fn read_entry(section: &Section, arguments: &[&str], names: &[&str], library: &mut Library) -> Option<Entry> {
    let name = section.require("name", |value| match column_name(value)? {
        name if library.callables.contains(&name) => Err(format!("the library already has `{name}`")),
        name if is_function(&name) => Err(format!("`{name}` is a function")),
        name => Ok(name),
    });
    let (meaning, formula) = (section.require("meaning", one_line), section.require("formula", string));
    let formula = formula?;
    let report =
        |span, message| section.problems.error(place_in(section, section.span_of("formula"), formula, span), message);
    let undefined = |name| names.contains(&name) && !library.callables.contains(name) && !is_function(name);
    let expanded = match called(formula).into_iter().find(|call| undefined(call.text)) {
        Some(call) => {
            report(call.start..call.end(), format!("`{}` is not defined above this entry", call.text));
            None
        }
        None => library.callables.write_out(formula, arguments).map_err(|it| report(it.span, it.message)).ok(),
    };
    // A faulty entry stands as a constant, so that its callers are not blamed.
    library.callables.add(name.as_ref()?, arguments, expanded.as_deref().unwrap_or("0"));
    Some(Entry { name: name?, meaning: meaning?, formula: formula.to_owned(), expanded: expanded? })
}

fn one_line(value: &toml::de::DeValue) -> Result<String, String> {
    match string(value)?.trim() {
        text if text.is_empty() || text.contains(char::is_control) => Err("expected one line of text".into()),
        text => Ok(text.to_owned()),
    }
}
