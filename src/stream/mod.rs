//! Streams: continuous SQL over the tables. `docs/streams.md` describes them.
//!
//! ```text
//! row ─► projection ─► window ─► summary ─► projection ─► row
//!        WHERE, and the          aggregates  HAVING, and what
//!        aggregates' arguments               is selected
//! ```
//!
//! `sql` turns a statement into those parts, `window` cuts one instrument's rows, and `stage` runs all the streams of a
//! shard after its features.

mod direct;
mod note;
mod projection;
mod query;
pub mod sql;
mod stage;
mod summary;
mod window;

pub use query::{Grouping, NameTest, Queries, Query, Select, Settings, Sliding, Window};
pub use stage::{Condition, Order, Report, Streams, mark_gap_before};

pub const MAX_STREAMS: usize = 64;

/// Of streams that each read the one before.
pub const MAX_CHAIN: usize = 8;
