//! Does for a core what the decoder and the feed thread do live: makes messages of records, and lets time pass.

use std::sync::Arc;

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::{History, Run};
use crate::market::{
    BookUpdate, DAY, Envelope, Event, EventKind, GROUP_VENUE, InstrumentName, Listing, MILLISECOND, Message,
    MessageKind, Notice, Sequence, Slot, Span, Trade,
};
use crate::pipeline::{Core, Output, Plan};
use crate::research::Day;
use crate::research::import::{Datum, Record};
use crate::research::store::Series;
use crate::state::Imported;
use crate::venue::HISTORY;

/// Event ids count the time of day in steps of 64 ns, as a live run's first does, and so depend on no earlier file.
#[inline(always)]
fn next_event_id(last: u64, recv_time: i64) -> u64 {
    (last + 1).max(recv_time as u64 / 64)
}

impl Imported for Record {
    #[inline(always)]
    fn trade(&self) -> Option<&Trade> {
        match &self.datum {
            Datum::Trade(trade) if trade.time == self.recv_time => Some(trade),
            _ => None,
        }
    }

    #[inline(always)]
    fn event_id(before: u64, records: &[Self]) -> u64 {
        records.iter().fold(before, |id, record| next_event_id(id, record.recv_time))
    }
}

pub trait Listener {
    /// `output` is what the core has made of `message`.
    fn hear(&mut self, message: &Message, output: &mut Output) -> anyhow::Result<()>;
}

pub struct Driver<'a> {
    history: &'a History,
    plan: Arc<Plan>,
    pub core: Core,
    cursor: Cursor,
    members: Vec<Member>,
    message: Message,
}

/// What a driver needs beside its core to carry on.
#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    event_id: u64,
    time: i64,
    slots: Slot,
    /// By member.
    series: Vec<Position>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    slot: Option<Slot>,
    /// 0 where ids have no order.
    trade_id: u64,
    /// When that trade was received.
    trade_time: i64,
    /// Of quotes, and of the book. Times stand in for them, but never fall.
    update_ids: [u64; 2],
}

impl Position {
    fn note(&mut self, trade: &Trade, recv_time: i64) {
        self.trade_time = recv_time;
        self.trade_id = if trade.ids_used > 0 { trade.id } else { 0 };
    }
}

struct Member {
    name: InstrumentName,
    takes_mids: bool,
    /// Which file its last trade, quote and book came from.
    sources: [Option<usize>; 3],
}

impl<'a> Driver<'a> {
    /// `names` are its members, groups first.
    pub fn new(history: &'a History, plan: &Arc<Plan>, names: &[InstrumentName]) -> Self {
        let member = |name: &InstrumentName| {
            let takes_mids = history.instruments.get(name) == Some(&Series::Mids);
            Member { name: name.clone(), takes_mids, sources: [None; 3] }
        };
        let cursor = Cursor { series: vec![Position::default(); names.len()], ..Cursor::default() };
        let (members, message) = (names.iter().map(member).collect(), Message::default());
        Self { history, plan: plan.clone(), core: Core::new(Vec::new()), cursor, members, message }
    }

    pub fn save(&self) -> anyhow::Result<Vec<u8>> {
        let mut saved = rmp_serde::to_vec_named(&self.cursor)?;
        saved.extend(self.core.save()?);
        Ok(saved)
    }

    /// From what a driver of the same plan and members has saved.
    pub fn restore(&mut self, mut saved: &[u8]) -> anyhow::Result<()> {
        let cursor = rmp_serde::from_read(&mut saved)?;
        (self.core, self.cursor) = (Core::restore(saved)?, cursor);
        Ok(())
    }

    /// Of the last message. 0 before the first.
    pub fn time(&self) -> i64 {
        self.cursor.time
    }

    /// `records` are of `run`, and of one member.
    pub fn play(
        &mut self,
        member: usize,
        mut records: &[Record],
        run: &Run,
        listener: &mut impl Listener,
    ) -> anyhow::Result<()> {
        while let Some(record) = records.first() {
            if self.has_timer_before(record.recv_time) {
                // A run may end at midnight, and would then not know.
                if Day::of(record.recv_time) == Day::of(self.cursor.time) {
                    self.foretell_loss(member, &record.datum, listener)?;
                }
                self.pass_time(record.recv_time, listener)?;
            }
            let skimmed = self.skim(member, records, run, listener)?;
            if skimmed == 0 {
                self.send_record(member, record, run, listener)?;
            }
            records = &records[skimmed.max(1)..];
        }
        Ok(())
    }

