//! The formula engine, through its public interface.

mod columns;
mod errors;
mod row;
mod series;
mod state;
mod support;
mod windows;
