//! How old a table's newest row may be. History is old by nature, so by default only archived tables have a limit.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use tickwell_tables::rows;

use crate::config::Config;
use crate::research::store::{Store, View};
use crate::state::bars::BarRule;

/// An archived table may be silent for this long, besides the wait for a commit.
const SILENCE: Duration = Duration::from_secs(3600);

/// With time bars, the tables that get rows whenever a market is open. The others can rightly be silent for days.
const STEADY: [&str; 6] =
    [rows::QUOTES, rows::BOOKS, rows::BOOK_CHANGES, rows::TRADES, rows::CONSOLIDATED_QUOTES, rows::FUNDING];

pub fn limit(view: &View, store: &Store, config: &Config, asked: Option<Duration>) -> anyhow::Result<Option<Duration>> {
    let Some(between_rows) = time_between_rows(&view.table, config).filter(|_| view.name == view.table) else {
        return Ok(None);
    };
    let age = match (asked, config.archive.filter(|_| config.store.keeps(&view.table))) {
        (Some(age), _) => Some(age),
        // `init` turns archiving on, also for those who only ever run `batch`.
        (None, Some(archive)) => {
            store.files(&view.table)?.any(|it| is_archived(&it)).then(|| SILENCE + archive.interval)
        }
        (None, None) => None,
    };
    Ok(age.map(|age| age + between_rows))
}

fn time_between_rows(table: &str, config: &Config) -> Option<Duration> {
    if STEADY.contains(&table) {
        return Some(Duration::ZERO);
    }
    let bars = config.plan.bar_table(config.plan.table_id(table)?)?;
    let interval = |rule| if let BarRule::Time(rule) = rule { Some(rule.interval as u64) } else { None };
    bars.per_instrument.iter().map(|own| own.1).chain([bars.rule]).filter_map(interval).max().map(Duration::from_nanos)
}

/// Only archived rows have a `publish_time`. A file that cannot be read is for the data tests to report.
fn is_archived(path: &Path) -> bool {
    let has_times = |column: &ColumnChunkMetaData| {
        column.column_descr().name() == "publish_time"
            && column.statistics().is_some_and(|it| it.max_bytes_opt().is_some())
    };
    let footer = File::open(path).ok().and_then(|file| ParquetMetaDataReader::new().parse_and_finish(&file).ok());
    footer.is_some_and(|footer| footer.row_groups().iter().flat_map(|group| group.columns()).any(has_times))
}
