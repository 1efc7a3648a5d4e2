//! The core's side of a poll: the input that carries its rows, and its table. `crate::poll` does the polling.

mod decode;
mod layout;

pub(super) use decode::decode;
pub use layout::{Layout, TEXT_BYTES, Type, text_words};
