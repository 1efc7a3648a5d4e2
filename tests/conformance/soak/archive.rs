//! The soak's archive, against a digest of the rows that were published.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use parquet::record::Field;

use crate::parquet_rows;
use crate::support::rows::Published;

/// Books would take gigabytes.
const TABLES: [&str; 7] =
    ["cdm_trade_enriched", "cdm_quotes", "cdm_time_bars", "feed_events", "buys", "seconds", "polled"];

const COLUMNS: [&str; 3] = ["event_id", "recv_time", "event_time"];

/// By table: how many rows, and the sum of their hashes, which no order changes.
#[derive(Debug, Default, PartialEq)]
pub struct Archive(BTreeMap<&'static str, (usize, u64)>);

impl Archive {
    pub fn config() -> String {
        format!("[store]\narchive = true\ninterval = '7s'\nkeep_free = '1MiB'\ntables = {TABLES:?}\n")
    }

    fn add(&mut self, table: &'static str, cells: [i64; 3]) {
        let ((rows, sum), mut hasher) = (self.0.entry(table).or_default(), DefaultHasher::new());
        cells.hash(&mut hasher);
        (*rows, *sum) = (*rows + 1, sum.wrapping_add(hasher.finish()));
    }

    pub fn take(&mut self, rows: &Published) {
        for table in TABLES {
            rows[table].iter().for_each(|row| self.add(table, COLUMNS.map(|name| row.int(name))));
        }
    }

    /// For after the stop.
    pub fn assert_whole(&self, store: &Path) {
        let gaps = std::fs::read_to_string(store.join("archive-gaps.txt")).unwrap_or_default();
        assert!(gaps.is_empty(), "{gaps}");
        let mut stored = Self::default();
        for table in TABLES {
            let files = glob::glob(&format!("{}/{table}/*/*/*/*.parquet", store.display())).unwrap().flatten();
            for row in files.flat_map(|file| parquet_rows::rows(&file)) {
                let cell =
                    |name| if let Field::ULong(id) = row[name] { id as i64 } else { parquet_rows::time(&row, name) };
                stored.add(table, COLUMNS.map(cell));
            }
        }
        println!("{} rows archived", stored.0.values().map(|table| table.0).sum::<usize>());
        assert_eq!(&stored, self);
    }
}