    #[inline(always)]
    fn has_timer_before(&mut self, time: i64) -> bool {
        self.core.next_deadline() < time && {
            self.core.state.drop_spent_timer();
            self.core.next_deadline() < time
        }
    }

    /// Gives the core as many of the first records as it can take in one call. The listener gets no message of them.
    #[inline(always)]
    fn skim(
        &mut self,
        member: usize,
        records: &[Record],
        run: &Run,
        listener: &mut impl Listener,
    ) -> anyhow::Result<usize> {
        let Some(slot) =
            self.cursor.series[member].slot.filter(|_| self.members[member].sources[0] == Some(run.source))
        else {
            return Ok(0);
        };
        let (taken, output) = self.core.skim(&self.plan, slot, records, &mut self.cursor.event_id);
        if let Some(Record { datum: Datum::Trade(last), .. }) = records[..taken].last() {
            self.cursor.time = last.time;
            self.cursor.series[member].note(last, last.time);
            listener.hear(&self.message, output)?;
        }
        Ok(taken)
    }

    fn send_record(
        &mut self,
        member: usize,
        record: &Record,
        run: &Run,
        listener: &mut impl Listener,
    ) -> anyhow::Result<()> {
        let (part, kind, time) = match record.datum {
            Datum::Trade(ref trade) => (0, MessageKind::Trade, trade.time),
            Datum::Quote { time, .. } => (1, MessageKind::Quote, time),
            Datum::Book { time, depth, .. } => (2, depth.map_or(MessageKind::Delta, |_| MessageKind::Snapshot), time),
        };
        self.begin(record.recv_time, Some(time), kind);
        if self.members[member].sources[part] != Some(run.source) {
            self.change_file(member, part, run.source, record)?;
        }
        let (position, Message { events, levels, .. }) = (&mut self.cursor.series[member], &mut self.message);
        let slot = position.slot.unwrap_or_default();
        let mut next_id = |of: usize| {
            position.update_ids[of] = position.update_ids[of].max(time as u64);
            position.update_ids[of]
        };
        match record.datum {
            Datum::Trade(trade) => {
                position.note(&trade, record.recv_time);
                events.push(Event::ImportedTrade(slot, trade));
            }
            Datum::Quote { top, .. } => {
                events.push(Event::Quote { slot, time: Some(time), update_id: next_id(0), top })
            }
            Datum::Book { bids, asks, depth, .. } => {
                let [bids, asks] = [bids, asks].map(|side| {
                    let start = levels.len() as u32;
                    levels.extend_from_slice(&run.levels[side.start as usize..side.end as usize]);
                    Span { start, end: levels.len() as u32 }
                });
                let update = BookUpdate { time: Some(time), update_id: next_id(1), checksum: None, bids, asks };
                events.push(match depth {
                    Some(depth) => Event::Snapshot { slot, update, sequence_id: None, depth },
                    None => Event::Delta { slot, update, sequence: Sequence::Unnumbered },
                });
            }
        }
        if self.members[member].takes_mids {
            events.push(Event::Mid(slot));
        }
        self.send(listener)
    }

    /// Lets the time from the last record to `limit` pass. A whole day without a record cannot be told from a missing
    /// file, so it counts as an interruption, from when the bars of the day before have closed.
    pub fn pass_time(&mut self, limit: i64, listener: &mut impl Listener) -> anyhow::Result<()> {
        let next_day = Day(Day::of(self.cursor.time).0 + 1);
        if self.cursor.slots > 0 && limit >= next_day.end() {
            let time = next_day.start() + (self.plan.longest_grace() + 1).min(DAY - 1);
            self.tick_until(time, listener)?;
            self.begin(time, None, MessageKind::Other);
            let detail = format!("there is no input on {next_day}");
            let notice = |slot| {
                Event::Notice(Box::new(Notice { slot: Some(slot), kind: EventKind::Gap, detail: detail.clone() }))
            };
            let traded = self.members.iter().zip(&self.cursor.series).filter(|it| it.0.name.venue != GROUP_VENUE);
            self.message.events.extend(traded.filter_map(|it| it.1.slot).map(notice).chain([Event::Interrupted]));
            self.send(listener)?;
        }
        self.tick_until(limit, listener)
    }

