//! What tables and columns mean, in Markdown: the built-in ones from `glossary.txt`, the user's from the configuration.

use super::origin::Origin;
use super::text::code_block;
use crate::config::Config;
use crate::config::labels::definition::TABLE as LABELS;
use crate::formula::{Param, Reduce};
use crate::pipeline::FeatureTable;
use crate::research::store::{Rows, View};

const GLOSSARY: &str = include_str!("glossary.txt");

fn look_up(term: &str) -> Option<&'static str> {
    GLOSSARY.lines().find_map(|line| line.strip_prefix(term)?.strip_prefix(": "))
}

pub fn of_view(view: &View, origin: &Origin, config: &Config) -> String {
    let name_of = |table| &config.plan.tables[usize::from(table)].name;
    let table = match origin {
        Origin::BuiltIn(name) => {
            let labels = config.labels.iter().filter(|_| *name == LABELS);
            let labels = labels.map(|label| format!("\n\n- `{}`, on `{}`", label.name, name_of(label.input)));
            look_up(name).unwrap_or_default().to_owned() + &labels.collect::<String>()
        }
        Origin::Bars => "Bars: trades, or mid prices, summed up over an interval or until a threshold is met.".into(),
        Origin::Features(input, _) => format!("Features: a row for each row of `{input}` as first published."),
        Origin::Stream(query) => format!("The result of a stream:\n\n{}", code_block(&query.select.canonical)),
        Origin::Poll => "The rows that the poll of this name has loaded, each once.".into(),
        Origin::Unknown => "The table of a stream or a poll that is not in the configuration.".into(),
    };
    let rows = match view.rows {
        Rows::All => "",
        Rows::FirstPublished => "\n\nThis view has each row as first published, which is what a strategy saw.",
        Rows::Final => "\n\nThis view has the last revision of each row, unless that is retracted.",
        Rows::Revisions => "\n\nThis view has every revision. Its `recv_time` is when it became known.",
    };
    table + rows
}

pub fn of_column(name: &str, origin: &Origin, config: &Config) -> String {
    let within = |group: &str| look_up(&format!("{group}.{name}"));
    let described = match origin {
        Origin::BuiltIn(table) => within(table).or_else(|| within("market")),
        Origin::Bars => within("bars"),
        Origin::Features(_, features) => match features.and_then(|features| of_feature(name, features, config)) {
            Some(description) => return description,
            None => within("derived"),
        },
        Origin::Stream(query) if query.select.window().is_some() => within("windows"),
        Origin::Stream(_) => within("derived"),
        Origin::Poll | Origin::Unknown => None,
    };
    let otherwise = match origin {
        Origin::Features(..) => "A feature that is not in the configuration.",
        Origin::Stream(_) => "Selected by the stream's statement.",
        Origin::Poll => "A field of the polled source, as `columns` of the poll maps it.",
        _ => "",
    };
    described.or_else(|| within("all")).unwrap_or(otherwise).to_owned()
}

fn of_feature(name: &str, features: &FeatureTable, config: &Config) -> Option<String> {
    let definition = features.definitions.iter().find(|definition| definition.name == name)?;
    let mut paragraphs = match config.library.features.iter().find(|entry| entry.expanded == definition.formula) {
        Some(entry) => vec![entry.meaning.clone(), code_block(&entry.formula)],
        None => vec!["A feature.".into(), code_block(&definition.formula)],
    };
    let params: Vec<_> = definition.params.iter().map(|(name, value)| format!("{name} = {}", setting(value))).collect();
    if !params.is_empty() {
        paragraphs.extend(["Unless an instrument has its own:".into(), code_block(&params.join("\n"))]);
    }
    let reduced = config.plan.features.iter().find_map(|ticks| {
        let mut reduced = ticks.names[ticks.columns..].iter().zip(&ticks.reduced);
        reduced.find(|(own, (bars, _))| *own == name && *bars == features.input).map(|(_, it)| (ticks.input, it.1))
    });
    if let Some((input, reduce)) = reduced {
        let how = Reduce::NAMED.iter().find(|named| named.1 == reduce)?.0;
        paragraphs.push(format!(
            "The `{how}` of that over the bar's rows of `{}`.",
            config.plan.tables[usize::from(input)].name
        ));
    }
    Some(paragraphs.join("\n\n"))
}

fn setting(value: &Param) -> String {
    match value {
        Param::Number(number) => number.to_string(),
        Param::Duration(nanoseconds) => format!("{:#}", jiff::SignedDuration::from_nanos(*nanoseconds)),
        Param::Instrument(name) => name.clone(),
    }
}
