//! History in, Parquet out, through the binary.

mod files;
mod ingest;
mod labels;
mod modes;
mod splits;
mod stages;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod tapes;
