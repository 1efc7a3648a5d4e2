//! The tables' folder of a configuration that is invalid, so that a bad edit does not lock the operator out.
//!
//! Another appliance may be running in another folder, so whatever leaves a doubt is refused.

use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use crate::os::read_text;

/// The other sections that have a `dir`.
const OTHERS: [&str; 3] = ["record", "store", "ingest"];

/// The folder that the file names, or the default if it surely names none. `None` if its faults may touch that.
pub fn salvage_tables_dir(path: &Path) -> Option<PathBuf> {
    let text = read_text(path).ok()?;
    // After a line that cannot be read, and so may have been a header, there is no telling the section.
    let mut header = Some("");
    let (mut named, mut sections_with_dir, mut may_name_one) = (None, Vec::new(), false);
    // A syntax error ends the parsing of a document, so each line is parsed by itself, under its header.
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        let is_header = line.starts_with('[');
        let above = if is_header { "" } else { header.unwrap_or("[unknown]") };
        let (piece, has_dir) = (format!("{above}\n{line}"), has_word(line, "dir"));
        let Ok(parsed) = DeTable::parse(&piece) else {
            if has_word(above, "tables") && (has_dir || named.is_none()) {
                return None;
            }
            (header, may_name_one) = (None, may_name_one || has_dir || is_header && has_word(line, "tables"));
            continue;
        };
        header = if is_header { Some(line) } else { header };
        let Some((section, content)) = parsed.get_ref().iter().next() else { continue };
        let (section, content) = (section.get_ref().to_string(), content.get_ref());
        if section == "tables" {
            for (key, value) in content.as_table()? {
                match (key.get_ref().as_ref(), value.get_ref()) {
                    ("dir", value) if named.is_none() => named = Some(path.parent()?.join(value.as_str()?)),
                    ("dir", _) => return None,
                    ("rows" | "spare_instruments", _) => {}
                    (_, DeValue::Table(_)) if !has_dir => {}
                    _ => may_name_one = true,
                }
            }
        } else if has_dir {
            // It may be ours, under a header that is misspelt or lost.
            may_name_one |= !OTHERS.contains(&section.as_str()) || sections_with_dir.contains(&section);
            sections_with_dir.push(section);
        }
    }
    named.or((!may_name_one).then(|| tickwell_tables::DEFAULT_DIR.into()))
}

fn has_word(line: &str, word: &str) -> bool {
    line.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == word)
}
