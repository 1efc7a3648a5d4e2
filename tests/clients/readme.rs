//! The README's snippets, run against `tickwell demo`. Only the folder's name is changed.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use tickwell_tables::rows::{self, Quote};
use tickwell_tables::{DEFAULT_DIR, Poll, Start, Tables};

use crate::support::process::{Scratch, eventually};
use crate::tools::{Linking, build_dir, compile, demo, in_checkout, succeed};

fn snippet(language: &str) -> String {
    let readme = fs::read_to_string(in_checkout("README.md")).unwrap();
    let section = readme.split("\n## ").find(|section| section.starts_with("Reading the tables")).unwrap();
    let code = section.split("```").find_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).unwrap();
    assert!(code.lines().count() <= 5 && code.contains(DEFAULT_DIR), "{code}");
    code.replace(DEFAULT_DIR, "tables")
}

/// What the program prints must be a run of the mid prices in the table, with none left out.
fn assert_prints_mid_prices(scratch: &Scratch, program: impl AsRef<OsStr>, args: &str) {
    const LINES: usize = 20;
    let mut demo = demo(scratch);
    let mut quotes = Tables::open(scratch.path("tables")).unwrap().typed::<Quote>(rows::QUOTES, Start::Newest).unwrap();
    let mut process = scratch.start_program(program, args);
    let _ = eventually(|| process.has_ended() || process.stdout().lines().count() > LINES);
    demo.terminate();

    let text = |price: f64| format!("{price:.6}");
    let printed: Vec<_> = process.stdout().lines().take(LINES).map(|line| text(line.parse().unwrap())).collect();
    let mut published = Vec::new();
    while let Poll::Row(quote) = quotes.poll().unwrap() {
        published.push(text(quote.mid_price));
    }
    assert!(published.windows(LINES).any(|run| run == printed), "{printed:?}\n{}", process.stderr());
}

#[test]
fn rust() {
    let (scratch, code) = (Scratch::new(), snippet("rust"));
    let dependency = format!("tickwell-tables.path = {:?}", in_checkout("clients/rust"));
    let package = "package = { name = 'snippet', edition = '2024' }\nbin = [{ name = 'snippet', path = 'main.rs' }]";
    let manifest =
        scratch.write("Cargo.toml", format!("{package}\nprofile.dev.debug = false\ndependencies.{dependency}"));
    scratch.write("main.rs", format!("fn main() -> tickwell_tables::Result<()> {{\n{code}Ok(())\n}}"));
    fs::copy(in_checkout("clients/c/Cargo.lock"), scratch.path("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    succeed(cargo.args(["build", "--manifest-path"]).arg(manifest).env("CARGO_TARGET_DIR", build_dir("clients")));
    assert_prints_mid_prices(&scratch, build_dir("clients/debug/snippet"), "");
}

fn assert_c_family_snippet_works(language: &str, headers: [&str; 2]) {
    let (scratch, includes) = (Scratch::new(), headers.map(|header| format!("#include <{header}>\n")).concat());
    // Line by line, as on a terminal.
    let main = format!("{includes}int main(void) {{\nsetvbuf(stdout, NULL, _IOLBF, 0);\n{}}}\n", snippet(language));
    let program = compile(&scratch, &scratch.write(&format!("main.{language}"), main), Linking::Shared);
    assert_prints_mid_prices(&scratch, program, "");
}

#[test]
fn c() {
    assert_c_family_snippet_works("c", ["stdio.h", "tickwell.h"]);
}

#[test]
fn cpp() {
    assert_c_family_snippet_works("cpp", ["iostream", "tickwell.hpp"]);
}

#[test]
#[ignore = "it needs TICKWELL_PYTHON, an interpreter that has the package"]
fn python() {
    let scratch = Scratch::new();
    scratch.write("main.py", snippet("python"));
    let interpreter = std::path::absolute(std::env::var_os("TICKWELL_PYTHON").unwrap()).unwrap();
    assert_prints_mid_prices(&scratch, interpreter, "-u main.py");
}
