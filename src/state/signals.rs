//! What streams need to know of a message beyond its rows. It travels beside them, as plain words.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::market::Slot;

#[derive(Clone, Debug, Default)]
pub struct Signals {
    pub(super) words: Vec<u64>,
    pub(super) readings: Vec<u64>,
}

/// A feed as it stands after a message.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Reading {
    pub event_id: u64,
    pub recv_time: i64,
    /// The venue clock, or [`Reading::NO_CLOCK`].
    pub clock: i64,
    pub venue: u32,
    /// Those that its rows have.
    pub flags: u32,
}

impl Reading {
    /// The venue has sent no time yet.
    pub const NO_CLOCK: i64 = i64::MIN;
}

#[derive(Clone, Copy)]
pub enum Signal<'a> {
    /// An instrument's feed, unless it is a group, and for how long that may hold trades back.
    Source {
        slot: Slot,
        venue: Option<u8>,
        held: i64,
    },
    /// Trades that happened in `from..=to` are missing.
    Lost {
        slot: Slot,
        from: i64,
        to: i64,
    },
    /// Trades may go missing from now on.
    Disconnected(Slot),
    /// The payload of a `stream` input.
    Order(&'a str),
    End,
}

/// Each begins with its kind and three numbers.
const HEAD_WORDS: usize = 4;

const READING_WORDS: usize = size_of::<Reading>() / 8;

impl Signals {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.words.clear();
        self.readings.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[cold]
    pub fn push(&mut self, signal: Signal) {
        let head: [i64; HEAD_WORDS] = match signal {
            Signal::Source { slot, venue, held } => [0, slot.into(), venue.map_or(-1, i64::from), held],
            Signal::Lost { slot, from, to } => [1, slot.into(), from, to],
            Signal::Disconnected(slot) => [2, slot.into(), 0, 0],
            Signal::Order(text) => [3, 0, text.len() as i64, 0],
            Signal::End => [4, 0, 0, 0],
        };
        self.words.extend_from_slice(cast_slice(&head));
        if let Signal::Order(text) = signal {
            let start = self.words.len();
            self.words.resize(start + text.len().div_ceil(8), 0);
            cast_slice_mut(&mut self.words[start..])[..text.len()].copy_from_slice(text.as_bytes());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Signal<'_>> {
        let mut rest: &[i64] = cast_slice(&self.words);
        std::iter::from_fn(move || {
            let &[kind, slot, a, b] = rest.split_off(..HEAD_WORDS)?.first_chunk()?;
            let slot = slot as Slot;
            Some(match kind {
                0 => Signal::Source { slot, venue: a.try_into().ok(), held: b },
                1 => Signal::Lost { slot, from: a, to: b },
                2 => Signal::Disconnected(slot),
                3 => {
                    let bytes = cast_slice(rest.split_off(..(a as usize).div_ceil(8))?);
                    Signal::Order(str::from_utf8(&bytes[..a as usize]).ok()?)
                }
                _ => Signal::End,
            })
        })
    }

    #[inline]
    pub fn push_reading(&mut self, reading: Reading) {
        self.readings.extend_from_slice(cast_slice(&[reading]));
    }

    /// One for each feed, in an order that only grows. A beat has none, and nor has any message of a plan without streams.
    #[inline]
    pub fn readings(&self) -> &[Reading] {
        cast_slice(self.readings.as_chunks::<READING_WORDS>().0)
    }

    /// For a benchmark to move time on.
    #[inline]
    pub fn readings_mut(&mut self) -> &mut [Reading] {
        cast_slice_mut(self.readings.as_chunks_mut::<READING_WORDS>().0)
    }
}
