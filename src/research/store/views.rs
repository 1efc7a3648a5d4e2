//! `views.sql`, which gives DuckDB a view of each table.
//!
//! The views list their columns. Left to unite them itself, DuckDB would open every file of a table for each query.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::decode::Stored;
use super::{FORMAT_VERSION, MARKER, Store, layout};

const VIEWS: &str = "views.sql";

/// The [`Catalog`] of the last commit. It can be made again from the files.
const CATALOG: &str = ".columns.json";

const HEADING: &str =
    "-- Views of this store for DuckDB. tickwell writes the file anew when the tables or their columns change.\n";

const PREAMBLE: &str = "\
SET VARIABLE tickwell_check = (SELECT error('these views need DuckDB 2.0 or later: earlier ones cut nanoseconds off')
  WHERE NOT EXISTS (FROM duckdb_types() WHERE type_name = 'timestamptz_ns'));
CREATE SCHEMA IF NOT EXISTS cdm;
";

/// In a table that has `revision`, a row revises the one before it that has the same value in one of these.
const REVISION_KEYS: [&str; 2] = ["window_start", "open_time"];

/// Names, with their types in SQL.
type Columns = Vec<(String, String)>;

/// By table.
pub type Catalog = BTreeMap<String, Columns>;

/// The columns that a partition's path holds.
const PARTITION_COLUMNS: [(&str, &str); 3] = [("venue", "VARCHAR"), ("symbol", "VARCHAR"), ("date", "DATE")];

/// One view in the schema `cdm`.
pub struct View {
    pub name: String,
    pub table: String,
    pub rows: Rows,
    pub columns: Columns,
    /// False for the view that leaves out the fewest rows of its table.
    pub is_part_of_another: bool,
    query: String,
}

/// Which rows of its table a view has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    /// The table has no revisions.
    All,
    FirstPublished,
    Final,
    Revisions,
}

/// The columns of these files, each of which is given with its table.
pub fn catalog_of<'a>(files: impl Iterator<Item = (&'a str, &'a Path)>) -> anyhow::Result<Catalog> {
    let mut catalog = Catalog::new();
    for (table, path) in files {
        unite(catalog.entry(table.to_owned()).or_default(), Stored::open(path)?.columns());
    }
    Ok(catalog)
}

fn unite(known: &mut Columns, new: Columns) {
    if *known != new {
        for column in new {
            match known.iter_mut().find(|known| known.0 == column.0) {
                Some(known) => *known = column,
                None => known.push(column),
            }
        }
    }
}

impl Store {
    /// For reading only: it changes nothing, and needs no right to write.
    pub fn existing(dir: &Path) -> anyhow::Result<Self> {
        let version = match fs::read_to_string(dir.join(MARKER)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                bail!("there is no store in {}; `tickwell batch` makes one", dir.display())
            }
            read => read.with_context(|| format!("cannot open the store {}", dir.display()))?,
        };
        let version = version.trim();
        ensure!(version == FORMAT_VERSION, "the store {} has the unknown format `{version:.20}`", dir.display());
        Ok(Self { dir: dir.to_owned() })
    }

    /// Of the tables that have files now.
    pub fn views(&self) -> anyhow::Result<Vec<View>> {
        let _lock = self.lock_shared()?;
        Ok(views(&self.catalog(Catalog::new(), false)?))
    }

    /// Call it under the lock, when files with the `added` columns are in. If others may have gone, so may their columns.
    pub(super) fn write_views(&self, added: Catalog, has_deleted: bool, workshop: &Path) -> anyhow::Result<()> {
        let catalog = self.catalog(added, has_deleted)?;
        self.replace(CATALOG, &serde_json::to_string(&catalog)?, workshop)?;
        Ok(self.replace(VIEWS, &format!("{HEADING}{}", self.sql_of(&views(&catalog))?), workshop)?)
    }

    /// The statements that make these views.
    pub fn sql_of(&self, views: &[View]) -> io::Result<String> {
        let root = literal(&glob::Pattern::escape(&fs::canonicalize(&self.dir)?.to_string_lossy()));
        let create =
            |view: &View| format!("\nCREATE OR REPLACE VIEW cdm.{} AS\n{};\n", identifier(&view.name), view.query);
        let views: String = views.iter().map(create).collect();
        Ok(format!(
            "{PREAMBLE}\n-- Change this if you move the store.\nCREATE OR REPLACE MACRO cdm.store() AS {root};\n{views}"
        ))
    }

    fn catalog(&self, mut added: Catalog, has_deleted: bool) -> io::Result<Catalog> {
        let saved = fs::read(self.dir.join(CATALOG)).unwrap_or_default();
        let (mut saved, mut catalog) = (serde_json::from_slice::<Catalog>(&saved).unwrap_or_default(), Catalog::new());
        for table in self.tables()? {
            let (known, new) = (saved.remove(&table), added.remove(&table));
            let mut columns = known.clone().unwrap_or_default();
            let mut files = self.files(&table)?.peekable();
            if files.peek().is_none() {
                continue;
            }
            // A file that cannot be read has no columns to offer, and must not keep the others from being seen.
            let mut stored = files.filter_map(|path| Some(Stored::open(&path).ok()?.columns()));
            match &new {
                _ if known.is_none() => stored.for_each(|its| unite(&mut columns, its)),
                Some(new) if has_deleted => {
                    let mut unseen = columns.clone();
                    unseen.retain(|column| !new.contains(column));
                    while let Some(its) = (!unseen.is_empty()).then(|| stored.next()).flatten() {
                        unseen.retain(|column| !its.contains(column));
                    }
                    columns.retain(|column| !unseen.contains(column));
                }
                _ => {}
            }
            unite(&mut columns, new.unwrap_or_default());
            catalog.extend((!columns.is_empty()).then(|| (table.clone(), columns)));
        }
        Ok(catalog)
    }

    /// Each partition is listed only when its turn comes.
    pub fn files(&self, table: &str) -> io::Result<impl Iterator<Item = PathBuf>> {
        let partitions = self.instruments(table)?.into_iter().flat_map(move |name| {
            let days = self.days(table, &name).unwrap_or_default();
            days.into_iter().map(move |day| self.dir.join(layout::partition(table, &name, day)))
        });
        Ok(partitions.flat_map(|partition| layout::parts(&partition).unwrap_or_default()).map(|part| part.path))
    }

    fn replace(&self, name: &str, text: &str, workshop: &Path) -> io::Result<()> {
        let (path, draft) = (self.dir.join(name), workshop.join(name));
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(());
        }
        let mut file = File::create(&draft)?;
        file.write_all(text.as_bytes()).and_then(|()| file.sync_data()).and_then(|()| fs::rename(draft, path))
    }
}

