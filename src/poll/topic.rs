//! Turns the messages of a poll's topic into pieces, with each trade and quote once. Nothing here does I/O.

use super::mapping::{Record, Target};
use super::pieces::{Cutter, Piece};
use super::secrets::Secrets;
use super::{Fault, Input, MAX_REPLY_BYTES, Member, Poll, Watermarks, fresh};
use crate::market::{EventKind, Mark, Recent, Watermark};

pub struct Subscriber {
    /// One for each member.
    progress: Vec<Progress>,
    recent: Recent,
    rows: Cutter,
    pieces: Vec<Piece>,
}

struct Progress {
    /// Where an earlier run got to. Rows without an id use up their marks, since two can be alike.
    resumed: Watermark,
    /// Of the last row.
    time: Option<i64>,
    /// The quote that the core takes for valid.
    quote: Option<Mark>,
    /// Trades may be missing since `time`.
    has_loss: bool,
}

/// The rows of a message that were left out.
#[derive(Default)]
pub struct Dropped {
    pub repeats: u64,
    pub late: u64,
}

impl Subscriber {
    pub fn new(poll: &Poll, watermarks: &Watermarks) -> Self {
        let progress = poll.members.iter().map(|member| {
            let resumed = watermarks.get(&(poll.table().to_owned(), member.id)).cloned().unwrap_or_default();
            Progress { time: resumed.time, resumed, quote: None, has_loss: false }
        });
        let rows = Cutter::new(poll.mapping.target.word(), poll);
        Self { progress: progress.collect(), recent: Recent::default(), rows, pieces: Vec::new() }
    }

    /// One bad value refuses the whole message. `now` is the time of day.
    pub fn take(&mut self, poll: &Poll, message: &[u8], now: i64) -> Result<Dropped, String> {
        let secrets = Secrets::default();
        let reply = match message.len() as u64 > MAX_REPLY_BYTES {
            true => Err(Fault::refused(format!("it is larger than {} MiB", MAX_REPLY_BYTES >> 20))),
            false => poll.mapping.read(message, false, &poll.members, &secrets, now),
        };
        let (reply, mut dropped) = (reply.map_err(|fault| secrets.conceal(fault).reason)?, Dropped::default());
        for (place, mut records) in reply.records.into_iter().enumerate() {
            fresh::sort(&mut records);
            records.iter().for_each(|record| self.take_row(poll, place, record, &mut dropped));
        }
        Ok(dropped)
    }

    fn take_row(&mut self, poll: &Poll, place: usize, record: &Record, dropped: &mut Dropped) {
        let (member, progress, is_trade) = (&poll.members[place], &mut self.progress[place], has_trades(poll));
        let (key, has_id) = ((member.id, record.time, record.mark), is_trade && record.has_trade_id());
        let (is_late, is_known) = (record.time < progress.time, self.recent.has(key));
        if progress.had_before_start(record, has_id)
            || (is_known && (has_id || is_late))
            || (record.time == progress.time && progress.quote == Some(record.mark))
        {
            self.recent.add(key);
            dropped.repeats += 1;
        } else if is_late {
            dropped.late += 1;
            let detail = "a row has come after a later one, and is left out";
            self.push(poll, [Piece::event(poll, std::slice::from_ref(member), EventKind::Late, detail)]);
            if is_trade {
                self.report_lost_trades(poll, member, record.time, record.time);
            }
        } else {
            let before = std::mem::replace(&mut progress.time, record.time);
            if !is_trade {
                progress.quote = Some(record.mark);
                // Kafka gives the repeats first, so from here on a quote like an earlier one is a return to it.
                progress.resumed.marks.clear();
            }
            if std::mem::take(&mut progress.has_loss) {
                self.report_lost_trades(poll, member, before.or(record.time), record.time);
            }
            self.recent.add(key);
            self.rows.push(member, &record.fields, None);
        }
    }

    fn report_lost_trades(&mut self, poll: &Poll, member: &Member, from: Option<i64>, to: Option<i64>) {
        let mut cutter = Cutter::new("lost", poll);
        from.zip(to).into_iter().for_each(|(from, to)| cutter.push(member, &format!("\t{from}\t{to}"), None));
        self.push(poll, cutter.finish());
    }

    /// A message is missing, and could have been about any member. Its next trade shows which bars are in doubt.
    pub fn lose(&mut self, poll: &Poll, kind: EventKind, detail: &str) {
        self.progress.iter_mut().for_each(|progress| progress.has_loss = has_trades(poll));
        self.interrupt(poll, kind, detail);
    }

    /// The topic is not being read, so its quotes no longer hold.
    pub fn interrupt(&mut self, poll: &Poll, kind: EventKind, detail: &str) {
        let mut cutter = Cutter::new("stale", poll);
        for (member, progress) in poll.members.iter().zip(&mut self.progress) {
            progress.quote.take().into_iter().for_each(|_| cutter.push(member, "", None));
        }
        self.push(poll, [Piece::event(poll, &poll.members, kind, detail)].into_iter().chain(cutter.finish()));
    }

    /// They follow the rows so far.
    fn push(&mut self, poll: &Poll, pieces: impl IntoIterator<Item = Piece>) {
        let rows = std::mem::replace(&mut self.rows, Cutter::new(poll.mapping.target.word(), poll));
        self.pieces.extend(rows.finish().chain(pieces));
    }

    /// What has been made since the last call.
    pub fn inputs(&mut self, poll: &Poll) -> impl Iterator<Item = Input> {
        self.push(poll, []);
        self.pieces.drain(..).map(Input::from)
    }
}

fn has_trades(poll: &Poll) -> bool {
    matches!(poll.mapping.target, Target::Trades { .. })
}

impl Progress {
    /// Once this run has gone beyond the earlier one, an old row is taken for late.
    fn had_before_start(&mut self, record: &Record, has_id: bool) -> bool {
        let Watermark { time, marks } = &mut self.resumed;
        if record.time != *time {
            return record.time < *time && self.time == *time;
        }
        let place = marks.iter().position(|&mark| mark == record.mark);
        place.filter(|_| !has_id).into_iter().for_each(|place| _ = marks.swap_remove(place));
        place.is_some()
    }
}

impl Record {
    /// It follows the time, and is 0 where the source gives none.
    fn has_trade_id(&self) -> bool {
        self.fields.split('\t').nth(2) != Some("0")
    }
}
