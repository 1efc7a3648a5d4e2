//! What a configuration is read from: files on disk, or the copy of them in a recording.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::market::InstrumentName;
use crate::os::read_text;

/// All the text that a plan depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub text: String,
    /// By the names that `text` has for them.
    pub libraries: BTreeMap<String, String>,
}

pub struct Surroundings {
    /// What paths are relative to. A recording has none.
    folder: Option<PathBuf>,
    libraries: BTreeMap<String, String>,
    /// The shards of the instruments that are running.
    pub running: HashMap<InstrumentName, usize>,
}

impl Surroundings {
    pub fn on_disk(path: &Path, running: HashMap<InstrumentName, usize>) -> Self {
        let folder = Some(path.parent().unwrap_or(Path::new("")).to_owned());
        Self { folder, libraries: BTreeMap::new(), running }
    }

    pub fn recorded(source: &Source) -> Self {
        Self { folder: None, libraries: source.libraries.clone(), running: HashMap::new() }
    }

    pub fn is_recorded(&self) -> bool {
        self.folder.is_none()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.clone().unwrap_or_default().join(name)
    }

    pub fn library(&mut self, name: &str) -> io::Result<&str> {
        if !self.is_recorded() {
            self.libraries.insert(name.to_owned(), read_text(&self.path(name))?);
        }
        Ok(self.libraries.get(name).ok_or(io::ErrorKind::NotFound)?)
    }

    pub fn into_source(self, text: &str) -> Source {
        Source { text: text.to_owned(), libraries: self.libraries }
    }
}
