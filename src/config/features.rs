//! `[[feature]]`

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::labels::{is_label, refusal};
use super::library::{Feature, definitions, place_in};
use super::placement::with_groups;
use super::section::{Section, unknown};
use super::value::{choice, string};
use crate::feed::Feed;
use crate::formula::{self, Definition, FormulaError, Placed, Program, Reduce, Setting};
use crate::library::Library;
use crate::market::InstrumentName;
use crate::pipeline::Plan;
use crate::state::{QUOTES, TableId};

const MAX_FEATURES: usize = 4096;

/// Of all windows of all instruments together, at the start.
const MAX_STATE_BYTES: usize = 8 << 30;

const MODES: [(&str, &str); 3] = [("tick", "tick"), ("bar", "bar"), ("tick_to_bar", "tick_to_bar")];

/// The bar table that a feature goes to in place of its input, and how.
type Reduced = Option<(usize, Reduce)>;

struct Compiler<'a> {
    root: &'a Section<'a>,
    features: &'a [(Feature, Reduced)],
    library: &'a Library,
    /// Those of the feeds, and the groups.
    instruments: &'a [InstrumentName],
    /// The instruments that need programs of their own, as far as is known.
    named: RefCell<BTreeSet<String>>,
}

pub fn read(root: &Section, feeds: &[Feed], library: &Library, plan: &mut Plan) {
    let mut features = Vec::new();
    for section in root.sections("feature") {
        let defined = definitions(&section, feeds, library, plan);
        let reduced = read_mode(&section, defined.first().map(|feature| feature.input), plan);
        features.extend(defined.into_iter().map(|feature| (feature, reduced)));
        if features.len() > MAX_FEATURES {
            return section.error("", format!("more than {MAX_FEATURES} features"));
        }
        section.finish();
    }
    let instruments = with_groups(feeds, plan);
    let named = features.iter().flat_map(|(it, _)| &it.per_instrument).map(|own| own.0.clone()).collect();
    let compiler =
        Compiler { root, features: &features, library, instruments: &instruments, named: RefCell::new(named) };
    let Some(programs) = compiler.compile(plan, "") else { return };
    // Compiling for one instrument can name another.
    let (mut own, mut done) = (Vec::new(), BTreeSet::new());
    while let Some(name) = { compiler.named.borrow().difference(&done).next().cloned() } {
        own.extend(compiler.compile(plan, &name).map(|programs| (name.clone(), programs)));
        done.insert(name);
    }
    plan.add_features(&placed(&features, features.iter().map(|(it, _)| &it.definition)), programs, own);

    let bytes_of = |name| plan.features.iter().map(|table| table.program_of(name).state_bytes()).sum::<usize>();
    if instruments.iter().map(bytes_of).sum::<usize>() > MAX_STATE_BYTES {
        let message = format!("the windows of all instruments need more than {} GiB", MAX_STATE_BYTES >> 30);
        root.problems.error(features[0].0.span.clone(), message);
    }
}

fn read_mode(section: &Section, input: Option<TableId>, plan: &Plan) -> Reduced {
    let mode = section.get("mode", choice(&MODES));
    let reduces = mode.map_or(section.has("bar") || section.has("reduce"), |mode| mode == "tick_to_bar");
    let table = |id: TableId| plan.tables[usize::from(id)].name.as_str();
    if let Some(input) = input {
        let (is_bars, name) = (plan.bar_table(input).is_some(), table(input));
        if is_bars && (reduces || mode == Some("tick")) {
            let mode = mode.unwrap_or("tick_to_bar");
            section.error("mode", format!("mode `{mode}` needs an input of ticks, and `{name}` is a bar table"));
        } else if !is_bars && mode == Some("bar") {
            section.error("mode", format!("`{name}` is no bar table; `tick_to_bar` reduces its features to bars"));
        }
    }
    if !reduces {
        for key in ["bar", "reduce"].into_iter().filter(|key| section.raw(key).is_some()) {
            section.error(key, format!("`{key}` is only for mode `tick_to_bar`"));
        }
        return None;
    }
    let bars = section.require("bar", |value| {
        let (name, known) = (string(value)?, plan.rules.bars.iter().map(|bars| table(bars.table)).collect::<Vec<_>>());
        match plan.table_id(name).filter(|_| known.contains(&name)) {
            None if known.is_empty() => Err("there is no [[bar]] to reduce to".to_owned()),
            found => found.ok_or_else(|| unknown("bar table", name, &known)),
        }
    });
    bars.map(usize::from).zip(section.require("reduce", choice(&Reduce::NAMED)))
}

