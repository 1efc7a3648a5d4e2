//! What a producer sends.

use super::Flight;

pub struct Outgoing<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub shard: u8,
    /// It counts the messages of its shard.
    pub number: u64,
    /// The first and the last receive time in it.
    pub times: [i64; 2],
}

/// Each method tells `flight` of what has been lost before it could be sent.
pub trait Outflow {
    /// How many milliseconds a message may wait for others to go with it.
    const LINGER_MS: u64;

    /// `None` if there is nothing now.
    fn next(&mut self, flight: &Flight) -> Option<Outgoing<'_>>;

    /// Gives up on all that has yet to be sent.
    fn abandon(&mut self, flight: &Flight, why: &str);
}
