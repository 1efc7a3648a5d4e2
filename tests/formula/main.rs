//! The formula engine, through its public interface.

mod arrays;
mod columns;
mod durations;
mod errors;
mod fresh;
mod properties;
mod row;
mod series;
mod state;
mod support;
mod windows;
