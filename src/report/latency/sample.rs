use bytemuck::{Pod, Zeroable};

use crate::market::Envelope;

/// One input's latency, as a hot thread hands it over.
#[derive(Clone, Copy)]
pub struct Sample {
    pub event_id: u64,
    pub recv_time: i64,
    pub arrival: Arrival,
    /// Nanoseconds from the socket read to the end of each stage.
    pub after: [u32; 3],
}

/// Where a message came from, and how long that took.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Arrival {
    /// Each is its type's largest value if it is unknown.
    lag: i64,
    kernel_wait: u32,
    venue: u16,
    kind: u16,
}

impl Arrival {
    /// Of an input that no venue has sent, such as a connection closing.
    pub const NONE: Self = Self { lag: i64::MAX, kernel_wait: u32::MAX, venue: u16::MAX, kind: 0 };

    #[inline]
    pub fn new(envelope: &Envelope, kernel_wait: Option<u32>) -> Self {
        Self {
            lag: envelope.send_time.map_or(i64::MAX, |sent| envelope.recv_time.saturating_sub(sent)),
            kernel_wait: kernel_wait.map_or(u32::MAX, |wait| wait.min(u32::MAX - 1)),
            venue: envelope.venue.into(),
            kind: envelope.kind as u16,
        }
    }

    /// The venue's place in the registry.
    pub fn venue(&self) -> Option<usize> {
        (self.venue != u16::MAX).then_some(self.venue.into())
    }

    /// A place in [`MessageKind::ALL`](crate::market::MessageKind::ALL).
    pub fn kind(&self) -> usize {
        self.kind.into()
    }

    /// Receive time − the venue's send time. It includes the difference of the two clocks, so it can be negative.
    pub fn lag(&self) -> Option<i64> {
        (self.lag != i64::MAX).then_some(self.lag)
    }

    pub fn kernel_wait(&self) -> Option<u32> {
        (self.kernel_wait != u32::MAX).then_some(self.kernel_wait)
    }
}