    /// Ticks at each moment before `limit` at which something is due, as a live feed's thread would.
    fn tick_until(&mut self, limit: i64, listener: &mut impl Listener) -> anyhow::Result<()> {
        let mut earliest = self.cursor.time + 1;
        while let Some(time) = Some(self.core.next_deadline().max(earliest)).filter(|&time| time < limit) {
            self.begin(time, None, MessageKind::Tick);
            self.send(listener)?;
            // A deadline that a tick has not moved must not be tried every nanosecond.
            earliest = time + if self.core.next_deadline() <= time { MILLISECOND } else { 1 };
        }
        Ok(())
    }

    /// Flushes what is open, a nanosecond after the last message.
    pub fn end(&mut self, listener: &mut impl Listener) -> anyhow::Result<()> {
        self.end_at(self.cursor.time + 1, listener)
    }

    pub fn end_at(&mut self, time: i64, listener: &mut impl Listener) -> anyhow::Result<()> {
        self.begin(time, None, MessageKind::Other);
        self.message.events.push(Event::End);
        self.send(listener)
    }

    /// If the ids show that trades are missing before `next`, the intervals until then must not pass for quiet ones.
    fn foretell_loss(&mut self, member: usize, next: &Datum, listener: &mut impl Listener) -> anyhow::Result<()> {
        let (Datum::Trade(trade), Position { slot: Some(slot), trade_id: last @ 1.., .. }) =
            (next, &self.cursor.series[member])
        else {
            return Ok(());
        };
        let (slot, id) = (*slot, trade.id.saturating_sub(trade.ids_used.into()));
        if trade.ids_used == 0 || id <= *last {
            return Ok(());
        }
        self.begin(self.cursor.time, None, MessageKind::Other);
        self.message.events.push(Event::TradesUpTo { slot, id, time: trade.time, seeds: false });
        self.send(listener)
    }

    #[cold]
    fn change_file(&mut self, member: usize, part: usize, source: usize, record: &Record) -> anyhow::Result<()> {
        let sources = &self.history.sources;
        // Without ids, the trades of a moment that two files share may be the same ones.
        let is_ambiguous = matches!(record.datum, Datum::Trade(trade) if trade.ids_used == 0)
            && self.cursor.series[member].trade_time == record.recv_time;
        if let Some(other) =
            self.members[member].sources[part].replace(source).filter(|&other| other > source || is_ambiguous)
        {
            let [one, other] = [source, other].map(|source| sources[source].file.path.display());
            let (what, name) = (["trades", "quotes", "books"][part], &self.members[member].name);
            let when = crate::market::timestamp(record.recv_time);
            bail!("{one} and {other} both have {what} of {name} around {when}, which could count twice");
        }
        if self.cursor.slots == 0 {
            for group in 0..self.members.iter().filter(|it| it.name.venue == GROUP_VENUE).count() {
                self.list(group, Some(Listing { kind: GROUP_VENUE.to_owned(), ..Listing::blank(Listing::TRADING) }));
            }
        }
        self.list(member, sources[source].survey.instruments[record.instrument as usize].listing.clone());
        Ok(())
    }

    /// Adds the member, if it is new.
    fn list(&mut self, member: usize, mut listing: Option<Listing>) {
        let (Cursor { slots, series, .. }, events) = (&mut self.cursor, &mut self.message.events);
        let slot = *series[member].slot.get_or_insert_with(|| {
            events.push(Event::Added(*slots, Box::new(self.members[member].name.clone())));
            listing.get_or_insert(Listing::blank(Listing::TRADING));
            *slots += 1;
            *slots - 1
        });
        events.extend(listing.map(|listing| Event::Listed(slot, Box::new(listing))));
    }

    #[inline(always)]
    fn begin(&mut self, recv_time: i64, send_time: Option<i64>, kind: MessageKind) {
        let event_id = next_event_id(self.cursor.event_id, recv_time);
        (self.cursor.event_id, self.cursor.time) = (event_id, recv_time);
        self.message.envelope = Envelope { event_id, recv_time, send_time, connection: 0, venue: HISTORY, kind };
        self.message.events.clear();
        self.message.levels.clear();
    }

    #[inline(never)]
    fn send(&mut self, listener: &mut impl Listener) -> anyhow::Result<()> {
        let output = self.core.take(&self.plan, &self.message);
        listener.hear(&self.message, output)
    }
}
