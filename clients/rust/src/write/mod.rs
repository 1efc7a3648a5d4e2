//! The server's side: it claims a [`Folder`], and creates its shards and tables there.

mod files;
mod folder;
mod shard;
mod table;
mod waker;

pub use crate::sys::{monotonic_ns, prefetch, prefetch_line, prefetch_to_write};
pub use folder::Folder;
pub use shard::ShardWriter;
pub use table::{Prepared, TableWriter};
