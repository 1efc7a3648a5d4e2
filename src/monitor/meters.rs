//! What a shard's hot threads count for the cold thread. Each number has one writer, so a plain load and store do.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::streams::StreamStats;
use crate::capture::{Kind, Line};
use crate::market::Envelope;
use crate::report::latency::Arrival;
use crate::stream::Report;
use crate::venue;

#[derive(Default)]
pub struct Meters {
    /// By the venue's place in the registry.
    pub(super) venues: [VenueMeters; venue::POLLED as usize + 1],
    /// Before the state stage, and before the features.
    pub rings: [Arc<RingMeter>; 2],
    /// Latency samples that their ring had no room for.
    pub unsampled: Counter,
    /// As of the last tick or beat: the event id up to which readers can see every row.
    pub published: Counter,
    /// Nobody waits for it: whoever finds it locked comes back a few milliseconds later.
    pub(super) streams: Mutex<Vec<StreamStats>>,
}

#[derive(Default)]
pub(super) struct VenueMeters {
    pub messages: Counter,
    pub bytes: Counter,
    pub connects: Counter,
    pub disconnects: Counter,
}

/// A ring between two stages, as its sender last saw it. There is no such ring while `capacity` is 0.
#[derive(Default)]
pub struct RingMeter {
    used: AtomicU64,
    capacity: AtomicU64,
}

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Meters {
    pub fn report_streams<'a>(&self, reports: impl Iterator<Item = Report<'a>>) {
        if let Ok(mut streams) = self.streams.try_lock() {
            streams.clear();
            streams.extend(reports.map(StreamStats::from));
        }
    }

    /// Counts a decoded input. `kernel_wait` is for how many nanoseconds its bytes waited to be read.
    #[inline]
    pub fn count(&self, line: &Line, envelope: &Envelope, kernel_wait: Option<u32>) -> Arrival {
        let venue = &self.venues[usize::from(envelope.venue)];
        match line.kind {
            Kind::Recv | Kind::Http => {
                venue.messages.add(1);
                venue.bytes.add(line.payload.len() as u64);
                return Arrival::new(envelope, kernel_wait);
            }
            Kind::Open => venue.connects.add(1),
            Kind::Close => venue.disconnects.add(1),
            _ => {}
        }
        Arrival::NONE
    }
}

impl RingMeter {
    /// It reads the receiver's cache line, so it is not for every message.
    pub fn measure<T>(&self, ring: &rtrb::Producer<T>) {
        let capacity = ring.buffer().capacity();
        self.used.store(((capacity - ring.slots()) * size_of::<T>()) as u64, Relaxed);
        self.capacity.store((capacity * size_of::<T>()) as u64, Relaxed);
    }

    /// The bytes in use, and those of the whole ring.
    pub(super) fn read(&self) -> (u64, u64) {
        (self.used.load(Relaxed), self.capacity.load(Relaxed))
    }
}

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get() + amount);
    }

    #[inline]
    pub fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_ring_is_measured_in_bytes() {
        let ((mut sender, mut receiver), meter) = (rtrb::RingBuffer::new(10), super::RingMeter::default());
        (0..4_u64).for_each(|word| sender.push(word).unwrap());
        receiver.pop().unwrap();
        meter.measure(&sender);
        assert_eq!(meter.read(), (24, 80));
    }
}
