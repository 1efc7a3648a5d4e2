//! The ring between the feed thread and the shadow. When it is full, inputs are counted and left out.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use bytemuck::{Pod, Zeroable};
use rtrb::{Consumer, Producer, RingBuffer};
use tickwell_tables::write::prefetch_to_write;

use super::{Gauges, Planned};
use crate::capture::{Kind, Line};
use crate::market::POLL_VENUE;
use crate::venue::VENUES;

/// What comes before each payload.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub recv_time: i64,
    connection: u32,
    bytes: u32,
    /// Of a gap: the inputs that are missing, and how many of them were reloads.
    pub missing: u32,
    pub missing_reloads: u16,
    venue: u8,
    kind: u8,
}

const HEAD_BYTES: usize = size_of::<Head>();

/// In bytes: a few usual inputs.
const PREFETCH_AHEAD: usize = 1024;

/// The feed thread's end.
pub struct Tap {
    ring: Producer<u8>,
    /// The gap under way, if its count is above 0.
    gap: Head,
    setups: mpsc::Sender<Planned>,
    gauges: Arc<Gauges>,
}

/// The shadow's end.
pub struct Inputs {
    ring: Consumer<u8>,
    payload: Vec<u8>,
    /// One for each reload, whether or not the ring had room for it.
    pub setups: mpsc::Receiver<Planned>,
    pub(super) gauges: Arc<Gauges>,
}

/// A ring for another use than recording.
pub fn tap(bytes: usize) -> (Tap, Inputs) {
    ring(bytes, Arc::default())
}

pub(super) fn ring(bytes: usize, gauges: Arc<Gauges>) -> (Tap, Inputs) {
    let ((mut producer, mut consumer), (sender, setups)) = (RingBuffer::new(bytes), mpsc::channel());
    // Takes the page faults now.
    while producer.push_partial_slice(&[1; 4096]).1.is_empty() {}
    consumer.read_chunk(bytes).into_iter().for_each(|chunk| chunk.commit_all());
    let tap = Tap { ring: producer, gap: Head::default(), setups: sender, gauges: gauges.clone() };
    (tap, Inputs { ring: consumer, payload: Vec::new(), setups, gauges })
}

impl Tap {
    /// `venue` is the place of the line's venue in the registry.
    #[inline]
    pub fn input(&mut self, line: &Line, venue: u8) {
        let Line { recv_time, connection, kind, payload, .. } = *line;
        let head =
            Head { recv_time, connection, bytes: payload.len() as u32, venue, kind: kind as u8, ..Head::default() };
        let bytes = HEAD_BYTES + payload.len();
        if (self.gap.missing == 0 && self.ring.cached_slots() >= bytes) || self.make_room(&head) {
            self.push(&head, payload.as_bytes());
        }
    }

    pub fn reload(&mut self, recv_time: i64, setup: Planned) {
        // The shadow ends only after this does.
        let _ = self.setups.send(setup);
        self.input(&super::header::own_line(recv_time, Kind::Config, ""), 0);
    }

    pub fn end(mut self, recv_time: i64) {
        self.input(&super::header::own_line(recv_time, Kind::End, ""), 0);
    }

    #[inline]
    fn push(&mut self, head: &Head, payload: &[u8]) {
        // The ring is far larger than the caches, and the next message's rows would wait behind these stores.
        if let Ok(mut next) = self.ring.write_chunk_uninit(1) {
            let ahead = next.as_mut_slices().0.as_ptr().wrapping_add(PREFETCH_AHEAD);
            let bytes = (HEAD_BYTES + payload.len()).min(PREFETCH_AHEAD);
            (0..bytes).step_by(64).for_each(|line| prefetch_to_write(ahead.wrapping_add(line)));
        }
        for bytes in [bytemuck::bytes_of(head), payload] {
            let _ = self.ring.push_partial_slice(bytes);
        }
    }

    /// Says whether the input fits, after ending any gap. If not, it is counted into the gap.
    #[cold]
    fn make_room(&mut self, head: &Head) -> bool {
        let (room, needed) = (self.ring.slots(), HEAD_BYTES + head.bytes as usize);
        if self.gap.missing == 0 && room >= needed {
            return true;
        }
        // Each gap costs the recording its books, so one long gap is better than many short ones.
        if self.gap.missing > 0 && room >= (needed + HEAD_BYTES).max(self.ring.buffer().capacity() / 2) {
            let gap = std::mem::take(&mut self.gap);
            self.push(&gap, &[]);
            self.gauges.is_overflowing.store(false, Relaxed);
            return true;
        }
        let is_reload = head.kind == Kind::Config as u8;
        let (missing, missing_reloads) = (self.gap.missing + 1, self.gap.missing_reloads + u16::from(is_reload));
        self.gap = Head { connection: 0, bytes: 0, missing, missing_reloads, kind: Kind::Gap as u8, ..*head };
        self.gauges.inputs_dropped.fetch_add(1, Relaxed);
        self.gauges.is_overflowing.store(true, Relaxed);
        false
    }
}

impl Inputs {
    /// Nothing more will come than is in the ring.
    pub fn is_abandoned(&self) -> bool {
        self.ring.is_abandoned()
    }

    /// How many have been left out so far.
    pub fn dropped(&self) -> u64 {
        self.gauges.inputs_dropped.load(Relaxed)
    }

    pub fn measure(&self) {
        self.gauges.ring_bytes.store(self.ring.slots() as u64, Relaxed);
    }

    pub fn take(&mut self) -> Option<(Head, Line<'_>)> {
        let mut head = Head::default();
        self.ring.pop_entire_slice(bytemuck::bytes_of_mut(&mut head)).ok()?;
        self.payload.resize(head.bytes as usize, 0);
        // The payload is on its way.
        while self.ring.pop_entire_slice(&mut self.payload).is_err() {
            std::thread::yield_now();
        }
        let venue = VENUES.get(usize::from(head.venue)).map_or(POLL_VENUE, |venue| venue.traits().name);
        let kind = Kind::numbered(head.kind)?;
        let payload = simdutf8::basic::from_utf8(&self.payload).ok()?;
        Some((head, Line { recv_time: head.recv_time, venue, connection: head.connection, kind, payload }))
    }
}
