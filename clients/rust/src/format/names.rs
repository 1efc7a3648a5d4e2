//! What the files of a tables folder are called.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};

const FOLDER_FILE: &str = "tickwell.lock";
const TEMPORARY_SUFFIX: &str = ".tickwell-tmp";
const MAX_TABLE_NAME_BYTES: usize = 200;

pub fn folder_file(dir: &Path) -> PathBuf {
    dir.join(FOLDER_FILE)
}

/// Lets through only names that stay inside the folder and parse back from a file name.
pub fn check_table_name(dir: &Path, name: &str) -> Result<()> {
    if !is_table_name(name) {
        return Err(Error::BadName { dir: dir.to_owned(), name: name.to_owned() });
    }
    Ok(())
}

fn is_table_name(name: &str) -> bool {
    (1..=MAX_TABLE_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileName {
    Shard(u8),
    Table {
        name: String,
        shard: u8,
    },
    /// A file on its way to the inner name.
    Temporary(Box<FileName>),
}

impl FileName {
    /// The files in `dir` that are named as tickwell names its own.
    pub fn list(dir: &Path) -> Result<Vec<Self>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(dir).during("list", dir)? {
            names.extend(entry.during("list", dir)?.file_name().to_str().and_then(Self::parse));
        }
        Ok(names)
    }

    /// The table that this is a published file of.
    pub fn table(&self) -> Option<&str> {
        match self {
            Self::Table { name, .. } => Some(name),
            Self::Shard(_) | Self::Temporary(_) => None,
        }
    }

    pub fn temporary(&self) -> Self {
        Self::Temporary(Box::new(self.clone()))
    }

    pub fn path(&self, dir: &Path) -> PathBuf {
        dir.join(self.text())
    }

    fn text(&self) -> String {
        match self {
            Self::Shard(shard) => format!("{shard}.shard"),
            Self::Table { name, shard } => format!("{name}.{shard}.table"),
            Self::Temporary(target) => target.text() + TEMPORARY_SUFFIX,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(target) = text.strip_suffix(TEMPORARY_SUFFIX) {
            return Some(Self::parse(target)?.temporary());
        }
        let parsed = match text.split('.').collect::<Vec<_>>()[..] {
            [shard, "shard"] => Self::Shard(shard.parse().ok()?),
            [name, shard, "table"] if is_table_name(name) => {
                Self::Table { name: name.to_owned(), shard: shard.parse().ok()? }
            }
            _ => return None,
        };
        // `00.shard` is not `0.shard`.
        (parsed.text() == text).then_some(parsed)
    }
}
