//! One request of a poll, from asking to pieces for the shards. It blocks, so it runs on a thread of its own.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::fetch::{self, Content, Server, Stamp};
use super::late::Seen;
use super::mapping::{Format, Record, Reply, Target};
use super::pieces::{Cutter, Piece};
use super::secrets::Secrets;
use super::template::Placeholders;
use super::{Fault, Member, Poll, Source, fresh};
use crate::market::{EventKind, MINUTE, Watermark};

/// For how long a row that was left out counts against a poll that has loaded none since.
const LATE_FOR: i64 = MINUTE;

pub struct Load {
    pub poll: Arc<Poll>,
    /// Places in the poll's members.
    pub(super) members: Range<usize>,
    /// One for each of them.
    pub(super) watermarks: Vec<Watermark>,
    pub(super) memory: Memory,
    /// What to ask from, if nothing has been loaded.
    pub(super) start: i64,
    /// The time of day.
    pub(super) now: i64,
}

/// What one load leaves for the next of the same request.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    since: Option<i64>,
    pub stamp: Option<Stamp>,
    /// For each member, from its first reply on. Empty at first.
    seen: Vec<Option<Seen>>,
    /// The core has the quotes, and takes them for valid.
    pub is_quoted: bool,
}

#[derive(Debug)]
pub struct Outcome {
    pub(super) pieces: VecDeque<Piece>,
    pub(super) memory: Memory,
    /// The next page is waiting.
    pub(super) has_more: bool,
}

impl Memory {
    /// The place of a member whose new rows are being left out.
    pub fn late_member(&self, time_of_day: i64) -> Option<usize> {
        self.seen.iter().position(|seen| seen.as_ref().and_then(|it| it.dropped_at) > Some(time_of_day - LATE_FOR))
    }

    /// Part of a reply has been loaded, of which this knows nothing.
    pub fn interrupt(&mut self) {
        self.seen.fill(None);
        self.is_quoted = true;
    }
}

impl Load {
    /// The first of a poll that has never run, for each of its requests.
    pub fn first(poll: &Arc<Poll>, now: i64) -> impl Iterator<Item = Self> {
        poll.requests().map(move |members| {
            let (watermarks, memory) = (vec![Watermark::default(); members.len()], Memory::default());
            Self { poll: poll.clone(), members, watermarks, memory, start: 0, now }
        })
    }

    pub(super) fn members(&self) -> &[Member] {
        &self.poll.members[self.members.clone()]
    }

    /// A poll of a server needs the `server`.
    pub fn run(&self, server: Option<&impl Server>) -> Result<Outcome, Fault> {
        let secrets = Secrets::of(&self.poll.source)?;
        let outcome = self.fetch(server.map(|it| it as _), &secrets).and_then(|content| match content {
            Some(content) => self.digest(&content, &secrets),
            None => Ok(Outcome { pieces: VecDeque::new(), memory: self.memory.clone(), has_more: false }),
        });
        outcome.map_err(|fault| secrets.conceal(fault))
    }

    /// The payloads that it would give, if `bytes` were the reply.
    pub fn payloads_for(&self, bytes: &[u8]) -> Result<Vec<String>, Fault> {
        let (content, secrets) = (Content { bytes: bytes.to_vec(), stamp: None }, Secrets::default());
        let outcome = self.digest(&content, &secrets).map_err(|fault| secrets.conceal(fault))?;
        Ok(outcome.pieces.into_iter().map(|piece| piece.payload).collect())
    }

    /// Without a load to go by, it is the time from which no member would miss a row.
    fn since(&self) -> i64 {
        let loaded = self.watermarks.iter().filter_map(|it| it.time).min();
        self.memory.since.or(loaded.min(Some(self.now))).unwrap_or(self.start)
    }

    /// Whether the source is a file to which lines are added.
    fn is_log(&self) -> bool {
        let Poll { source, mapping, .. } = &*self.poll;
        source.endpoint().is_none() && mapping.format == Format::Csv && !self.poll.is_standing()
    }

