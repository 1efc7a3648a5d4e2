//! Imports point one way. The layers are read from `docs/architecture.md`, so that the page stays true.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// From rows such as ``| 2 | `json`, `capture` | ... |``.
fn layers() -> BTreeMap<String, u32> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let mut layers = BTreeMap::new();
    for line in page.lines() {
        if let ["", number, modules, ..] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
            && let Ok(number) = number.parse::<u32>()
        {
            layers.extend(modules.split('`').skip(1).step_by(2).map(|module| (module.to_owned(), number)));
        }
    }
    layers
}

/// Each file of the library, with its top-level module and its text without comments.
fn sources() -> Vec<(PathBuf, String, String)> {
    let src = Path::new(ROOT).join("src");
    let files = glob::glob(&format!("{}/**/*.rs", glob::Pattern::escape(src.to_str().unwrap()))).unwrap();
    let read = |file: PathBuf| {
        let path = file.strip_prefix(&src).unwrap().to_owned();
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs").to_owned();
        let text = fs::read_to_string(&file).unwrap();
        (path, module, text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))
    };
    files.map(|file| read(file.unwrap())).filter(|(_, module, _)| module != "lib" && module != "main").collect()
}

/// The top-level modules that `code` names, as in `crate::a::B` and `crate::{a, b::{C, D}}`.
fn imports(code: &str) -> BTreeSet<&str> {
    let mut starts = Vec::new();
    for (place, prefix) in code.match_indices("crate::") {
        let (rest, mut depth) = (&code[place + prefix.len()..], 0);
        starts.push(rest);
        for (place, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => starts.push(rest[place + 1..].trim_start()),
                _ => {}
            }
        }
    }
    let names = starts.into_iter().filter_map(|rest| rest.split(|it: char| !it.is_alphanumeric() && it != '_').next());
    names.filter(|name| !name.is_empty()).collect()
}

#[test]
fn both_ways_to_write_an_import_are_seen() {
    let code = "use crate::a::{X, y};\nuse crate::{b,\n c::{d, E}, f};\nlet _ = (crate::g::h(), i);";
    assert_eq!(imports(code), ["a", "b", "c", "f", "g"].into());
}

#[test]
fn the_page_gives_each_module_a_layer() {
    let modules: BTreeSet<_> = sources().into_iter().map(|(_, module, _)| module).collect();
    assert_eq!(modules, layers().into_keys().collect(), "src/, and the table of layers in docs/architecture.md");
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let (layers, mut faults) = (layers(), Vec::new());
    for (path, module, code) in sources() {
        for other in imports(&code).into_iter().filter(|other| *other != module) {
            if layers.get(other) >= layers.get(&module) {
                faults.push(format!("src/{} imports `{other}`", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "against the layers of docs/architecture.md:\n{}", faults.join("\n"));
}

#[test]
fn the_core_reads_no_clock_and_does_no_io() {
    let core = ["market", "json", "venue", "state", "formula", "stream", "pipeline", "feed"];
    let outside =
        ["crate::os", "SystemTime", "Instant", "Timestamp::now", "Zoned::now", "quanta", "std::fs", "std::thread"];
    for (path, _, code) in sources().iter().filter(|(_, module, _)| core.contains(&module.as_str())) {
        let code = code.split("#[cfg(test)]\nmod").next().unwrap();
        assert_eq!(outside.iter().find(|name| code.contains(**name)), None, "src/{}", path.display());
    }
}

/// Else a fault in decoding or in the book could stand on both sides of a test.
#[test]
fn the_simulator_shares_only_the_capture_format() {
    for (path, _, code) in sources().iter().filter(|(_, module, _)| module == "sim") {
        assert!(imports(code).is_subset(&["sim", "capture"].into()), "src/{}", path.display());
    }
}
