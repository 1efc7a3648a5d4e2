//! The strategy's side. Nothing here writes to the folder or takes a lock in it.

mod binding;
mod liveness;
mod log;
mod lookup;
mod reader;
mod safety;
mod table_file;
mod tables;
mod typed;
mod watch;

pub use liveness::WriterState;
pub use log::{Poll, Start};
pub use reader::Reader;
pub use safety::Unsafe;
pub(crate) use table_file::TableFile;
pub use tables::Tables;
pub use typed::TypedReader;
