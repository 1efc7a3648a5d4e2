use serde::{Deserialize, Serialize};

use super::Channel;

/// What the core asks of the world. The answer comes back as an input, or not at all. Instruments are named by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Snapshot(u64),
    /// The channel has been silent for too long.
    Resubscribe(u64, Channel),
    Trades(u64, MissingTrades),
    /// The venue is about to close this connection.
    Replace(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingTrades {
    pub first_id: u64,
    pub last_id: u64,
    /// They happened within these times.
    pub from: i64,
    pub to: i64,
}
