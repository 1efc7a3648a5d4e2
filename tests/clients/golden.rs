//! The frozen files of format version 1, whole and damaged, in Rust and in C.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use tickwell_tables::{Column, Poll, Start, Tables, Value};

use crate::support::assert_contains;
use crate::support::process::Scratch;
use crate::tools::{Linking, compile, in_checkout};

type Cells<'a> = BTreeMap<&'a str, &'a str>;

/// A table's rows in the form of `expected.txt`, or the error.
type Dump = Result<String, String>;

fn parse(text: &str) -> BTreeMap<&str, Vec<Cells<'_>>> {
    let mut tables = BTreeMap::<_, Vec<Cells>>::new();
    for (table, cells) in text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once(' ').unwrap()) {
        tables.entry(table).or_default().push(cells.split(' ').map(|cell| cell.split_once('=').unwrap()).collect());
    }
    tables.values_mut().for_each(|rows| rows.sort_by_key(|row| row["event_id"].parse::<u64>().unwrap()));
    tables
}

fn assert_reads_the_golden_files(dump: &impl Fn(&Path, &str) -> Dump) {
    let expected = fs::read_to_string(in_checkout("clients/golden/expected.txt")).unwrap();
    let (expected, dir) = (parse(&expected), in_checkout("clients/golden/v1"));
    assert!(expected.keys().eq(&Tables::open(&dir).unwrap().names().unwrap()));
    for (table, expected) in expected {
        let text = dump(&dir, table).unwrap();
        let found = &parse(&text)[table];
        assert_eq!(found.len(), expected.len(), "{text}");
        for (found, expected) in found.iter().zip(expected) {
            for (column, value) in expected {
                let is_same_f64 = value.contains('.') && value.parse::<f64>() == found[column].parse();
                assert!(found[column] == value || is_same_f64, "{table}.{column} is {}, not {value}", found[column]);
            }
        }
    }
}

fn assert_refuses_damaged_files(dump: &impl Fn(&Path, &str) -> Dump) {
    let golden = |name| fs::read(in_checkout("clients/golden/v1").join(name)).unwrap();
    let (lock, table) = ("tickwell.lock", "cdm_quotes.0.table");
    let patched = |name, offset: usize| {
        let mut bytes = golden(name);
        bytes[offset] += 1;
        bytes
    };
    for (name, bytes, expected) in [
        (table, golden(table)[..5000].to_vec(), "it is truncated to 5000 bytes"),
        (table, Vec::new(), "it is truncated to 0 bytes"),
        (table, b"price,size\n".repeat(1000), "it is not a tickwell file"),
        (table, patched(table, 8), "format version 2, and this program reads version 1"),
        (table, patched(table, 56), "its header does not match its checksum"),
        (lock, patched(lock, 0), "it is not a tickwell file"),
        (lock, patched(lock, 8), "format version 2, and this program reads version 1"),
    ] {
        let scratch = Scratch::new();
        [lock, table].into_iter().for_each(|name| drop(scratch.write(name, golden(name))));
        scratch.write(name, bytes);
        assert_contains(&dump(&scratch.path(""), "cdm_quotes").unwrap_err(), &[name, expected]);
    }
}

fn cell(column: &Column, row: &[u64], index: usize) -> String {
    let value = match column.value(row, index) {
        Value::Null => "null".to_owned(),
        Value::F64(value) => value.to_string(),
        Value::I64(value) | Value::Time(value) => value.to_string(),
        Value::U64(value) => value.to_string(),
        Value::Bool(value) => u8::from(value).to_string(),
        Value::Text(value) => value.to_owned(),
    };
    format!(" {}{}={value}", column.name, column.len.map_or(String::new(), |_| format!("[{index}]")))
}

fn dump_in_rust(dir: &Path, table: &str) -> tickwell_tables::Result<String> {
    let mut reader = Tables::open(dir)?.reader(table, Start::Oldest)?;
    let (columns, mut text) = (reader.schema().columns.clone(), String::new());
    while let Poll::Row(row) = reader.poll()? {
        let cells = columns.iter().flat_map(|it| (0..it.len.unwrap_or(1)).map(|index| cell(it, row, index)));
        text += &format!("{table}{}\n", cells.collect::<String>());
    }
    Ok(text)
}

#[test]
fn rust_reads_them_and_refuses_damaged_ones() {
    let dump = |dir: &Path, table: &str| dump_in_rust(dir, table).map_err(|error| error.to_string());
    assert_reads_the_golden_files(&dump);
    assert_refuses_damaged_files(&dump);
}

#[test]
fn c_reads_them_and_refuses_damaged_ones() {
    let scratch = Scratch::new();
    let program = compile(&scratch, &in_checkout("tests/clients/programs/dump.c"), Linking::Shared);
    let dump = |dir: &Path, table: &str| {
        let output = Command::new(&program).arg(dir).arg(table).output().unwrap();
        match output.status.code().expect("a crash") {
            0 => Ok(String::from_utf8(output.stdout).unwrap()),
            _ => Err(String::from_utf8(output.stderr).unwrap()),
        }
    };
    assert_reads_the_golden_files(&dump);
    assert_refuses_damaged_files(&dump);
}
