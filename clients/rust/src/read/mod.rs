//! The strategy's side. Nothing here writes to the folder or takes a lock in it.

mod binding;
mod books;
mod cursor;
mod follower;
mod liveness;
mod log;
mod lookup;
mod reader;
mod safety;
mod table_file;
mod tables;
mod typed;
mod view;
mod wait;
mod watch;

pub use books::{Books, FullBook, Level, Side};
pub use follower::{Follower, Step};
pub use liveness::WriterState;
pub use log::{Poll, Restart, Start};
pub use reader::Reader;
pub use safety::Unsafe;
pub(crate) use table_file::TableFile;
pub use tables::Tables;
pub use typed::{TypedReader, TypedView};
pub use view::{Change, View};
pub use wait::{Wait, Waited};
