//! Where a venue puts what it has decoded: the events of one message.

mod slots;
mod values;

use tickwell_tables::Text;
use tickwell_tables::rows::flags;

use super::instruments::Instruments;
use crate::json::{Json, Parsed};
use crate::market::{Channel, Event, EventKind, Message, MessageKind, Notice, Slot, Trade};

pub struct Output<'a> {
    pub message: &'a mut Message,
    pub instruments: &'a mut Instruments,
}

impl Output<'_> {
    /// Begins an input. If it is a frame, a symbol that it brings to light counts only once it has been read whole.
    #[inline(always)]
    pub fn begin(&mut self, is_frame: bool) {
        self.instruments.slots_before_frame = is_frame.then_some(self.instruments.slots.len());
    }

    /// Takes back all that the frame under way has given.
    #[inline(always)]
    pub fn restart(&mut self) {
        self.message.levels.clear();
        if !self.message.events.is_empty() {
            self.take_back_events();
        }
    }

    #[cold]
    fn take_back_events(&mut self) {
        let events = &mut self.message.events;
        // What stays announces the configured instruments, which come with their venue's first message.
        events.retain(|event| matches!(event, Event::Added(..) | Event::Listed(..)));
        if let Some(first) = self.instruments.slots_before_frame.filter(|&first| first < self.instruments.slots.len()) {
            events.truncate(events.len() - 2 * self.instruments.slots.drain(first..).count());
            self.venue().forget_from(first as Slot);
        }
        (self.message.envelope.kind, self.message.envelope.send_time) = (MessageKind::Other, None);
    }

    #[inline(always)]
    pub fn push(&mut self, kind: MessageKind, event: Event) {
        self.message.envelope.kind = kind;
        self.message.events.push(event);
    }

    pub fn subscribed(&mut self, symbol: &str, channel: Channel) {
        let Some(slot) = self.slot(symbol.as_bytes()) else { return };
        if channel == Channel::Depth {
            // A reload may have changed the depth.
            self.known(slot).window = None;
        }
        if let Channel::Trades { aggregated } = channel {
            let known = self.known(slot);
            if aggregated == known.prefers_aggregated {
                known.aggregated.get_or_insert(aggregated);
            }
            if known.aggregated == Some(!aggregated) {
                return;
            }
        }
        self.message.events.push(Event::Subscribed(slot, channel));
    }

    /// The connection may have left `channel` for any symbol but those that it `keeps`.
    #[cold]
    pub fn may_have_left(&mut self, channel: Channel, keeps: impl Fn(&[u8]) -> bool) {
        let mut slots: Vec<_> =
            self.venue().slots.iter().filter(|entry| !keeps(entry.0)).map(|entry| *entry.1).collect();
        slots.sort_unstable();
        self.message.events.extend(slots.into_iter().map(|slot| Event::MayHaveLeft(slot, channel)));
    }

    #[inline(always)]
    pub fn trade(&mut self, slot: Slot, trade: Trade) {
        let aggregated = trade.flags & flags::AGGREGATED != 0;
        if *self.known(slot).aggregated.get_or_insert(aggregated) == aggregated {
            self.push(MessageKind::Trade, Event::Trade(slot, trade));
        } else {
            self.skipped(b"the other kind of trades", 1);
        }
    }

    /// Puts the trades from event `first` on in order of id, for venues that send the newest first.
    #[inline]
    pub fn sort_trades(&mut self, first: usize) {
        self.message.events[first..].sort_by_key(|event| match *event {
            Event::Trade(_, Trade { id, .. }) => (1, id),
            // Only the newest of the past trades seeds the series.
            Event::TradesUpTo { id, .. } => (1, u64::MAX - id),
            _ => (0, 0),
        });
    }

    /// Makes the message's trades a page of backfill.
    pub fn finish_backfill(&mut self, slot: Slot) {
        self.sort_trades(0);
        for event in &mut self.message.events {
            if let Event::Trade(_, trade) = event {
                trade.flags |= flags::BACKFILLED;
            }
        }
        self.push(MessageKind::Other, Event::Backfilled(slot));
    }

    /// Checks the number of a message, on a connection that numbers them all.
    #[inline]
    pub fn numbered(&mut self, number: u64) {
        let (connection, numbers) = (self.message.envelope.connection, &mut self.instruments.message_numbers);
        let Some((_, last)) = numbers.iter_mut().find(|entry| entry.0 == connection) else {
            return numbers.push((connection, number));
        };
        match number.wrapping_sub(std::mem::replace(last, number)) {
            1 => {}
            0 => self.restart(),
            _ => self.message.events.insert(0, Event::MessagesLost),
        }
    }

    /// The connection has opened or closed, and its numbers start again.
    pub fn forget_numbers(&mut self) {
        self.instruments.message_numbers.retain(|entry| entry.0 != self.message.envelope.connection);
    }

    /// Counts channels or fields that the decoder does not know.
    #[cold]
    pub fn skipped(&mut self, name: &[u8], count: u32) {
        self.message.events.push(Event::Skipped { name: Text::new(&String::from_utf8_lossy(name)), count });
    }

    /// Counts a field or a channel that the decoder does not know, and passes over its value.
    #[inline(always)]
    pub fn skip<'a>(&mut self, name: &[u8], json: &mut impl Json<'a>) -> Parsed<()> {
        match self.message.events.last_mut() {
            Some(Event::Skipped { count, .. }) => *count += 1,
            _ => self.skipped(name, 1),
        }
        json.skip()
    }

    #[cold]
    pub fn notice(&mut self, slot: Option<Slot>, kind: EventKind, detail: String) {
        self.message.events.push(Event::Notice(Box::new(Notice { slot, kind, detail })));
    }

    /// Reports an error message of the venue's.
    #[cold]
    pub fn complaint(&mut self, slot: Option<Slot>, parts: &[Option<&[u8]>]) {
        let parts: Vec<_> = parts.iter().flatten().map(|part| String::from_utf8_lossy(part)).collect();
        self.notice(
            slot,
            EventKind::Failed,
            format!("the venue says: {:.190}", crate::market::redact(&parts.join(": "))),
        );
    }

    #[cold]
    pub fn shutdown_notice(&mut self) {
        self.notice(None, EventKind::Notice, "the server is about to shut down".into());
        self.message.events.push(Event::Retiring);
    }
}
