//! Things that go wrong on purpose. None of them changes the market itself.

use std::time::{Duration, Instant};

use tungstenite::protocol::frame::coding::{Data, OpCode};

use super::event::Channel;
use super::hub::Hub;
use super::net::frame;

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
    /// Answer a REST request with 429 and Retry-After: 2
    Throttle,
    /// Answer a REST request with 503
    HttpError,
}

impl Fault {
    /// Whether this can happen to a message on the channel.
    pub(super) fn hits(self, channel: &Channel) -> bool {
        match self {
            Fault::DropDelta | Fault::Crossed => *channel == Channel::Depth,
            Fault::DropTrade => matches!(channel, Channel::Fills | Channel::Aggregates),
            Fault::Duplicate | Fault::Malformed | Fault::Binary | Fault::Oversized | Fault::Fragmented => true,
            Fault::Disconnect | Fault::Freeze | Fault::StaleSnapshot | Fault::Throttle | Fault::HttpError => false,
        }
    }
}

/// Appends the frames that carry `text`, as `fault` leaves them.
pub fn write_message(text: &str, fault: Option<Fault>, out: &mut Vec<u8>) {
    match fault {
        Some(Fault::DropDelta | Fault::DropTrade) => return,
        Some(Fault::Fragmented) => return write_fragments(text, out),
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
