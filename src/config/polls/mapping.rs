//! What a `[[poll]]` makes of its replies.

use tickwell_tables::Row;
use tickwell_tables::rows::Header;
use toml::de::DeValue;

use crate::cells::DecimalMark;
use crate::config::imports::{decimal_mark, time_style};
use crate::config::section::Section;
use crate::config::value::{boolean, choice, expected, string};
use crate::formula::is_name;
use crate::pipeline::polled::{Layout, Type};
use crate::poll::{Field, Format, Mapping, Source, Target};

const MAX_COLUMNS: usize = 64;
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Copy)]
enum Into {
    Table,
    Trades,
    Quotes,
}

pub fn read(section: &Section, name: &str, source: Option<&Source>) -> Option<Mapping> {
    let format = section.get("format", choice(&[("json", Format::Json), ("csv", Format::Csv)]));
    let format = format.unwrap_or_else(|| source.map_or(Format::Json, usual_format));
    let [rows, symbol, time] = ["rows", "symbol", "time"].map(|key| section.get(key, |value| field(value, format)));
    if format == Format::Csv && section.has("rows") {
        section.error("rows", "`rows` is only for JSON");
    }
    let decimal_mark = decimal_mark(section);
    if format == Format::Json && decimal_mark == DecimalMark::Comma {
        section.error("decimal_comma", "numbers in JSON have a point");
    }
    let into =
        section.get("into", choice(&[("table", Into::Table), ("trades", Into::Trades), ("quotes", Into::Quotes)]));
    let time_style = time_style(section);
    section.require("columns", |_| Ok(()))?;
    let columns = section.section("columns").filter(|_| into.is_some() || !section.has("into"))?;
    let (target, fields) = match into.unwrap_or(Into::Table) {
        Into::Table => table(&columns, name, format),
        Into::Trades => trades(&columns, format),
        Into::Quotes => {
            (Target::Quotes { makes_bars: false }, fixed(&columns, format, ["bid", "bid_size", "ask", "ask_size"]))
        }
    };
    columns.finish();
    let rows = rows.unwrap_or_default();
    Some(Mapping { format, rows, symbol, time, target, fields, time_style, decimal_mark })
}

/// By the ending of its path.
fn usual_format(source: &Source) -> Format {
    let (Source::File { path, .. } | Source::Http(crate::poll::Endpoint { url: path, .. })) = source else {
        return Format::Json;
    };
    let path = path.outline("").to_ascii_lowercase();
    let path = path.split('?').next().unwrap_or_default();
    if [".csv", ".tsv"].iter().any(|ending| path.ends_with(ending)) { Format::Csv } else { Format::Json }
}

/// In JSON, its steps are separated by points, or are given as a list.
fn field(value: &DeValue, format: Format) -> Result<Field, String> {
    let path: Vec<_> = match (value, format) {
        (DeValue::String(name), Format::Csv) => vec![name.trim().to_owned()],
        (DeValue::String(path), Format::Json) => path.split('.').map(str::to_owned).collect(),
        (DeValue::Array(steps), Format::Json) => {
            steps.iter().map(|step| string(step.get_ref()).map(str::to_owned)).collect::<Result<_, _>>()?
        }
        _ => return Err(expected("the name of a field, in quotes", value)),
    };
    match path.is_empty() || path.iter().any(String::is_empty) {
        true => Err("a field's name cannot be empty".into()),
        false => Ok(Field { path, is_optional: false }),
    }
}

fn fixed<const N: usize>(columns: &Section, format: Format, keys: [&str; N]) -> Vec<Option<Field>> {
    let read = |key| match ["price", "size", "bid", "ask"].contains(&key) {
        true => columns.require(key, |value| field(value, format)),
        false => columns.get(key, |value| field(value, format)),
    };
    keys.map(read).into()
}

fn trades(columns: &Section, format: Format) -> (Target, Vec<Option<Field>>) {
    let mut fields = fixed(columns, format, ["id", "price", "size", "side", "buyer_is_maker"]);
    let maker = fields.pop().flatten();
    let tells_maker = maker.is_some();
    if tells_maker && std::mem::replace(&mut fields[3], maker).is_some() {
        columns.error("side", "a trade has a `side` or `buyer_is_maker`, not both");
    }
    (Target::Trades { tells_maker }, fields)
}

/// The columns are in the order written.
fn table(columns: &Section, table: &str, format: Format) -> (Target, Vec<Option<Field>>) {
    let mut names: Vec<_> = columns.keys().collect();
    names.sort_by_key(|name| columns.span_of(name).start);
    if !(1..=MAX_COLUMNS).contains(&names.len()) {
        columns.problems.error(columns.span.clone(), format!("a poll's table has 1 to {MAX_COLUMNS} columns"));
    }
    let column = |name: &str| {
        // The first three have their meanings in other tables, and the store adds the rest. SQL ignores their case.
        let lower = name.to_ascii_lowercase();
        let is_reserved = ["valid", "complete", "revision", "venue", "symbol", "date"].contains(&&*lower);
        if is_reserved || Header::schema().column(&lower).is_some() {
            columns.error(name, format!("the column name `{name}` is reserved"));
        } else if !is_name(name) || name.len() > MAX_NAME_BYTES {
            let rule =
                format!("a column's name is up to {MAX_NAME_BYTES} letters, digits and underscores, from a letter");
            columns.error(name, rule);
        }
        let (field, column_type) = match columns.raw(name).is_some_and(|value| value.get_ref().is_table()) {
            true => columns.section(name).map_or((None, None), |long| long_form(long, format)),
            false => (columns.get(name, |value| field(value, format)), None),
        };
        ((name.to_owned(), column_type.unwrap_or(Type::Number)), field)
    };
    let (columns, fields) = names.into_iter().map(column).unzip();
    (Target::Table(Layout::new(table, columns)), fields)
}

fn long_form(column: Section, format: Format) -> (Option<Field>, Option<Type>) {
    let (field, is_optional) = (column.require("field", |value| field(value, format)), column.get("optional", boolean));
    let column_type = column.get("type", choice(&Type::NAMED));
    column.finish();
    (field.map(|field| Field { is_optional: is_optional.unwrap_or(false), ..field }), column_type)
}