fn placed<'a>(features: &[(Feature, Reduced)], definitions: impl Iterator<Item = &'a Definition>) -> Vec<Placed<'a>> {
    let both = features.iter().zip(definitions);
    both.map(|((feature, reduced), definition)| Placed { definition, input: feature.input.into(), reduced: *reduced })
        .collect()
}

impl Compiler<'_> {
    /// The programs for `instrument`, which is `venue:symbol`, a bare symbol, or empty for all the others.
    fn compile(&self, plan: &Plan, instrument: &str) -> Option<Vec<Program>> {
        let own_names = [instrument, instrument.split_once(':').map_or(instrument, |parts| parts.1)];
        let define = |(feature, _): &(Feature, Reduced)| {
            let mut definition = feature.definition.clone();
            let own = own_names.into_iter().find_map(|name| feature.per_instrument.iter().find(|own| own.0 == name));
            definition.params.extend(own.into_iter().flat_map(|own| own.1.clone()));
            definition
        };
        let definitions: Vec<_> = self.features.iter().map(define).collect();
        let tables =
            plan.tables.iter().zip(0..).map(|(it, id)| (if id < QUOTES { "" } else { it.name.as_str() }, &it.schema));
        let other_instrument = &|name: &str| {
            let name = self.full_name(name)?;
            // To that instrument, `of` means its own current row.
            self.named.borrow_mut().insert(name.clone());
            Ok(Some(name).filter(|name| !own_names.contains(&name.as_str())))
        };
        let advice = &|name: &str| {
            let of_library = |_| format!("to have the library's, add a [[feature]] with `use = \"{name}\"`");
            if is_label(self.root, name) { Some(refusal(name)) } else { self.library.feature(name).map(of_library) }
        };
        let setting = Setting { tables: &tables.collect::<Vec<_>>(), other_instrument, advice };
        let programs = formula::compile_tables(&setting, &placed(self.features, definitions.iter()));
        programs.map_err(|errors| errors.iter().for_each(|error| self.report(error, instrument))).ok()
    }

    fn full_name(&self, name: &str) -> Result<String, String> {
        if self.instruments.is_empty() {
            // The instruments are those of a replay's input, and any may turn up.
            let is_blank = name.is_empty() || name.starts_with(':') || name.ends_with(':');
            return if is_blank {
                Err("expected an instrument, as `venue:symbol`".into())
            } else {
                Ok(name.to_owned())
            };
        }
        match &self.instruments.iter().filter(|it| it.is_named(name)).map(ToString::to_string).collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [] => {
                let known: Vec<_> = self.instruments.iter().map(ToString::to_string).collect();
                Err(unknown("instrument", name, &known.iter().map(String::as_str).collect::<Vec<_>>()))
            }
            several => Err(format!("`{name}` could be {}", several.join(" or "))),
        }
    }

    fn report(&self, error: &FormulaError, instrument: &str) {
        let Feature { definition, span, .. } = &self.features[error.feature].0;
        let place = place_in(self.root, span.clone(), &definition.formula, error.span.clone());
        let whose = if instrument.is_empty() { String::new() } else { format!(" for {instrument}") };
        self.root.problems.error(place, format!("feature `{}`{whose}: {error}", definition.name));
    }
}
