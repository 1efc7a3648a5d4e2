//! Holds the committed headers to the Rust that they describe. `make headers` writes them anew.

use std::{env, fs};

use tickwell_tables::rows::*;
use tickwell_tables::{Column, DEFAULT_DIR, Kind, Row, Schema};

fn check(name: &str, generated: &str) {
    let path = format!("include/{name}");
    if env::var_os("WRITE_HEADERS").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == generated, "{path} is out of date: run `make -C clients/c headers`");
}

#[test]
fn the_functions_are_those_of_the_library() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut header = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap().write(&mut header);
    check("tickwell.h", &String::from_utf8(header).unwrap());
}

/// A macro declares the rows, which hides them from cbindgen, so their schemas are used instead.
#[test]
fn the_rows_are_those_of_the_built_in_tables() {
    let rows = [
        ("instrument", Instrument::schema()),
        ("instrument_status", InstrumentStatus::schema()),
        ("feed_event", FeedEvent::schema()),
        ("feed_race", FeedRace::schema()),
        ("quote", Quote::schema()),
        ("book", Book::schema()),
        ("book_change", BookChange::schema()),
        ("trade", Trade::schema()),
        ("bar", Bar::schema()),
        ("consolidated_quote", ConsolidatedQuote::schema()),
        ("funding", Funding::schema()),
        ("liquidation", Liquidation::schema()),
    ];
    let flags = Trade::schema().columns.into_iter().filter_map(|column| match column.kind {
        Kind::Flag { mask } => Some(format!("#define TICKWELL_FLAG_{} {mask:#x}u\n", column.name.to_uppercase())),
        _ => None,
    });
    let header = include_str!("rows.h.in")
        .replace("@DEFAULT_DIR@", DEFAULT_DIR)
        .replace("@HEADER_BYTES@", &size_of::<Header>().to_string())
        .replace("@FLAGS@\n", &flags.collect::<String>())
        .replace("@ROWS@\n", &rows.map(|(name, schema)| declare(name, &schema)).concat());
    check("tickwell_rows.h", &header);
}

fn declare(name: &str, schema: &Schema) -> String {
    let (name, mut members, mut columns) = (format!("tickwell_{name}"), String::new(), String::new());
    for Column { name: column, kind, .. } in schema.columns.iter().filter(|it| it.offset >= size_of::<Header>()) {
        let (member, entry) = match kind {
            Kind::F64 => (format!("double {column}"), "F64"),
            Kind::I64 => (format!("int64_t {column}"), "I64"),
            Kind::U64 => (format!("uint64_t {column}"), "U64"),
            Kind::Time => (format!("int64_t {column}"), "TIME"),
            Kind::Text { bytes } => (format!("char {column}[{bytes}]"), "TEXT"),
            Kind::Bool | Kind::Flag { .. } => panic!("`{column}` belongs in the header"),
        };
        members += &format!("    {member};\n");
        columns += &format!(",\n    TICKWELL_COLUMN({name}, {column}, TICKWELL_{entry})");
    }
    format!(
        "typedef struct {name} {{\n    tickwell_header header;\n{members}}} {name};\nTICKWELL_LAYOUT({name}{columns})\n\n"
    )
}
