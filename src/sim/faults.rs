//! Things that go wrong on purpose. None of them changes the market itself.

use std::time::{Duration, Instant};

use tungstenite::protocol::frame::coding::{Data, OpCode};

use super::catalog::Listing;
use super::event::{Delta, Event, Level, Snapshot, Trade};
use super::hub::{Hub, Message};
use super::net::frame;
use super::venue::{self, Dialect};

pub const SNAPSHOT_DELAY: Duration = Duration::from_secs(1);
const HUGE_BYTES: usize = 5 << 20;
const SAMPLED_LEVELS: usize = 1000;
const OVERSIZED_BYTES: usize = 20 << 20;
const FRAGMENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Fault {
    /// Leave out a depth delta
    DropDelta,
    /// Leave out a trade
    DropTrade,
    /// Send a message twice
    Duplicate,
    /// Add a truncated JSON message
    Malformed,
    /// Add a binary message
    Binary,
    /// Add a 20 MiB text message
    Oversized,
    /// Send a message in several fragments
    Fragmented,
    /// Put a false bid above the asks into a delta
    Crossed,
    /// Drop the open connections without a close frame
    Disconnect,
    /// Leave the open connections silent, even to pings
    Freeze,
    /// Answer a snapshot request with an old book
    StaleSnapshot,
    /// Answer a REST request as the venue does when throttling, with Retry-After
    Throttle,
    /// Answer a REST request with 503
    HttpError,
    /// Send the venue's shutdown notice, if it has one, and close the open connections 2 s later
    ShutdownNotice,
    /// Drop the oldest connection without a close frame
    DisconnectOne,
    /// Acknowledge a subscription request and send nothing for it
    SilentSubscription,
    /// Silence the current subscriptions, while pongs and heartbeats go on
    MuteData,
    /// Silence the current subscriptions to trades
    MuteTrades,
    /// Send a snapshot 1 s late
    SnapshotLate,
    /// Send an in-stream snapshot twice
    SnapshotTwice,
    /// Withhold a snapshot
    SnapshotNever,
    /// Send an in-stream snapshot before its acknowledgement
    SnapshotBeforeAck,
    /// Send a record with price 0 and size 0 in place of a trade
    ZeroTrade,
    /// Pad a book message to 5 MB with distant levels, and fragment it
    Huge,
    /// Take each venue's last symbol out of its metadata, and silence it
    Delist,
}

impl Fault {
    /// Whether the fault can happen on the venue. One that cannot stays armed for another venue.
    pub fn applies_to(self, venue: &str) -> bool {
        venue::dialect(venue).is_ok_and(|dialect| self.suits(dialect))
    }

    pub(super) fn suits(self, dialect: &dyn Dialect) -> bool {
        let (habits, in_stream) = (dialect.habits(), dialect.rest_books().is_none());
        match self {
            Fault::SnapshotTwice => in_stream,
            Fault::SnapshotBeforeAck => in_stream && !habits.acknowledges_last,
            Fault::StaleSnapshot => habits.chains_books,
            _ => true,
        }
    }

    /// Whether this can happen to the message.
    pub(super) fn hits(self, message: &Message) -> bool {
        let channel = &message.topic.channel;
        match self {
            Fault::DropDelta => channel.is_depth(),
            Fault::Crossed | Fault::Huge => {
                matches!(message.event, Some(Event::Delta(_))) && message.best_ask.is_some()
            }
            Fault::DropTrade => channel.is_trades(),
            Fault::ZeroTrade => channel.is_trades() && message.event.is_some(),
            Fault::Duplicate | Fault::Malformed | Fault::Binary | Fault::Oversized | Fault::Fragmented => true,
            _ => false,
        }
    }

    /// The event that goes out instead, for a fault that changes what a message says.
    /// `measure` gives the length of an event on the wire.
    pub(super) fn falsify(
        self,
        event: &Event,
        best_ask: Level,
        listing: &Listing,
        measure: impl Fn(&Event) -> usize,
    ) -> Option<Event> {
        // So far above the market that no later delta happens to touch it.
        let far = best_ask.0.times(2);
        let (is_snapshot, mut event) = (matches!(event, Event::Book(_)), event.clone());
        match (self, &mut event) {
            (Fault::Crossed, Event::Delta(delta)) => delta.bids.insert(0, (far, best_ask.1)),
            (Fault::Huge, Event::Delta(Delta { asks, .. }) | Event::Book(Snapshot { asks, .. })) => {
                // A venue that keeps a window of the book can only say that there is nothing out there.
                let size = listing.lot.times(listing.dialect.habits().sends_whole_book().into());
                let levels = (0..).map(|index| (far.plus(listing.tick.times(index)), size));
                let sample = levels.clone().take(SAMPLED_LEVELS).collect();
                let sample = match is_snapshot {
                    true => Event::Book(Snapshot { asks: sample, ..Snapshot::default() }),
                    false => Event::Delta(Delta { asks: sample, ..Delta::default() }),
                };
                asks.extend(levels.take(HUGE_BYTES * SAMPLED_LEVELS / measure(&sample).max(1)));
            }
            (Fault::ZeroTrade, Event::Fills(fills)) => zero(fills.first_mut()?),
            (Fault::ZeroTrade, Event::Aggregate(trade)) => zero(trade),
            _ => return None,
        }
        Some(event)
    }
}

fn zero(trade: &mut Trade) {
    (trade.price, trade.size) = Default::default();
}

/// Appends the frames that carry `text`, as `fault` leaves them.
pub fn write_message(text: &str, fault: Option<Fault>, out: &mut Vec<u8>) {
    match fault {
        Some(Fault::DropDelta | Fault::DropTrade) => return,
        Some(Fault::Fragmented | Fault::Huge) => return write_fragments(text, out),
        Some(Fault::Duplicate) => frame::write_text(text, out),
        Some(Fault::Malformed) => frame::write_text(&text[..text.floor_char_boundary(text.len() / 2)], out),
        Some(Fault::Binary) => frame::write(OpCode::Data(Data::Binary), true, &[0x00, 0xff, 0xfe, 0x80], out),
        Some(Fault::Oversized) => {
            let padding = "x".repeat(OVERSIZED_BYTES - r#"{"padding":""}"#.len());
            frame::write_text(&format!(r#"{{"padding":"{padding}"}}"#), out);
        }
        _ => {}
    }
    frame::write_text(text, out);
}

fn write_fragments(text: &str, out: &mut Vec<u8>) {
    let fragments = text.as_bytes().chunks(text.len().div_ceil(FRAGMENTS));
    let last = fragments.len() - 1;
    for (index, fragment) in fragments.enumerate() {
        let kind = if index == 0 { Data::Text } else { Data::Continue };
        frame::write(OpCode::Data(kind), index == last, fragment, out);
    }
}

/// Injects each fault at 0.5 to 1.5 times its period, until the source ends or the server stops.
pub fn repeat(faults: &[(Fault, Duration)], seed: u64, hub: &Hub) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut pause = |period: Duration| (period / 2).saturating_add((period / 1024) * rng.u32(..1024));
    let started = Instant::now();
    let mut plan: Vec<_> = faults.iter().map(|&(fault, period)| (pause(period), fault, period)).collect();
    while let Some((due, fault, period)) = plan.iter_mut().min_by_key(|entry| entry.0) {
        hub.sleep(due.saturating_sub(started.elapsed()));
        if hub.has_ended() {
            return;
        }
        hub.inject_unless_armed(*fault);
        *due = started.elapsed().saturating_add(pause(*period));
    }
}
