//! Makes messages of a shard's inputs. Each has a stamp, and then lines of a capture.

use std::collections::BTreeMap;
use std::io::Write;

use super::{Flight, Outflow, Outgoing};
use crate::capture::{Kind, Line};
use crate::config::Config;
use crate::market::{Channel, SECOND};
use crate::os::system_time;
use crate::recording::{self, Inputs, Tap};
use crate::venue::{Stream, Wanted};

/// Half of what a broker takes by default. Only a longer line is spread over several messages.
const MESSAGE_BYTES: usize = 512 << 10;

/// Begins a line that repeats a venue's list of instruments, for a follower that has joined since. In a capture it is
/// a comment.
pub(super) const AGAIN: &str = "#again\t";
const LISTINGS_EVERY: i64 = SECOND;

const OVERFLOW: &str = "the `buffer` was full";

/// Where a message stands in what one shard forwards. It is the message's first line, and not a header, as the
/// client library panics on a stranger's header whose name is not UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub shard: u8,
    /// When the appliance started.
    pub run: u64,
    pub number: u64,
    /// It does not begin in the middle of one.
    pub begins_line: bool,
}

impl Stamp {
    const START: &str = "#forwarded ";

    fn write(&self, out: &mut Vec<u8>) {
        let (Self { shard, run, number, .. }, start) = (self, if self.begins_line { "line" } else { "rest" });
        let _ = writeln!(out, "{}{shard} {run} {number} {start}", Self::START);
    }

    /// With what follows it.
    pub fn split_off(value: &[u8]) -> Option<(Self, &[u8])> {
        let value = value.strip_prefix(Self::START.as_bytes())?;
        let end = memchr::memchr(b'\n', value)?;
        let mut words = str::from_utf8(&value[..end]).ok()?.split(' ');
        let [Some(shard), Some(run), Some(number), Some(start @ ("line" | "rest")), None] =
            std::array::from_fn(|_| words.next())
        else {
            return None;
        };
        let (shard, run, number) = (shard.parse().ok()?, run.parse().ok()?, number.parse().ok()?);
        Some((Self { shard, run, number, begins_line: start == "line" }, &value[end + 1..]))
    }
}

/// Those whose lines end in `text`.
pub(super) fn inputs_in(text: &[u8]) -> u64 {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.filter(|line| line.ends_with(b"\n") && !line.starts_with(b"#")).count() as u64
}

pub struct Forwarder {
    lanes: Vec<Lane>,
    /// The lane to try first, so that a busy shard starves no other.
    turn: usize,
    value: Vec<u8>,
}

struct Lane {
    inputs: Inputs,
    /// That of the next message.
    stamp: Stamp,
    key: String,
    script: Script,
    /// How much of the script has been sent.
    sent: usize,
    /// How many of the inputs that the ring had no room for have been reported.
    overflow: u64,
}

/// The lines that are being sent.
#[derive(Default)]
struct Script {
    text: Vec<u8>,
    times: [i64; 2],
    instruments: Vec<Wanted>,
    /// The last of each venue.
    listings: BTreeMap<String, String>,
    listed_at: i64,
}

impl Forwarder {
    /// With each shard's tap, whose ring has `ring_bytes`.
    pub fn new(config: &Config, ring_bytes: usize) -> (Self, Vec<Tap>) {
        let now = system_time();
        let lane = |shard: usize| {
            let (tap, inputs) = recording::tap(ring_bytes);
            let stamp = Stamp { shard: shard as u8, run: now as u64, number: 0, begins_line: true };
            let script = Script { instruments: config.wanted(Some(shard)), times: [now; 2], ..Script::default() };
            (Lane { inputs, stamp, key: shard.to_string(), script, sent: 0, overflow: 0 }, tap)
        };
        let (lanes, taps) = (0..config.shards.len()).map(lane).unzip();
        (Self { lanes, turn: 0, value: Vec::new() }, taps)
    }
}

impl Outflow for Forwarder {
    const LINGER_MS: u64 = 1;

