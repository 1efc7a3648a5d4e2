//! A running appliance: its recording, reloads and restarts, and the faults of its host.

#[path = "../support/mod.rs"]
mod support;

mod archive;
mod bad_edits;
mod dbt;
mod hosts;
#[allow(dead_code)]
#[path = "../research/stored.rs"]
mod parquet_rows;
mod recording;
mod reload;
mod restart;
mod site;
mod stored;
