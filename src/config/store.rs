//! `[store]`

use std::path::PathBuf;
use std::time::Duration;

use toml::de::DeValue;

use super::Surroundings;
use super::record::size;
use super::section::{Section, unknown};
use super::value::{boolean, duration, expected, string};
use crate::market::{MILLISECOND, MINUTE};
use crate::pipeline::Plan;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub dir: PathBuf,
    /// Those that are kept, unless all are.
    pub tables: Option<Vec<String>>,
}

impl Settings {
    pub fn keeps(&self, table: &str) -> bool {
        self.tables.as_ref().is_none_or(|kept| kept.iter().any(|name| name == table))
    }
}

/// How the running appliance writes to the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Archive {
    /// Between commits.
    pub interval: Duration,
    /// It stops short of filling the disk, which the recording may share.
    pub keep_free_bytes: u64,
}

pub fn read(root: &Section, plan: &Plan, around: &Surroundings) -> (Settings, Option<Archive>) {
    let (mut settings, mut archive) = (Settings { dir: around.path("store"), tables: None }, None);
    if let Some(section) = root.section("store") {
        settings.dir = section.get("dir", string).map_or(settings.dir, |dir| around.path(dir));
        settings.tables = section.get("tables", |value| tables(value, plan));
        let interval = section.get("interval", duration(100 * MILLISECOND)).unwrap_or(5 * MINUTE);
        let keep_free_bytes = section.get("keep_free", size(0, 1 << 60)).unwrap_or(1 << 30);
        archive = (section.get("archive", boolean) == Some(true))
            .then_some(Archive { interval: Duration::from_nanos(interval as u64), keep_free_bytes });
        section.finish();
    }
    (settings, archive)
}

fn tables(value: &DeValue, plan: &Plan) -> Result<Vec<String>, String> {
    let known: Vec<_> = plan.tables.iter().map(|table| table.name.as_str()).collect();
    let table =
        |name: &str| if known.contains(&name) { Ok(name.to_owned()) } else { Err(unknown("table", name, &known)) };
    let items = value.as_array().ok_or_else(|| expected("a list of tables", value))?;
    items.iter().map(|item| table(string(item.get_ref())?)).collect()
}
