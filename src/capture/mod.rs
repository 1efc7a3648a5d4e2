//! The capture format: every input of a run, one to a line. `docs/captures.md` describes it.

mod merge;
mod reader;

use std::io::{self, Write};

pub use merge::Merge;
pub use reader::{CaptureError, MAX_LINE_BYTES, Reader, is_input, parse, unquote};

pub const FIRST_LINE: &str = "#tickwell-capture 1";

/// After a kind, it says that the payload is a JSON string.
const QUOTED: &str = ":quoted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Recv,
    /// A connection opened; the payload is its URL.
    Open,
    /// A connection ended; the payload is the reason.
    Close,
    Sent,
    /// The payload is the URL, a tab, and the response body.
    Http,
    /// Time passed.
    Tick,
    /// A connection attempt or a request failed; the payload is the reason.
    Failed,
    /// A message could not be passed on whole; the payload is the reason, a tab, and its start.
    Refused,
    /// What the venue lists of the configured instruments, gathered from all its pages, as JSON.
    Listings,
    /// The connection now carries these streams: `channel:symbol`, separated by tabs.
    Subscribed,
    /// These streams have been given up for silent.
    Stale,
    /// Something that the appliance has done, for `feed_events`.
    Note,
    /// The payload is how many inputs are missing here.
    Gap,
    /// Part of what a poll has loaded, or something that has happened to one.
    Poll,
    /// An order for a stream, or some of its history.
    Stream,
    /// The venue's inputs come by way of Kafka, and have begun to come late if the payload is `1`, or have ceased to.
    Delayed,
    /// Only in recordings, as are the rest. It opens a file, and is no input.
    Start,
    /// Part of the state that the file begins with. It is no input either.
    State,
    /// A reload.
    Config,
    /// A clean stop.
    End,
}

impl Kind {
    /// In the order of their numbers, which has the commonest first.
    const NAMES: [(Kind, &str); 20] = [
        (Kind::Recv, "recv"),
        (Kind::Open, "open"),
        (Kind::Close, "close"),
        (Kind::Sent, "sent"),
        (Kind::Http, "http"),
        (Kind::Tick, "tick"),
        (Kind::Failed, "failed"),
        (Kind::Refused, "refused"),
        (Kind::Listings, "listings"),
        (Kind::Subscribed, "subscribed"),
        (Kind::Stale, "stale"),
        (Kind::Note, "note"),
        (Kind::Gap, "gap"),
        (Kind::Poll, "poll"),
        (Kind::Stream, "stream"),
        (Kind::Delayed, "delayed"),
        (Kind::Start, "start"),
        (Kind::State, "state"),
        (Kind::Config, "config"),
        (Kind::End, "end"),
    ];

    fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// The inverse of `as u8`.
    pub fn numbered(number: u8) -> Option<Self> {
        Self::NAMES.get(usize::from(number)).map(|entry| entry.0)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

const _: () = {
    let mut number = 0;
    while number < Kind::NAMES.len() {
        assert!(Kind::NAMES[number].0 as usize == number, "the names are not in the order of the kinds");
        number += 1;
    }
};

/// One input: a line of a capture, or the same thing as it arrives live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// Nanoseconds since the epoch, on the local clock.
    pub recv_time: i64,
    pub venue: &'a str,
    pub connection: u32,
    pub kind: Kind,
    pub payload: &'a str,
}

impl Line<'_> {
    /// How many event ids it stands for.
    pub fn event_ids(&self) -> u64 {
        match self.kind {
            Kind::Gap => self.payload.parse::<u32>().map_or(1, |count| count.max(1).into()),
            Kind::Start | Kind::State => 0,
            _ => 1,
        }
    }

    /// Writes the line and its newline. A payload with control characters other than tabs is quoted.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{}\t{}\t{}\t{}", self.recv_time, self.venue, self.connection, self.kind.name())?;
        // Without an early way out, this loop takes many bytes at once.
        if self.payload.bytes().fold(false, |found, byte| found | (byte < b' ' && byte != b'\t')) {
            return writeln!(out, "{QUOTED}\t{}", serde_json::Value::from(self.payload));
        }
        writeln!(out, "\t{}", self.payload)
    }
}
