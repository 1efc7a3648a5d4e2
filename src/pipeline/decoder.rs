use serde::{Deserialize, Serialize};

use crate::capture::{Kind, Line};
use crate::json::{Malformed, Parser};
use crate::market::{Envelope, Event, EventKind, Message, MessageKind};
use crate::venue::{self, Instruments, MAX_MESSAGE_BYTES, Output, VENUES, Venue, Wanted};

/// The first stage: one input in, one [`Message`] out.
#[derive(Serialize, Deserialize)]
pub struct Decoder {
    instruments: Instruments,
    /// Each is added with the first input from its venue.
    waiting: Vec<Wanted>,
    next_event_id: u64,
    last_recv_time: i64,
    #[serde(skip)]
    pub parser: Parser,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown venue `{0:.40}`; the venues are {names}", names = venue::names().collect::<Vec<_>>().join(", "))]
pub struct UnknownVenue(String);

impl Decoder {
    /// With no `wanted` instruments, it takes every one in its input.
    pub fn new(wanted: Vec<Wanted>, first_event_id: u64) -> Self {
        let (instruments, parser) = (Instruments::new(wanted.is_empty()), Parser::default());
        Self { instruments, waiting: wanted, next_event_id: first_event_id, last_recv_time: 0, parser }
    }

    #[inline]
    pub fn decode(&mut self, line: &Line, message: &mut Message) -> Result<(), UnknownVenue> {
        let index = venue::index_of(line.venue).ok_or_else(|| UnknownVenue(line.venue.to_owned()))?;
        self.last_recv_time = line.recv_time;
        self.begin(index, line.connection, message);
        let (venue, mut out) = (VENUES[usize::from(index)], Output { message, instruments: &mut self.instruments });
        if !self.waiting.is_empty() {
            for wanted in self.waiting.extract_if(.., |wanted| wanted.name.venue == line.venue) {
                out.add(wanted);
            }
        }
        if line.kind != Kind::Recv || line.payload.len() > MAX_MESSAGE_BYTES {
            other_input(venue, line, &mut self.parser, &mut out);
        } else if let Err(Malformed(reason)) = venue.frame(line.payload, &mut self.parser, &mut out) {
            out.message.levels.clear();
            venue.unreadable(line.payload, reason, &mut out);
        }
        Ok(())
    }

    pub fn end(&mut self, message: &mut Message) {
        self.begin(0, 0, message);
        message.events.push(Event::End);
    }

    #[inline]
    fn begin(&mut self, venue: u8, connection: u32, message: &mut Message) {
        let (event_id, recv_time) = (self.next_event_id, self.last_recv_time);
        self.next_event_id += 1;
        message.envelope =
            Envelope { event_id, recv_time, send_time: None, connection, venue, kind: MessageKind::Other };
        message.events.clear();
        message.levels.clear();
    }
}

#[inline(never)]
fn other_input(venue: &dyn Venue, line: &Line, parser: &mut Parser, out: &mut Output) {
    let (first, second) = line.payload.split_once('\t').unwrap_or((line.payload, ""));
    match line.kind {
        Kind::Tick => out.message.envelope.kind = MessageKind::Tick,
        Kind::Http => venue.response(first, second, parser, out),
        Kind::Open => {
            out.notice(None, EventKind::Connect, format!("connection {}: {first:.200}", line.connection));
            venue.opened(first, out);
        }
        Kind::Close => {
            out.message.events.push(Event::Closed);
            out.notice(None, EventKind::Disconnect, format!("connection {}: {first:.200}", line.connection));
        }
        Kind::Failed => out.notice(None, EventKind::Failed, format!("{:.220}", line.payload)),
        Kind::Refused => venue.unreadable(second, first, out),
        Kind::Recv => venue.unreadable(line.payload, &venue::oversized(line.payload.len() as u64), out),
        Kind::Sent => {}
    }
}
