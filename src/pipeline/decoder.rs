use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::capture::{Kind, Line};
use crate::json::{Malformed, Parser};
use crate::market::{Envelope, Event, EventKind, GROUP_VENUE, Message, MessageKind, POLL_VENUE, redact};
use crate::venue::{self, Blame, Instruments, MAX_MESSAGE_BYTES, Output, Stream, VENUES, Venue, Wanted};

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
    #[serde(skip)]
    last_venue: Option<(&'static str, u8)>,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown venue `{0:.40}`; the venues are {names}", names = venue::names().collect::<Vec<_>>().join(", "))]
pub struct UnknownVenue(String);

impl Decoder {
    /// With no `wanted` instruments, it takes every one in its input.
    pub fn new(wanted: Vec<Wanted>, first_event_id: u64) -> Self {
        let (instruments, parser) =
            (Instruments::new(wanted.iter().all(|it| it.name.venue == GROUP_VENUE || it.polled)), Parser::default());
        Self {
            instruments,
            waiting: wanted,
            next_event_id: first_event_id,
            last_recv_time: 0,
            parser,
            last_venue: None,
        }
    }

    #[inline]
    pub fn decode(&mut self, line: &Line, message: &mut Message) -> Result<(), UnknownVenue> {
        // Most lines are of the same venue as the one before, and live ones share its very name.
        let index = match self.last_venue {
            Some((name, index)) if std::ptr::eq(name, line.venue) || name == line.venue => index,
            _ if line.venue == POLL_VENUE => return self.decode_polled(line, message),
            _ => self.change_venue(line.venue)?,
        };
        self.last_recv_time = line.recv_time;
        self.begin(index, line.connection, message);
        let (venue, mut out) = (VENUES[usize::from(index)], Output { message, instruments: &mut self.instruments });
        if !self.waiting.is_empty() {
            std::hint::cold_path();
            let is_due = |it: &mut Wanted| !it.polled && [line.venue, GROUP_VENUE].contains(&&*it.name.venue);
            for wanted in self.waiting.extract_if(.., is_due) {
                out.add(wanted);
            }
        }
        out.begin(line.kind == Kind::Recv);
        if line.kind != Kind::Recv || line.payload.len() > MAX_MESSAGE_BYTES {
            other_input(venue, line, &mut self.parser, &mut out);
            self.next_event_id += line.event_ids().saturating_sub(1);
        } else if let Err(Malformed(reason)) = venue.frame(line.payload, &mut self.parser, &mut out) {
            unreadable(venue, line.payload, reason, &mut out);
        }
        Ok(())
    }

    #[cold]
    fn decode_polled(&mut self, line: &Line, message: &mut Message) -> Result<(), UnknownVenue> {
        use Kind::{Delayed, Failed, Gap, Note, Poll, Stream, Tick};
        if !matches!(line.kind, Poll | Stream | Tick | Failed | Note | Gap | Delayed) {
            return Err(UnknownVenue(line.venue.to_owned()));
        }
        self.last_recv_time = line.recv_time;
        self.begin(venue::POLLED, line.connection, message);
        self.next_event_id += line.event_ids() - 1;
        let mut out = Output { message, instruments: &mut self.instruments };
        self.waiting.extract_if(.., |it| it.polled).for_each(|wanted| _ = out.add(wanted));
        out.begin(false);
        match line.kind {
            Kind::Poll => super::polled::decode(line.payload, &mut out),
            // These are alike for every venue.
            _ => other_input(VENUES[0], line, &mut self.parser, &mut out),
        }
        Ok(())
    }

    #[cold]
    fn change_venue(&mut self, name: &str) -> Result<u8, UnknownVenue> {
        let index = venue::index_of(name).ok_or_else(|| UnknownVenue(name.to_owned()))?;
        self.last_venue = Some((VENUES[usize::from(index)].traits().name, index));
        Ok(index)
    }

    pub fn next_event_id(&self) -> u64 {
        self.next_event_id
    }

    /// Gives the next input this id.
    pub fn number_from(&mut self, event_id: u64) {
        self.next_event_id = event_id;
    }

    /// Says when a run begins, before its first input.
    pub fn start_at(&mut self, time: i64) {
        self.last_recv_time = time;
    }

    /// How many have been given out.
    pub fn slots(&self) -> usize {
        self.instruments.slot_count()
    }

    pub fn last_recv_time(&self) -> i64 {
        self.last_recv_time
    }

    /// For rows that speak of things as they stand after the last input.
    pub fn last_envelope(&self) -> Envelope {
        Envelope {
            event_id: self.next_event_id.saturating_sub(1),
            recv_time: self.last_recv_time,
            ..Envelope::default()
        }
    }

    /// Makes `message` the one in which the later stages change their plan. It has no events.
    pub fn begin_reload(&mut self, recv_time: i64, message: &mut Message) {
        self.last_recv_time = recv_time;
        self.begin(0, 0, message);
        message.envelope.kind = MessageKind::Reload;
    }

    /// Takes these instruments from now on. Those that are new come with the next input from their venue.
    pub fn want(&mut self, wanted: &[Wanted]) {
        let mut ids: HashSet<_> = wanted.iter().map(|it| it.name.id()).collect();
        self.instruments.keep_only(&mut ids);
        self.waiting = wanted.iter().filter(|it| ids.contains(&it.name.id())).cloned().collect();
    }

    /// The id of each instrument, whether its trades are aggregated, and whether they are polled.
    pub(super) fn kinds_of_trades(&self) -> impl Iterator<Item = (u64, bool, bool)> {
        let waiting = self.waiting.iter().map(|it| (it.name.id(), it.aggregated_trades, it.polled));
        self.instruments.kinds_of_trades().chain(waiting)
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
        message.clear();
    }
}

#[inline(never)]
fn other_input(venue: &dyn Venue, line: &Line, parser: &mut Parser, out: &mut Output) {
    let (first, second) = line.payload.split_once('\t').unwrap_or((line.payload, ""));
    match line.kind {
        Kind::Tick => out.message.envelope.kind = MessageKind::Tick,
        Kind::Http => response(venue, first, second, parser, out),
        Kind::Listings => match serde_json::from_str(line.payload) {
            Ok(listings) => out.listed(listings, true),
            Err(cause) => out.notice(None, EventKind::Refused, format!("the instrument list: {cause}")),
        },
        Kind::Subscribed => {
            Stream::parse_list(line.payload).for_each(|(channel, symbol)| out.subscribed(symbol, channel))
        }
        Kind::Stale => {
            for (channel, symbol) in Stream::parse_list(line.payload) {
                let slot = out.known_slot(symbol.as_bytes());
                out.message.events.extend(slot.map(|slot| Event::Stale(slot, channel)));
            }
        }
        Kind::Open => {
            out.notice(None, EventKind::Connect, format!("connection {}: {:.200}", line.connection, redact(first)));
            out.forget_numbers();
            venue.opened(first, out);
        }
        Kind::Close => {
            out.forget_numbers();
            out.message.events.push(Event::Closed);
            out.notice(None, EventKind::Disconnect, format!("connection {}: {:.200}", line.connection, redact(first)));
        }
        Kind::Failed => out.notice(None, EventKind::Failed, format!("{:.220}", redact(line.payload))),
        Kind::Refused => unreadable(venue, second, first, out),
        Kind::Recv => unreadable(venue, line.payload, &venue::oversized(line.payload.len() as u64), out),
        Kind::Note => out.notice(None, EventKind::Notice, format!("{:.220}", line.payload)),
        Kind::Stream => out.message.events.push(Event::Stream(line.payload.into())),
        Kind::Delayed => out.message.events.push(Event::Delayed(line.payload == "1")),
        Kind::Gap => {
            out.instruments.forget_all_numbers();
            out.notice(None, EventKind::Gap, format!("{:.20} inputs are missing from the recording", line.payload));
            out.message.events.push(Event::Interrupted);
        }
        Kind::Sent | Kind::Poll | Kind::Start | Kind::State | Kind::Config | Kind::End => {}
    }
}

fn response(venue: &dyn Venue, url: &str, body: &str, parser: &mut Parser, out: &mut Output) {
    match venue.listings(url, body) {
        Some(Ok(page)) => out.listed(page.listings, page.is_whole),
        Some(Err(cause)) => out.notice(None, EventKind::Refused, format!("the instrument list: {cause}")),
        None => match venue.response(url, body, parser, out) {
            Some(Ok(())) => {}
            Some(Err(Malformed(reason))) => {
                out.restart();
                out.notice(None, EventKind::Refused, format!("{reason}: {:.160}", redact(url)));
            }
            None => out.skipped(redact(url).rsplit('/').next().unwrap_or_default().as_bytes(), 1),
        },
    }
}

/// `text` is at least the start of the frame. If that was a book's, the book is now behind.
#[cold]
fn unreadable(venue: &dyn Venue, text: &str, reason: &str, out: &mut Output) {
    out.restart();
    let Blame { symbol, is_book } = venue.blame(text);
    let slot = symbol.as_ref().and_then(|symbol| out.known_slot(symbol.as_bytes()));
    out.notice(slot, EventKind::Refused, format!("{reason}: {:.120}", redact(&text[..text.floor_char_boundary(1000)])));
    match slot {
        Some(slot) if is_book => out.message.events.push(Event::DeltaUnreadable(slot)),
        // Where deltas have ids, the next one will show whose it was.
        None if is_book && symbol.is_none() && !venue.traits().shared_ids => {
            out.message.events.push(Event::MessagesLost)
        }
        _ => {}
    }
}
