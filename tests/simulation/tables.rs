//! One run's shared tables, which the archiver reads, as does the next run.

use std::collections::BTreeMap;
use std::path::Path;

use tickwell::pipeline::{Output, Plan};
use tickwell_tables::Schema;
use tickwell_tables::rows::{BOOK_CHANGES, BOOKS, FEED_RACES, FUNDING, INSTRUMENT_STATUS, INSTRUMENTS};
use tickwell_tables::write::{Folder, ShardWriter, TableWriter};

/// Only the archiver reads these, and making a table costs more than a second of a run.
const ONLY_ARCHIVED: [&str; 6] = [BOOKS, BOOK_CHANGES, INSTRUMENTS, INSTRUMENT_STATUS, FUNDING, FEED_RACES];

/// More than any run has instruments.
const SLOTS: usize = 16;

pub struct SharedTables {
    /// By table id.
    writers: Vec<Option<Writer>>,
    is_archived: bool,
    _shard: ShardWriter,
    folder: Folder,
}

struct Writer {
    name: String,
    schema: Schema,
    table: TableWriter,
}

impl SharedTables {
    pub fn start(dir: &Path, plan: &Plan, is_archived: bool) -> Self {
        let folder = Folder::claim(dir).unwrap();
        let mut tables = Self { writers: Vec::new(), is_archived, _shard: folder.shard(0).unwrap(), folder };
        tables.follow(plan);
        tables.folder.remove_stale().unwrap();
        tables
    }

    /// The rows from now on are of this plan.
    pub fn follow(&mut self, plan: &Plan) {
        let mut old: BTreeMap<_, _> = self.writers.drain(..).flatten().map(|it| (it.name.clone(), it)).collect();
        for table in &plan.tables {
            let (name, schema, before) = (table.name.clone(), table.schema.clone(), old.remove(&table.name));
            self.writers.push(match before {
                _ if !self.is_archived && ONLY_ARCHIVED.contains(&&*name) => None,
                Some(same) if same.schema == schema => Some(same),
                before => {
                    let (next, file) = self.folder.prepare(&name, 0, &schema, table.log_rows, SLOTS).unwrap();
                    let table = match before {
                        Some(Writer { mut table, .. }) => {
                            drop(table.switch_to(next));
                            table
                        }
                        None => next,
                    };
                    self.folder.publish([file]).unwrap();
                    Some(Writer { name, schema, table })
                }
            });
        }
        old.into_keys().collect::<Vec<_>>().iter().for_each(|name| self.folder.remove_table(name).unwrap());
    }

    pub fn publish(&mut self, output: &mut Output) {
        for (place, row) in output.rows.iter_mut().flat_map(|rows| rows.iter_mut()) {
            if let Some(Writer { table, .. }) = &mut self.writers[usize::from(place.table)] {
                table.publish(row, place.slot.filter(|_| place.is_latest));
            }
        }
    }
}
