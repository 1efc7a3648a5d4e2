//! A followed topic, whose messages are the lines of a capture. Wherever one may be missing the core gets a `gap`, so
//! that its books are invalid and not wrong.

use std::collections::VecDeque;

use super::forward::{AGAIN, Stamp};
use super::{Batch, Consumed, Inflow, Ledger};
use crate::capture::{self, Kind, Line, MAX_LINE_BYTES};
use crate::market::{MINUTE, POLL_VENUE, Recent};
use crate::venue;

/// How many of a forwarder's earlier runs are known for what they are.
const RUNS_REMEMBERED: usize = 16;

pub struct Follower {
    /// By shard.
    lanes: Vec<Lane>,
    /// Some message has had a stamp, so the topic is a forwarder's.
    is_forwarded: bool,
}

#[derive(Default)]
struct Lane {
    batch: Batch,
    last_stamp: Option<Stamp>,
    past_runs: VecDeque<u64>,
    /// The start of a line whose end has yet to come. `None` while the rest of a line is being passed over.
    unfinished: Option<Vec<u8>>,
    /// The run before this one has published the lines up to this time.
    published_until: i64,
    /// The last line that was passed on, without its payload.
    last: Option<Line<'static>>,
    /// The core has had a gap, and no line since.
    is_broken: bool,
    /// The venues whose lists of instruments the core has.
    listed: Vec<&'static str>,
    /// Of the lines that came without a stamp.
    recent: Recent,
}

impl Follower {
    /// For each shard, up to which receive time its lines are repeats.
    pub fn new(published_until: &[i64]) -> Self {
        let lane = |(shard, &published_until)| Lane { batch: Batch::new(shard), published_until, ..Lane::default() };
        Self { lanes: published_until.iter().enumerate().map(lane).collect(), is_forwarded: false }
    }

    fn route(&mut self, message: &Consumed, now: i64, ledger: &Ledger) -> Result<(), String> {
        let Some((stamp, text)) = Stamp::split_off(message.value) else {
            if self.is_forwarded {
                return Err("it is not from the forwarder".into());
            }
            // Each shard picks its own instruments.
            for lane in &mut self.lanes {
                message.value.split(|&byte| byte == b'\n').for_each(|line| lane.take_line(line, message, now, ledger));
            }
            return Ok(());
        };
        self.is_forwarded = true;
        let lane = self.lanes.get_mut(usize::from(stamp.shard));
        let lane =
            lane.ok_or_else(|| format!("it is of shard {}; give both appliances the same shards", stamp.shard))?;
        if lane.admits(stamp, message, ledger) {
            lane.take_text(text, message, now, ledger);
        }
        Ok(())
    }
}

impl Inflow for Follower {
    fn take(&mut self, message: &Consumed, now: i64, ledger: &Ledger) {
        // If it was a forwarder's after all, the next number shows that.
        if let Err(why) = self.route(message, now, ledger) {
            ledger.report_gap(1, "refused", &format!("{} is refused: {why}", message.place()));
        }
    }

    fn lose(&mut self, why: &str) {
        for lane in &mut self.lanes {
            (lane.last_stamp, lane.unfinished) = (None, None);
            lane.break_off(why);
        }
    }

    /// Nothing is lost by waiting, and the feed thread flags the rows as lagging.
    fn interrupt(&mut self, _: &str) {}

    fn batches(&mut self) -> Vec<Batch> {
        let batches = self.lanes.iter_mut().map(|lane| &mut lane.batch).filter(|batch| !batch.is_empty());
        batches.map(|batch| std::mem::replace(batch, Batch::new(batch.shard))).collect()
    }
}

impl Lane {
    /// Whether the message is new.
    fn admits(&mut self, stamp: Stamp, message: &Consumed, ledger: &Ledger) -> bool {
        let is_behind = |last: Stamp| last.run == stamp.run && stamp.number <= last.number;
        if self.past_runs.contains(&stamp.run) || self.last_stamp.is_some_and(is_behind) {
            ledger.count(|stats| stats.repeats += super::forward::inputs_in(message.value));
            return false;
        }
        match self.last_stamp.replace(stamp) {
            Some(last) if last.run != stamp.run => {
                self.past_runs.truncate(RUNS_REMEMBERED - 1);
                self.past_runs.push_front(last.run);
                self.lose(stamp.number, "the forwarder has restarted", message, ledger);
                self.unfinished = None;
            }
            Some(last) if stamp.number - last.number > 1 => {
                let missing = stamp.number - last.number - 1;
                self.lose(missing, &format!("{missing} of the forwarder's messages are missing"), message, ledger);
                self.unfinished = None;
            }
            _ => {}
        }
        if stamp.begins_line && self.unfinished.replace(Vec::new()).is_some_and(|start| !start.is_empty()) {
            self.lose(1, "a line has no end", message, ledger);
        }
        true
    }