    pub(super) fn fetch(&self, server: Option<&dyn Server>, secrets: &Secrets) -> Result<Option<Content>, Fault> {
        let values = Placeholders { symbol: &self.members()[0].spelling, since: self.since(), secrets };
        match (&self.poll.source, server) {
            (Source::Http(endpoint), Some(server)) => fetch::from_server(&self.poll, endpoint, server, &values),
            (Source::Http(_), None) => Err(Fault::failed("only `run` polls a server")),
            (Source::Topic(_), _) => Err(Fault::failed("a topic has no loads")),
            (Source::File { folder, path }, _) => {
                fetch::from_file(&folder.join(path.path(&values)), self.memory.stamp, self.is_log())
            }
        }
    }

    pub(super) fn read(&self, bytes: &[u8], secrets: &Secrets) -> Result<Reply, Fault> {
        let read_by = self.now + self.poll.timeout;
        let mut reply = self.poll.mapping.read(bytes, self.is_log(), self.members(), secrets, read_by)?;
        let goes_on = self.poll.source.has_since() && self.watermarks.iter().any(|it| it.time.is_some());
        if self.poll.is_standing() && reply.records.iter().all(Vec::is_empty) && !goes_on {
            return Err(Fault::refused(format!("none of the reply's {} rows is of the poll's symbols", reply.rows)));
        }
        for (records, member) in reply.records.iter_mut().zip(self.members()) {
            fresh::sort(records);
            if self.poll.mapping.time.is_none() {
                records.dedup_by_key(|record| record.mark);
                if records.len() > 1 {
                    return Err(Fault::refused(format!("{} has several rows, and the poll no `time`", member.symbol)));
                }
            }
        }
        Ok(reply)
    }

    fn digest(&self, Content { bytes, stamp }: &Content, secrets: &Secrets) -> Result<Outcome, Fault> {
        let mut reply = self.read(bytes, secrets)?;
        let mut pieces = VecDeque::from_iter(self.absences(&mut reply)?);
        let seen = self.report_late(&reply, &mut pieces);
        pieces.extend(self.losses(&reply));
        pieces.extend(self.rows(&reply));
        if reply.has_open_line && stamp.is_some() {
            let detail = "the file's last line has no line break, and is left out until it gets one";
            pieces.push_back(Piece::event(&self.poll, self.members(), EventKind::Late, detail));
        }
        let newest = reply.records.iter().filter_map(|records| records.last()?.time).max();
        let is_full = self.poll.page_rows.is_some_and(|rows| reply.rows >= rows);
        // Asking from a time that is yet to come would hide the rows until then.
        let reached = if is_full { newest } else { newest.min(Some(self.now)) };
        let since = self.poll.source.has_since().then(|| self.since().max(reached.unwrap_or(0)));
        let has_more = is_full && since > Some(self.since());
        if is_full && !has_more {
            let detail = "a whole page does not get past the last time loaded, so later rows are out of reach";
            pieces.push_back(Piece::event(&self.poll, self.members(), EventKind::Overflow, detail));
        }
        Ok(Outcome { pieces, memory: Memory { since, stamp: *stamp, seen, is_quoted: true }, has_more })
    }

    /// Reports the symbols that the source lacks. Where it had a standing value of one, nulls take its place.
    fn absences(&self, reply: &mut Reply) -> Result<Option<Piece>, Fault> {
        let (poll, mut absent) = (&self.poll, Vec::new());
        for ((records, member), watermark) in reply.records.iter_mut().zip(self.members()).zip(&self.watermarks) {
            if !records.is_empty() || poll.source.has_since() {
                continue;
            }
            let is_first = self.memory.seen.is_empty();
            let is_news = match watermark.marks.last() {
                Some(last) if poll.mapping.time.is_none() => {
                    records.extend(poll.mapping.nulls()?);
                    is_first || records.iter().any(|nulls| nulls.mark != *last)
                }
                last => is_first && last.is_none(),
            };
            absent.extend(is_news.then_some(member.spelling.as_str()));
        }
        let detail = format!("the source has no row of {:.150}", absent.join(", "));
        Ok((!absent.is_empty()).then(|| Piece::event(poll, self.members(), EventKind::Unlisted, &detail)))
    }

