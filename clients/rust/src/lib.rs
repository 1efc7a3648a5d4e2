//! The format of tickwell's shared-memory tables, and their reader.
//!
//! ```no_run
//! use std::time::Duration;
//! use tickwell_tables::{DEFAULT_DIR, Poll, Start, Tables, Wait, Waited, rows};
//!
//! let tables = Tables::open(DEFAULT_DIR)?;
//! let mut quotes = tables.typed::<rows::Quote>(rows::QUOTES, Start::Newest)?;
//! while quotes.wait(Wait::Block, Duration::MAX)? == Waited::Ready {
//!     match quotes.poll()? {
//!         Poll::Row(quote) if tables.safe_to_act(quote.header.instrument).is_ok() => println!("{}", quote.mid_price),
//!         Poll::Row(_) | Poll::Empty => {}
//!         Poll::Missed(count) => eprintln!("missed {count} quotes"),
//!         Poll::Restarted => eprintln!("the writer restarted"),
//!     }
//! }
//! # Ok::<(), tickwell_tables::Error>(())
//! ```

mod error;
mod exact;
mod format;
mod read;
mod ring;
pub mod rows;
mod schema;
#[allow(unsafe_code)]
mod sys;
mod text;
pub mod write;

pub use error::{Error, Result};
pub use exact::units;
pub use read::{
    Books, Change, Follower, FullBook, Level, Poll, Reader, Restart, Side, Start, Step, Tables, TypedReader, TypedView,
    Unsafe, View, Wait, Waited, WriterState,
};
pub use schema::{Column, Kind, Row, Schema, Value};
pub use text::Text;

/// Where the tables are unless the configuration says otherwise.
pub const DEFAULT_DIR: &str = "/dev/shm/tickwell";
