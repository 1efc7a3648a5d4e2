//! The format of tickwell's shared-memory tables, and their reader.

pub mod rows;
mod schema;
mod text;

pub use schema::{Column, Kind, Row, Schema, Value};
pub use text::Text;
