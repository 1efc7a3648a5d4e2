//! What of a configuration decides the rows.

use std::fmt::Write;

use toml::de::{DeTable, DeValue};

use crate::pipeline::Plan;

/// These say what is read and where it goes, and not what is made of it.
const OTHERS: [&str; 11] =
    ["feed", "shard", "tables", "record", "store", "import", "ingest", "label", "metrics", "memory", "kafka"];

/// The same text for two configurations that differ only in comments, layout and those other sections.
pub fn describe(document: &DeTable, plan: &Plan) -> String {
    let mut text: String = plan.tables.iter().flat_map(|table| [&table.name, " "]).collect();
    for (key, value) in document.iter().filter(|entry| !OTHERS.contains(&entry.0.get_ref().as_ref())) {
        write_value(key.get_ref(), value.get_ref(), &mut text);
    }
    text
}

fn write_value(key: &str, value: &DeValue, text: &mut String) {
    let _ = write!(text, "{key:?}(");
    match value {
        DeValue::Table(table) => table.iter().for_each(|(key, it)| write_value(key.get_ref(), it.get_ref(), text)),
        DeValue::Array(items) => items.iter().for_each(|item| write_value("", item.get_ref(), text)),
        scalar => _ = write!(text, "{scalar:?}"),
    }
    text.push(')');
}
