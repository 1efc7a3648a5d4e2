use std::fmt::{self, Write};

use bytemuck::Pod;
use tickwell_tables::Text;
use tickwell_tables::rows::{FeedEvent, Header, flags};

use super::{FEED_EVENTS, Place, Rows, Signal, TableId};
use crate::market::{EventKind, Request, Sizing, Slot};

/// A row's `event_time`.
#[derive(Clone, Copy)]
pub struct When {
    pub time: i64,
    pub estimated: bool,
}

impl When {
    pub fn exactly(time: i64) -> Self {
        Self { time, estimated: false }
    }
}

/// What the parts of the state need in order to publish: the message under way, and where rows and requests go.
pub struct Emit<'a> {
    pub rows: &'a mut Rows,
    pub requests: &'a mut Vec<Request>,
    pub venue: &'static str,
    /// The venue clock.
    pub clock: i64,
    /// The venue time at which the feed's timers are next looked at.
    pub deadline: i64,
    /// The same without those of time bars.
    pub other_deadline: i64,
    /// What every row of this message and instrument shares.
    pub common: Header,
    pub slot: Option<Slot>,
    /// The most price and size decimals in the instrument's rows of this message.
    pub decimals: [u32; 2],
    pub sizing: Sizing,
    /// The time of the instrument's quote row, if this event has given one.
    pub quoted: Option<When>,
}

impl<'a> Emit<'a> {
    /// For rows about no instrument, until it is given one.
    #[inline(always)]
    pub fn new(
        rows: &'a mut Rows,
        requests: &'a mut Vec<Request>,
        venue: &'static str,
        clock: i64,
        common: Header,
    ) -> Self {
        let (deadline, other_deadline, sizing) = (i64::MAX, i64::MAX, Sizing::Base);
        Self {
            rows,
            requests,
            venue,
            clock,
            deadline,
            other_deadline,
            common,
            slot: None,
            decimals: [0; 2],
            sizing,
            quoted: None,
        }
    }

    #[inline]
    pub fn now(&self) -> When {
        When { time: self.clock, estimated: true }
    }

    /// The venue's own time if it sent one.
    #[inline]
    pub fn when(&self, time: Option<i64>) -> When {
        time.map_or(self.now(), When::exactly)
    }

    #[inline]
    pub fn header(&self, when: When) -> Header {
        let estimated = if when.estimated { flags::TIME_ESTIMATED } else { 0 };
        Header { event_time: when.time, flags: self.common.flags | estimated, ..self.common }
    }

    #[inline(always)]
    pub fn row<T: Pod>(&mut self, table: TableId, row: &T) {
        self.row_with_arrays(table, row, &[]);
    }

    #[inline(always)]
    pub fn row_with_arrays<T: Pod>(&mut self, table: TableId, row: &T, arrays: &[u64]) {
        self.rows.push(Place { table, slot: self.slot, is_latest: self.slot.is_some() }, words(row), arrays);
    }

    /// A row that is older than the instrument's latest.
    pub fn past_row<T: Pod>(&mut self, table: TableId, row: &T) {
        self.rows.push(Place { table, slot: self.slot, is_latest: false }, words(row), &[]);
    }

    /// Tells the streams something about the instrument.
    pub fn signal(&mut self, signal: impl FnOnce(Slot) -> Signal<'static>) {
        self.slot.map(signal).into_iter().for_each(|signal| self.rows.signals.push(signal));
    }

    #[inline]
    pub fn wake_at(&mut self, venue_time: i64) {
        self.other_deadline = self.other_deadline.min(venue_time);
        self.close_bar_at(venue_time);
    }

    #[inline]
    pub fn close_bar_at(&mut self, venue_time: i64) {
        self.deadline = self.deadline.min(venue_time);
    }

    pub fn wake_in(&mut self, span: i64) {
        self.wake_at(self.clock.saturating_add(span));
    }

    /// Whether a time on the local clock has come. If not, it asks to be woken then.
    pub fn is_past(&mut self, local_time: i64) -> bool {
        let left = local_time - self.common.recv_time;
        if left > 0 {
            self.wake_in(left);
        }
        left <= 0
    }

    #[inline]
    pub fn note_decimals(&mut self, price: u32, size: u32) {
        self.decimals = [self.decimals[0].max(price), self.decimals[1].max(size)];
    }

    /// Adds a row to `feed_events`.
    #[cold]
    pub fn report(&mut self, kind: EventKind, count: u64, detail: fmt::Arguments) {
        self.row(FEED_EVENTS, &feed_event(self.header(self.now()), self.venue, kind, count, detail));
    }
}

pub fn feed_event(header: Header, venue: &str, kind: EventKind, count: u64, detail: fmt::Arguments) -> FeedEvent {
    let mut text = Detail { bytes: [0; DETAIL_BYTES], len: 0 };
    // An error only means that the text was cut off.
    let _ = text.write_fmt(detail);
    let (venue, kind, detail) = (Text::new(venue), Text::new(kind.name()), bytemuck::cast(text.bytes));
    FeedEvent { header, venue, kind, count, detail }
}

#[inline(always)]
fn words<T: Pod>(row: &T) -> &[u64] {
    bytemuck::cast_slice(std::slice::from_ref(row))
}

const DETAIL_BYTES: usize = 216;

/// Formats without allocating. Details quote the venue, so control characters are kept out of them.
struct Detail {
    bytes: [u8; DETAIL_BYTES],
    len: usize,
}

impl Write for Detail {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars().map(|character| if character.is_control() { ' ' } else { character }) {
            let room = self.bytes.get_mut(self.len..self.len + character.len_utf8()).ok_or(fmt::Error)?;
            self.len += character.encode_utf8(room).len();
        }
        Ok(())
    }
}
