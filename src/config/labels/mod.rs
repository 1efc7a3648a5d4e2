//! `[[label]]`

pub mod definition;
mod rule;

use tickwell_tables::Kind;
use toml::de::DeValue;

use super::bars::usual_input;
use super::feeds::per_instrument;
use super::library::column_name;
use super::section::{Section, unknown};
use super::store::Settings;
use super::value::{choice, string};
use crate::feed::Feed;
use crate::pipeline::Plan;
use crate::state::TableId;
use definition::{Label, MAX_NAME_BYTES, Side, TABLE};
use rule::Type;

const MAX_LABELS: usize = 256;

/// Whether it is the name of a label, or of their table. Features ask before the labels have been read.
pub fn is_label(root: &Section, name: &str) -> bool {
    let is_named = |it: &Section| it.raw("name").or(it.raw("type")).and_then(|it| it.get_ref().as_str()) == Some(name);
    name == TABLE || root.sections("label").iter().any(is_named)
}

pub fn refusal(name: &str) -> String {
    format!("features can never read labels, and so not `{name}`: a label is made of the future, which no live run has")
}

pub fn read(root: &Section, feeds: &[Feed], plan: &Plan, store: &Settings) -> Vec<Label> {
    let mut labels = Vec::<Label>::new();
    for section in root.sections("label") {
        if labels.len() == MAX_LABELS {
            section.error("", format!("more than {MAX_LABELS} labels"));
            break;
        }
        let Some(label) = read_label(&section, feeds, plan, &labels) else { continue };
        if labels.iter().any(|other| other.name == label.name) {
            section.error("name", format!("there is already a label `{}`; give this one another `name`", label.name));
        }
        let tables = [&plan.tables[usize::from(label.input)].name].into_iter();
        for table in tables.chain(label.side.as_ref().map(|side| &side.table)).filter(|table| !store.keeps(table)) {
            section.error("", format!("this label is made from `{table}`, which `tables` under [store] leaves out"));
        }
        labels.push(label);
        section.finish();
    }
    labels
}

/// `None` if the other keys cannot be judged.
fn read_label(section: &Section, feeds: &[Feed], plan: &Plan, earlier: &[Label]) -> Option<Label> {
    let kind = section.require("type", choice(&Type::NAMED))?;
    let name = section.get("name", |value| match column_name(value)? {
        name if name.len() > MAX_NAME_BYTES => Err(format!("longer than {MAX_NAME_BYTES} bytes")),
        name => Ok(name),
    });
    let name = name.or(section.get("type", string).map(str::to_owned))?;
    let label = match kind {
        Type::Meta if section.has("label") => {
            Label { name, ..section.get("label", |value| judge(string(value)?, earlier))?.clone() }
        }
        _ => {
            let input = read_input(section, plan)?;
            let rule = rule::read_shared(section, kind, feeds);
            let own_rule = |(name, own): (String, Section)| {
                let rule = rule::read(&own, rule.clone());
                own.finish();
                (name, rule)
            };
            // A rank compares like with like.
            let own = if kind == Type::Quantile { Vec::new() } else { per_instrument(section, feeds, plan) };
            Label { name, input, per_instrument: own.into_iter().map(own_rule).collect(), rule, side: None }
        }
    };
    let side = (kind == Type::Meta).then(|| section.require("side", |value| side(value, label.input, plan)));
    Some(Label { side: side.flatten(), ..label })
}

/// The label by which a meta label judges its side.
fn judge<'a>(name: &str, earlier: &'a [Label]) -> Result<&'a Label, String> {
    let label = earlier.iter().find(|label| label.name == name);
    let label = label.ok_or(format!("no [[label]] above this one is called `{name:.80}`"))?;
    let mut rules = label.per_instrument.iter().map(|own| &own.1).chain([&label.rule]);
    let is_signed = label.side.is_none() && rules.all(|rule| rule.kind.is_signed());
    is_signed.then_some(label).ok_or(format!("`{name}` has no sign to say which side would have paid"))
}

fn read_input(section: &Section, plan: &Plan) -> Option<TableId> {
    let known: Vec<_> = plan.rules.bars.iter().map(|bars| bars.name.as_str()).collect();
    let named = section.get("input", |value| {
        let name = string(value)?;
        plan.table_id(name).filter(|_| known.contains(&name)).ok_or_else(|| unknown("bar table", name, &known))
    });
    if section.has("input") {
        return named;
    }
    usual_input(plan, "a label").map_err(|message| section.error("", message)).ok()
}

fn side(value: &DeValue, bars: TableId, plan: &Plan) -> Result<Side, String> {
    let (name, features) = (string(value)?, plan.features_of(bars).and_then(|(_, table)| table.output));
    let tables = features.into_iter().chain([bars]).map(|table| &plan.tables[usize::from(table)]);
    let columns = tables.flat_map(|table| table.schema.columns.iter().map(move |column| (table, column)));
    let mut numbers = columns.filter(|(_, column)| column.kind == Kind::F64);
    let known: Vec<_> = numbers.clone().map(|(_, column)| column.name.as_str()).collect();
    let found = numbers.find(|(_, column)| column.name == name);
    let (table, _) = found.ok_or_else(|| unknown("feature or column of these bars", name, &known))?;
    Ok(Side { table: table.name.clone(), column: name.to_owned() })
}