    /// Reports the new rows that are from before the watermark. A first reply only shows what the source has.
    fn report_late(&self, reply: &Reply, pieces: &mut VecDeque<Piece>) -> Vec<Option<Seen>> {
        let mut all = self.memory.seen.clone();
        all.resize(self.members.len(), None);
        for (place, (records, seen)) in reply.records.iter().zip(&mut all).enumerate() {
            let (loaded, newest) = (self.watermarks[place].time, records.last().and_then(|last| last.time));
            // Further pages, or the rest of a file that is being written, may have more of what an earlier run loaded.
            let is_partial = newest < loaded && (self.poll.source.has_since() || records.is_empty());
            let is_first = seen.is_none();
            if is_first && is_partial {
                continue;
            }
            let seen = seen.get_or_insert_default();
            if let late @ 1.. = seen.take(records, loaded.filter(|_| !is_first)) {
                let detail = format!("{late} rows have appeared from before the last time loaded, and are left out");
                pieces.push_back(Piece::event(&self.poll, &self.members()[place..=place], EventKind::Late, &detail));
                seen.dropped_at = Some(self.now);
            }
            seen.dropped_at.take_if(|_| newest > loaded);
        }
        all
    }

    /// A server that gives only its latest trades may have had more since the last load than one reply holds.
    fn losses(&self, reply: &Reply) -> impl Iterator<Item = Piece> {
        let (Poll { source, mapping, .. }, mut cutter) = (&*self.poll, Cutter::new("lost", &self.poll));
        let oldest = reply.records.iter().filter_map(|records| records.first()?.time).min();
        let loaded = self.watermarks.iter().filter_map(|it| it.time).max();
        // It may begin among the trades of the last time, after those that were loaded.
        let has_last_trade = reply.records.iter().zip(&self.watermarks).any(|(records, watermark)| {
            let mut of_last_time = records.iter().take_while(|record| record.time == watermark.time);
            of_last_time.any(|record| watermark.marks.contains(&record.mark))
        });
        if let Some((from, to)) = loaded.zip(oldest).filter(|(from, to)| from < to || (from == to && !has_last_trade))
            && matches!(mapping.target, Target::Trades { .. })
            && source.endpoint().is_some()
            && !source.has_since()
        {
            self.members().iter().for_each(|member| cutter.push(member, &format!("\t{from}\t{to}"), None));
        }
        cutter.finish()
    }

    /// The new rows of all members, in order of time.
    fn rows(&self, reply: &Reply) -> impl Iterator<Item = Piece> {
        let target = &self.poll.mapping.target;
        let [mut rows, mut again] = ["", "-again"].map(|end| Cutter::new(&[target.word(), end].concat(), &self.poll));
        let mut new: Vec<(&Member, &Record)> = Vec::new();
        for ((records, member), watermark) in reply.records.iter().zip(self.members()).zip(&self.watermarks) {
            let own = fresh::new_rows(records, watermark, target);
            let needs_quote = matches!(target, Target::Quotes { .. }) && !self.memory.is_quoted && own.is_empty();
            if let Some(last) = records.last().filter(|last| needs_quote && last.time == watermark.time) {
                again.push(member, &last.fields, None);
            }
            new.extend(own.into_iter().map(|record| (member, record)));
        }
        new.sort_by_key(|(_, record)| record.time);
        new.into_iter().for_each(|(member, it)| rows.push(member, &it.fields, Some((it.time, it.mark))));
        again.finish().chain(rows.finish())
    }
}
