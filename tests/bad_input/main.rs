//! Input that is too large, damaged or awkward.

#[path = "../support/mod.rs"]
mod support;

mod fuzzed;
mod history;
mod limits;
mod targets;
mod text;
mod venue;
