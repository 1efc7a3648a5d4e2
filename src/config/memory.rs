//! `[memory]`

use tickwell_tables::write::TableWriter;

use super::Config;
use super::section::Section;
use super::value::choice;

/// Which pages are kept from being paged out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryLock {
    Off,
    /// Each from its first use.
    OnFault,
    /// Each from when it is mapped.
    All,
}

pub fn read(root: &Section) -> MemoryLock {
    let locks = [("off", MemoryLock::Off), ("on-fault", MemoryLock::OnFault), ("all", MemoryLock::All)];
    let Some(section) = root.section("memory") else { return MemoryLock::Off };
    let lock = section.get("lock", choice(&locks));
    section.finish();
    lock.unwrap_or(MemoryLock::Off)
}

impl Config {
    /// The shared memory that the tables of all shards take.
    pub fn table_bytes(&self) -> u64 {
        let of_shard = |shard| {
            let instruments = self.slots(shard);
            self.plan.tables.iter().map(move |it| TableWriter::bytes_needed(&it.schema, it.log_rows, instruments))
        };
        (0..self.shards.len()).flat_map(of_shard).fold(crate::monitor::rows::table_bytes(), u64::saturating_add)
    }
}