fn views(catalog: &Catalog) -> Vec<View> {
    let (tables, mut views) = (tally(catalog.keys().map(String::as_str)), Vec::new());
    for (table, stored) in catalog.iter().filter(|(table, _)| tables[&table.to_lowercase()] == 1) {
        let has = |name: &str| stored.iter().any(|column| column.0 == name);
        let key = REVISION_KEYS.into_iter().find(|key| has(key) && has("revision"));
        let (columns, all) = rows_of(table, stored);
        let view = |suffix: &str, rows, is_part_of_another, filter: &str| View {
            name: format!("{table}{suffix}"),
            table: table.clone(),
            rows,
            columns: columns.clone(),
            is_part_of_another,
            query: format!("{all}{filter}"),
        };
        let Some(key) = key else {
            views.push(view("", Rows::All, false, ""));
            continue;
        };
        // Revision 0 begins anew, as bars that are not on the clock can share their key.
        let last = format!(
            "\nQUALIFY NOT retracted AND lead(revision, 1, 0) OVER (PARTITION BY venue, symbol, date, {key} \
             ORDER BY recv_time, event_id, revision) = 0"
        );
        // A table keeps its name from another's further views.
        let is_free = |view: &View| !tables.contains_key(&view.name.to_lowercase());
        let revisions = Some(view("_revisions", Rows::Revisions, false, "")).filter(is_free);
        views.push(view("", Rows::FirstPublished, revisions.is_some(), "\nWHERE revision = 0 AND NOT retracted"));
        views.extend(Some(view("_final", Rows::Final, true, &last)).filter(is_free));
        views.extend(revisions);
    }
    views
}

/// DuckDB ignores case. Names that differ in nothing else are left out, or one would stand for the other.
fn tally<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    names.for_each(|name| *counts.entry(name.to_lowercase()).or_default() += 1);
    counts
}

/// The columns of a table, and the query for all its rows.
fn rows_of(table: &str, columns: &Columns) -> (Columns, String) {
    let files = literal(&format!("/{}/venue=*/symbol=*/date=*/*.parquet", glob::Pattern::escape(table)));
    let entry = |(name, kind): &(String, String)| {
        format!("{0}: {{name: {0}, type: {1}, default_value: NULL}}", literal(name), literal(kind))
    };
    let counts = tally(columns.iter().map(|column| column.0.as_str()).chain(["venue", "symbol"]));
    let columns = columns.iter().filter(|column| counts[&column.0.to_lowercase()] == 1);
    let names: Vec<_> = columns.clone().map(|column| identifier(&column.0)).collect();
    let (names, schema) = (names.join(", "), columns.clone().map(entry).collect::<Vec<_>>().join(", "));
    let query = format!(
        "SELECT venue, symbol, date, {names}\nFROM read_parquet(cdm.store() || {files},\n  \
         hive_partitioning = true, hive_types = {{venue: 'VARCHAR', symbol: 'VARCHAR', date: 'DATE'}},\n  \
         schema = MAP {{{schema}}})"
    );
    let of_path = PARTITION_COLUMNS.into_iter().map(|(name, kind)| (name.to_owned(), kind.to_owned()));
    (of_path.chain(columns.cloned()).collect(), query)
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