    fn take_text(&mut self, text: &[u8], message: &Consumed, now: i64, ledger: &Ledger) {
        for part in text.split_inclusive(|&byte| byte == b'\n') {
            let (is_whole, start) = (part.ends_with(b"\n"), self.unfinished.take());
            match start {
                Some(start) if start.is_empty() && is_whole => self.take_line(part, message, now, ledger),
                Some(mut line) => {
                    line.extend_from_slice(part);
                    if is_whole || line.len() as u64 >= MAX_LINE_BYTES {
                        self.take_line(&line, message, now, ledger);
                    } else {
                        self.unfinished = Some(line);
                    }
                }
                None => {}
            }
            if is_whole {
                self.unfinished = Some(Vec::new());
            }
        }
    }

    fn take_line(&mut self, bytes: &[u8], message: &Consumed, now: i64, ledger: &Ledger) {
        if let Err(why) = self.read_line(bytes, now, ledger) {
            self.lose(1, &why, message, ledger);
        }
    }

    fn read_line(&mut self, bytes: &[u8], now: i64, ledger: &Ledger) -> Result<(), String> {
        if bytes.len() as u64 >= MAX_LINE_BYTES {
            return Err(format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20));
        }
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| "a line is not UTF-8")?;
        let (is_again, text) = text.strip_prefix(AGAIN).map_or((false, text), |line| (true, line));
        if !capture::is_input(text) {
            return Ok(());
        }
        let unquoted = capture::unquote(text).transpose()?;
        let line = capture::parse(text, unquoted.as_deref())?;
        let Some(venue) = venue_of(&line)? else { return Ok(()) };
        if line.recv_time > now + MINUTE {
            return Err("a line's time is over a minute ahead of the clock".into());
        }
        if is_again && self.listed.contains(&venue) {
            return Ok(());
        }
        let (time, is_stamped) = (self.last.map_or(0, |last| last.recv_time), self.last_stamp.is_some());
        if (self.last.is_none() && line.recv_time <= self.published_until) || (!is_stamped && self.recent.has(text)) {
            ledger.count(|stats| stats.repeats += u64::from(!is_again));
            return Ok(());
        }
        if !is_stamped {
            if line.recv_time < time {
                return Err("a line is older than the one before it".into());
            }
            self.recent.add(text);
        }
        if line.kind == Kind::Gap {
            return Err(format!("{:.20} inputs were left out before they got to the topic", line.payload));
        }
        if line.kind == Kind::Listings && !self.listed.contains(&venue) {
            self.listed.push(venue);
        }
        // A forwarder's clock can be set back between two of its runs.
        let (recv_time, Line { connection, kind, .. }) = (line.recv_time.max(time), line);
        let head = Line { recv_time, venue, connection, kind, payload: "" };
        self.batch.push(head, line.payload);
        (self.last, self.is_broken) = (Some(head), false);
        Ok(())
    }

    fn lose(&mut self, missed: u64, why: &str, message: &Consumed, ledger: &Ledger) {
        let detail = format!("at {}: {why}", message.place());
        ledger.report_gap(missed, "lost", &detail);
        self.break_off(&detail);
    }

    fn break_off(&mut self, why: &str) {
        self.listed.clear();
        if let Some(last) = self.last.filter(|_| !std::mem::replace(&mut self.is_broken, true)) {
            self.batch.push(Line { connection: 0, kind: Kind::Failed, ..last }, &format!("Kafka: {why}"));
            self.batch.push(Line { connection: 0, kind: Kind::Gap, ..last }, "some");
        }
    }
}

/// `None` for a line that is about the appliance that wrote it, and not about the market.
fn venue_of(line: &Line) -> Result<Option<&'static str>, String> {
    match (line.kind, line.venue) {
        (Kind::Stream | Kind::Delayed | Kind::Start | Kind::State | Kind::Config | Kind::End, _) => Ok(None),
        (Kind::Poll | Kind::Tick | Kind::Failed | Kind::Note | Kind::Gap, POLL_VENUE) => Ok(Some(POLL_VENUE)),
        (_, name) => {
            venue::names().find(|known| *known == name).map(Some).ok_or_else(|| format!("unknown venue `{name:.40}`"))
        }
    }
}