    fn next(&mut self, flight: &Flight) -> Option<Outgoing<'_>> {
        let count = self.lanes.len();
        let place = (self.turn..self.turn + count).map(|it| it % count).find(|&it| self.lanes[it].fill(flight))?;
        let Lane { stamp, key, script, sent, .. } = &mut self.lanes[place];
        let rest = &script.text[*sent..];
        let most = &rest[..rest.len().min(MESSAGE_BYTES)];
        let text = memchr::memrchr(b'\n', most).map_or(most, |end| &most[..=end]);
        self.value.clear();
        stamp.write(&mut self.value);
        self.value.extend_from_slice(text);
        let Stamp { shard, number, .. } = *stamp;
        (stamp.number, stamp.begins_line) = (number + 1, text.ends_with(b"\n"));
        (self.turn, *sent) = (place + 1, *sent + text.len());
        Some(Outgoing { key: key.as_bytes(), value: &self.value, shard, number, times: script.times })
    }

    fn abandon(&mut self, flight: &Flight, why: &str) {
        for lane in &mut self.lanes {
            while lane.fill(flight) {
                let Script { text, times, .. } = &lane.script;
                flight.miss(lane.stamp.shard, inputs_in(&text[lane.sent..]), 0..0, *times, why);
                lane.sent = text.len();
            }
        }
    }
}

impl Lane {
    /// Says whether there is something to send.
    fn fill(&mut self, flight: &Flight) -> bool {
        let script = &mut self.script;
        if self.sent < script.text.len() {
            return true;
        }
        self.sent = 0;
        script.text.clear();
        // One huge message must not keep its memory for good.
        script.text.shrink_to(MESSAGE_BYTES);
        let has_ended = self.inputs.is_abandoned();
        while script.text.len() < MESSAGE_BYTES / 2
            && let Some((head, line)) = self.inputs.take()
        {
            let reloads = match line.kind {
                Kind::Config => 1,
                Kind::Gap if head.missing > 0 => {
                    let (missing, times) = (u64::from(head.missing), [script.times[1], line.recv_time]);
                    flight.miss(self.stamp.shard, missing, 0..0, times, OVERFLOW);
                    self.overflow += missing;
                    script.push(&Line { payload: &missing.to_string(), ..line });
                    head.missing_reloads
                }
                // Streams are the follower's own.
                Kind::Stream | Kind::End => 0,
                _ => {
                    script.push(&line);
                    0
                }
            };
            for (setup, _) in self.inputs.setups.try_iter().take(reloads.into()) {
                script.reload(head.recv_time, setup.instruments);
            }
        }
        // No input has come to end the last gap.
        if let (true, missing @ 1..) = (has_ended && script.text.is_empty(), self.inputs.dropped() - self.overflow) {
            flight.miss(self.stamp.shard, missing, 0..0, [script.times[1], system_time()], OVERFLOW);
            self.overflow += missing;
        }
        !script.text.is_empty()
    }
}

impl Script {
    fn push(&mut self, line: &Line) {
        self.times = [if self.text.is_empty() { line.recv_time } else { self.times[0] }, line.recv_time];
        let _ = line.write(&mut self.text);
        if line.kind == Kind::Listings {
            self.listings.insert(line.venue.to_owned(), line.payload.to_owned());
        }
        if line.recv_time - self.listed_at >= LISTINGS_EVERY {
            self.listed_at = line.recv_time;
            for (venue, payload) in &self.listings {
                self.text.extend_from_slice(AGAIN.as_bytes());
                let _ = Line { venue, connection: 0, kind: Kind::Listings, payload, ..*line }.write(&mut self.text);
            }
        }
    }

    /// Nothing else would tell a follower that the book of an instrument that is removed here has stopped.
    fn reload(&mut self, recv_time: i64, instruments: Vec<Wanted>) {
        let kept: foldhash::HashSet<_> = instruments.iter().map(|it| it.name.id()).collect();
        for Wanted { name, aggregated_trades, polled } in std::mem::replace(&mut self.instruments, instruments) {
            if !polled && !kept.contains(&name.id()) && crate::venue::index_of(&name.venue).is_some() {
                let trades = Channel::Trades { aggregated: aggregated_trades };
                let channels = [Channel::Depth, Channel::Quotes, trades, Channel::Funding];
                let payload = &Stream::list(&channels.map(|channel| Stream { symbol: name.symbol.clone(), channel }));
                self.push(&Line { recv_time, venue: &name.venue, connection: 0, kind: Kind::Stale, payload });
            }
        }
    }
}
