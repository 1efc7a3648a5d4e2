//! Rows and histograms as text, for people and for other programs.

pub mod latency;
mod names;
mod rows;
pub mod text;

pub use names::Names;
pub use rows::{Format, RowWriter};
