//! What a feed thread keeps track of when it takes inputs from Kafka.

use std::collections::VecDeque;

use crate::capture::{Kind, Line};
use crate::kafka::Receipt;
use crate::market::POLL_VENUE;
use crate::venue;

/// The receipts of batches whose rows may still be on their way through the stages.
#[derive(Default)]
pub struct Receipts(VecDeque<(u64, Receipt)>);

impl Receipts {
    /// `event_id` is that of the batch's last input.
    pub fn push(&mut self, event_id: u64, receipt: Receipt) {
        self.0.push_back((event_id, receipt));
    }

    pub fn sign_up_to(&mut self, event_id: u64) {
        while let Some((_, receipt)) = self.0.pop_front_if(|entry| entry.0 <= event_id) {
            receipt.sign();
        }
    }
}

/// A shard that follows another has that one's clock, so its rows would seem fresh however old they are. This tells
/// the core when they are not.
pub struct Delay {
    max_lag: i64,
    is_delayed: bool,
    /// Those that have had an input, each with what it was last told.
    venues: Vec<(&'static str, bool)>,
}

impl Delay {
    pub fn new(max_lag: i64) -> Self {
        Self { max_lag, is_delayed: false, venues: Vec::new() }
    }

    pub fn see(&mut self, venue: &str) {
        if self.venues.iter().all(|known| known.0 != venue) {
            let known = venue::names().chain([POLL_VENUE]).find(|name| *name == venue);
            self.venues.extend(known.map(|name| (name, false)));
        }
    }

    /// The next input to give, when the followed clock reads `recv_time` and the local one `now`.
    pub fn news(&mut self, recv_time: i64, now: i64) -> Option<Line<'static>> {
        // Or it would flicker while catching up.
        self.is_delayed = now - recv_time > if self.is_delayed { self.max_lag / 2 } else { self.max_lag };
        let (venue, told) = self.venues.iter_mut().find(|venue| venue.1 != self.is_delayed)?;
        *told = self.is_delayed;
        Some(Line { recv_time, venue, connection: 0, kind: Kind::Delayed, payload: if *told { "1" } else { "0" } })
    }
}
