//! A dbt-duckdb project whose sources are the store's views. `docs/dbt.md` describes it.

mod checks;
mod descriptions;
mod folder;
mod freshness;
mod origin;
mod text;

use std::fmt::{self, Write};
use std::time::Duration;

use anyhow::{Context, ensure};

use super::notes::warn;
use super::store::{Store, View};
use crate::config::Config;
use checks::Check;
pub use folder::Folder;
use origin::Origin;
use text::{jinja, yaml};

const SOURCES_HEAD: &str = "\
sources:
  - name: cdm
    description: The tables of a tickwell store. Times are nanoseconds in UTC, and sizes are in the base asset.
    loader: tickwell
    quoting: {identifier: true}
    tables:
";

/// The parts that follow the store.
pub struct Project {
    sources: Vec<Source>,
    views_sql: String,
}

struct Source {
    name: String,
    description: String,
    columns: Vec<Column>,
    checks: Vec<Check>,
    max_age: Option<Duration>,
}

struct Column {
    name: String,
    sql_type: String,
    description: String,
}

impl Project {
    /// The store says which tables and columns there are, and `config` what the user's own mean.
    pub fn new(store: &Store, config: &Config, max_age: Option<Duration>) -> anyhow::Result<Self> {
        let dir = store.dir().display();
        let cannot_read = || format!("cannot read the store {dir}");
        let path = store.dir().canonicalize().with_context(cannot_read)?;
        ensure!(path.to_str().is_some(), "DuckDB cannot read {}, as that path is not UTF-8", path.display());
        // dbt does not escape the names of relations, and tickwell gives no table such a name.
        let (views, strays): (Vec<_>, Vec<_>) = (store.views().with_context(cannot_read)?.into_iter())
            .partition(|view| view.table.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
        for view in strays.iter().filter(|view| view.name == view.table) {
            warn(format!("the folder {:?} is left out: a table's name is letters, digits and underscores", view.table));
        }
        ensure!(!views.is_empty(), "the store {dir} has no rows yet; `tickwell batch` or an archiving `run` adds them");

        let source = |view: &View| {
            let origin = Origin::of(view, &config.plan);
            let column = |(name, sql_type): &(String, String)| Column {
                name: name.clone(),
                sql_type: sql_type.clone(),
                description: descriptions::of_column(name, &origin, config),
            };
            Ok(Source {
                name: view.name.clone(),
                description: descriptions::of_view(view, &origin, config),
                columns: view.columns.iter().map(column).collect(),
                checks: checks::of(view, &origin),
                max_age: freshness::limit(view, store, config, max_age)?,
            })
        };
        let sources = views.iter().map(source).collect::<anyhow::Result<_>>().with_context(cannot_read)?;
        Ok(Self { sources, views_sql: store.sql_of(&views)? })
    }

    fn sources_yaml(&self) -> String {
        self.sources.iter().fold(SOURCES_HEAD.to_owned(), |text, source| text + &source.to_string())
    }

    /// It runs the statements itself, as `dbt docs generate` compiles a hook and does not run the result.
    fn views_macro(&self) -> String {
        format!(
            "{{% macro tickwell_views() %}}\n{{% set statements %}}\n{}{{% endset %}}\n\
             {{% if execute %}}{{% do run_query(statements) %}}{{% endif %}}\n{{% endmacro %}}\n",
            jinja(&self.views_sql)
        )
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tests: usize = self.sources.iter().map(|source| source.checks.len()).sum();
        let limits = self.sources.iter().filter(|source| source.max_age.is_some()).count();
        write!(f, "{} sources, {tests} data tests and {limits} freshness limits", self.sources.len())
    }
}

/// As an entry of `sources.yml`.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = format!("description: {}\n", yaml(&self.description));
        if let Some(age) = self.max_age {
            let minutes = age.as_secs().div_ceil(60).max(1);
            writeln!(lines, "config:\n  loaded_at_field: CAST(recv_time AS TIMESTAMPTZ)")?;
            writeln!(lines, "  freshness:\n    error_after: {{count: {minutes}, period: minute}}")?;
        }
        if !self.checks.is_empty() {
            writeln!(lines, "data_tests:")?;
        }
        for Check { name, test, argument: (key, value), rows } in &self.checks {
            writeln!(lines, "  - {test}:\n      name: {}", yaml(&format!("{}__{name}", self.name)))?;
            writeln!(lines, "      arguments: {{{key}: {}}}", yaml(value))?;
            rows.iter().try_for_each(|rows| writeln!(lines, "      config: {{where: {}}}", yaml(rows)))?;
        }
        writeln!(lines, "columns:")?;
        for Column { name, sql_type, description } in &self.columns {
            writeln!(lines, "  - name: {}\n    data_type: {}", yaml(name), yaml(sql_type))?;
            writeln!(lines, "    description: {}", yaml(description))?;
        }
        writeln!(f, "      - name: {}", yaml(&self.name))?;
        lines.lines().try_for_each(|line| writeln!(f, "        {line}"))
    }
}
