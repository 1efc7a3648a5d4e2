//! History in, Parquet out: the same core, driven from files.

pub mod batch;
pub mod dbt;
pub mod history;
pub mod import;
pub mod ingest;
pub mod labels;
mod notes;
mod polls;
pub mod store;

pub use crate::market::{Day, Selection};
pub use polls::preload_polls;
