//! The project's files. Two are written anew each time, the others are the user's, and none is ever deleted.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, bail};

use super::Project;
use crate::research::store::entries;

const SOURCES: &str = "models/tickwell_sources.yml";
const MACROS: &str = "macros/tickwell.sql";

/// On the first line of those two. It is how the folder is known again.
const NOTICE: &str = "Written by `tickwell build`, which replaces this file.";

const STARTERS: [(&str, &str); 3] = [
    ("dbt_project.yml", include_str!("templates/dbt_project.yml")),
    ("profiles.yml", include_str!("templates/profiles.yml")),
    (".gitignore", include_str!("templates/gitignore")),
];

/// One that can be written to without loss.
pub struct Folder<'a>(&'a Path);

impl<'a> Folder<'a> {
    pub fn claim(dir: &'a Path) -> anyhow::Result<Self> {
        let cannot_read = |path: &Path, cause| anyhow::anyhow!("cannot read {}: {cause}", path.display());
        let mut is_free = entries(dir).map_err(|cause| cannot_read(dir, cause))?.is_empty();
        for path in [SOURCES, MACROS].map(|name| dir.join(name)) {
            match fs::read(&path) {
                Ok(bytes) if String::from_utf8_lossy(&bytes).lines().take(1).any(|it| it.contains(NOTICE)) => {
                    is_free = true;
                }
                Ok(_) => bail!("`tickwell build` did not write {}; rename it, or give another --out", path.display()),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(cannot_read(&path, cause)),
            }
        }
        if !is_free {
            bail!("{} is not empty, and `tickwell build` did not write it; give another --out", dir.display());
        }
        Ok(Self(dir))
    }

    pub fn write(&self, project: &Project) -> anyhow::Result<()> {
        let tests = include_str!("templates/tests.sql");
        self.put(SOURCES, &format!("# {NOTICE}\n{}", project.sources_yaml()))?;
        self.put(MACROS, &format!("{{# {NOTICE} #}}\n\n{tests}\n{}", project.views_macro()))?;
        let mut missing = STARTERS.iter().filter(|(name, _)| self.0.join(name).symlink_metadata().is_err());
        missing.try_for_each(|(name, text)| self.put(name, text))
    }

    /// By a rename, so that a full disk leaves the old file, and its notice, whole.
    fn put(&self, name: &str, text: &str) -> anyhow::Result<()> {
        let path = self.0.join(name);
        let (dir, cannot_write) = (path.parent().unwrap_or(self.0), || format!("cannot write {}", path.display()));
        let write = || {
            fs::create_dir_all(dir)?;
            let mut draft = tempfile::Builder::new().make_in(dir, |path| File::create_new(path))?;
            draft.write_all(text.as_bytes())?;
            draft.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        write().with_context(cannot_write)
    }
}
