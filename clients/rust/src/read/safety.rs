//! Whether an instrument is safe to act on.

use crate::Error;
use crate::rows::{InstrumentStatus, flags};

/// Why an instrument is not safe to act on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsafe {
    #[error("the writer is dead")]
    WriterDead,
    #[error("the writer is hung")]
    WriterHung,
    #[error("the instrument has no status")]
    NoStatus,
    #[error("the book is not valid")]
    BookInvalid,
    #[error("the instrument is not trading")]
    NotTrading,
    #[error("the feed is lagging")]
    Lagging,
    /// The status could not be read, for this reason.
    #[error("{0}")]
    Unreadable(String),
}

/// Judges the outcome of looking up an instrument's current status.
pub fn judge(status: Result<Option<InstrumentStatus>, Error>) -> Result<(), Unsafe> {
    Err(match status {
        Ok(Some(status)) if status.header.valid != 1 => Unsafe::BookInvalid,
        Ok(Some(status)) if status.trading != 1 => Unsafe::NotTrading,
        Ok(Some(status)) if status.header.has(flags::LAGGING) => Unsafe::Lagging,
        Ok(Some(_)) => return Ok(()),
        Ok(None) | Err(Error::NoSuchTable { .. } | Error::Replaced { .. }) => Unsafe::NoStatus,
        Err(Error::WriterDead { .. }) => Unsafe::WriterDead,
        Err(Error::WriterHung { .. }) => Unsafe::WriterHung,
        Err(error) => Unsafe::Unreadable(error.to_string()),
    })
}
