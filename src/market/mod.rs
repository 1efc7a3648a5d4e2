//! The vocabulary that every stage shares: exact numbers, instruments and decoded messages.

mod amount;
mod decimal;
mod listing;
mod message;
mod notice;
mod polled;
mod recent;
mod redact;
mod request;
mod selection;
mod sequence;
mod sizing;
mod time;

pub use amount::Amount;
pub use decimal::{Decimal, POWERS_OF_TEN, nearest_f64};
pub use listing::{GROUP_VENUE, InstrumentName, Listing, MAX_INSTRUMENTS, MAX_SYMBOL_BYTES, Mix};
pub use message::{
    BookUpdate, Channel, Depth, Envelope, Event, Funding, Level, Message, MessageKind, Slot, Span, Top, Trade,
};
pub use notice::{EventKind, Notice};
pub use polled::{Mark, POLL_VENUE, Polled, Watermark};
pub use recent::Recent;
pub use redact::{is_secret_name, redact};
pub use request::{MissingTrades, Request};
pub use selection::{Day, Selection};
pub use sequence::{Continuity, Sequence};
pub use sizing::Sizing;
pub use time::{DAY, HOUR, MAX_TIME, MAX_TIME_LEAD, MILLISECOND, MINUTE, SECOND, parse_duration, timestamp};
