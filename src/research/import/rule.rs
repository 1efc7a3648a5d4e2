//! Which files an `[[import]]` speaks of.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use glob::{MatchOptions, Pattern};

use super::{Rule, wrong_setting};

const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

/// A glob covers what it matches and all below that. One without a slash covers files of its name anywhere.
pub(super) fn covers(rule: &Rule, path: &Path) -> bool {
    let spellings = |path: &Path| [Some(absolute(path)), absolute(path).canonicalize().ok()].into_iter().flatten();
    let matches = |glob: &str, path: &Path| Pattern::new(glob).is_ok_and(|it| it.matches_path_with(path, MATCHING));
    let covers = |glob: &String| {
        let mut globs = spellings(&rule.folder).map(|folder| within(&folder, glob));
        path.file_name().is_some_and(|name| matches(glob, name.as_ref()))
            || globs.any(|glob| spellings(path).any(|path| path.ancestors().any(|path| matches(&glob, path))))
    };
    rule.files.is_empty() || rule.files.iter().any(covers)
}

/// Without `.` and `..`
fn absolute(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned()).components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}

fn within(folder: &Path, glob: &str) -> String {
    absolute(&Path::new(&Pattern::escape(&folder.to_string_lossy())).join(glob)).to_string_lossy().into_owned()
}

/// What the rules' globs match, sorted. A glob that matches nothing is an error.
pub fn files_of(rules: &[Rule]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for glob in rules.iter().flat_map(|rule| rule.files.iter().map(|glob| within(&absolute(&rule.folder), glob))) {
        let before = files.len();
        for path in glob::glob_with(&glob, MATCHING)? {
            gather(&path?, &mut files).with_context(|| format!("cannot list {glob}"))?;
        }
        if files.len() == before {
            return Err(wrong_setting(format!("no file matches `{glob}` of an [[import]]")));
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

/// The data files under a folder, sorted.
pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    fs::read_dir(folder)?.try_for_each(|entry| gather(&entry?.path(), &mut files))?;
    files.sort();
    Ok(files)
}

fn gather(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.file_name().is_some_and(|name| is_data(&name.to_string_lossy())) {
        files.extend(if fs::metadata(path)?.is_dir() { files_in(path)? } else { vec![path.to_owned()] });
    }
    Ok(())
}

/// Not hidden, and none of what comes with downloads and exports: checksums, manifests and notes.
pub(super) fn is_data(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_beside = [".checksum", ".json", ".md", ".toml"].iter().any(|ending| name.ends_with(ending));
    !(is_beside || name.starts_with('.') || ["__macosx", "_success"].contains(&name.as_str()))
}
