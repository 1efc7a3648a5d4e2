//! Where every decoder puts what it reads. It watches the order of time, and counts what is worth a warning.

use anyhow::{anyhow, bail, ensure};
use tickwell_tables::rows::flags;
use tickwell_tables::write::prefetch_to_write;

use super::instruments::{Instrument, Instruments};
use super::{Chunk, Datum, Order, Reading, Record, Survey};
use crate::market::{Depth, Level, MAX_TIME_LEAD, MINUTE, Span, Top, Trade};

pub const CHUNK_RECORDS: usize = 4096;
const CHUNK_LEVELS: usize = 1 << 16;

/// How far the time of a trade may fall while its id rises. The venue's order then stands, as it does live.
const MAX_TIME_SLIP: i64 = MINUTE;

pub struct Output {
    pub chunk: Chunk,
    pub instruments: Instruments,
    /// The line or record at hand.
    pub place: u64,
    pub notes: Vec<Note>,
    /// What the survey found. `None` during the survey.
    expected: Option<Order>,
    vendor_clock: bool,
    has_books: bool,
    earliest: i64,
    last_time: i64,
    /// The instrument and id of the last trade.
    last_trade: (u32, u64),
    rises: u64,
    falls: u64,
}

pub struct Note {
    pub what: &'static str,
    pub first_place: u64,
    pub count: u64,
}

/// When a row's event happened, and when it was received.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Times {
    pub event: i64,
    pub recv: i64,
}

impl Output {
    pub fn new(instruments: Instruments, reading: &Reading, survey: Option<&Survey>) -> Self {
        Self {
            chunk: Chunk::default(),
            instruments,
            place: 0,
            notes: Vec::new(),
            expected: survey.map(|survey| survey.order),
            vendor_clock: reading.vendor_clock,
            has_books: false,
            earliest: i64::MAX,
            last_time: 0,
            last_trade: (0, u64::MAX),
            rises: 0,
            falls: 0,
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.chunk.records.len() >= CHUNK_RECORDS || self.chunk.levels.len() >= CHUNK_LEVELS
    }

    pub fn order(&self) -> Order {
        match self.falls {
            0 => Order::Rising,
            // The first row counts as a rise.
            falls if falls >= self.rises => Order::Falling,
            _ => Order::Mixed,
        }
    }

    pub fn into_survey(self) -> Survey {
        let (order, first_time) = (self.order(), (self.rises > 0).then_some(self.earliest));
        Survey { instruments: self.instruments.found, first_time, order }
    }

    #[cold]
    pub fn note(&mut self, what: &'static str) {
        match self.notes.iter_mut().find(|note| note.what == what) {
            Some(note) => note.count += 1,
            None => self.notes.extend(self.expected.map(|_| Note { what, first_place: self.place, count: 1 })),
        }
    }

    /// The times of a row that has both.
    #[inline(always)]
    pub fn times(&self, event: i64, recv: i64) -> anyhow::Result<Times> {
        let event = if self.vendor_clock { recv } else { event };
        ensure!(event - recv <= MAX_TIME_LEAD, "the time is over an hour after the receive time");
        Ok(Times { event, recv })
    }

    #[inline(always)]
    pub fn trade(&mut self, instrument: &Instrument, mut recv_time: i64, trade: Trade) -> anyhow::Result<()> {
        let aggregated = trade.flags & flags::AGGREGATED != 0;
        if *self.instruments.found[instrument.place as usize].aggregated.get_or_insert(aggregated) != aggregated {
            bail!("single fills and aggregated trades are mixed");
        }
        if !trade.on_book {
            self.note("a row with a price or size of 0 is no trade, and was left out");
        }
        let (last_instrument, last_id) = std::mem::replace(&mut self.last_trade, (instrument.place, trade.id));
        if recv_time < self.last_time {
            let follows = trade.ids_used > 0 && last_instrument == instrument.place && trade.id > last_id;
            if follows && self.last_time - recv_time <= MAX_TIME_SLIP {
                recv_time = self.last_time;
            }
        }
        self.push(instrument, recv_time, Datum::Trade(trade))
    }

    /// Adds what `next` makes to follow each last trade, and counts it. That must be on the book, of the same
    /// instrument and kind, no earlier, and received when it happened.
    #[inline(always)]
    pub fn continue_trades(&mut self, mut next: impl FnMut(&Trade) -> Option<Trade>) -> usize {
        let Some(&Record { recv_time, instrument, datum: Datum::Trade(last) }) = self.chunk.records.last() else {
            return 0;
        };
        let (mut records, mut last) = (std::mem::take(&mut self.chunk.records), Trade { time: recv_time, ..last });
        let (before, mut rises) = (records.len(), 0);
        while records.len() < CHUNK_RECORDS
            && let Some(trade) = next(&last)
        {
            (rises, last) = (rises + u64::from(trade.time > last.time), trade);
            append(&mut records, Record { recv_time: trade.time, instrument, datum: Datum::Trade(trade) });
        }
        (self.last_time, self.last_trade, self.rises) = (last.time, (instrument, last.id), self.rises + rises);
        self.chunk.records = records;
        self.chunk.records.len() - before
    }

    #[inline(always)]
    pub fn quote(&mut self, instrument: &Instrument, times: Times, top: Top) -> anyhow::Result<()> {
        self.push(instrument, times.recv, Datum::Quote { time: times.event, top })
    }

    /// A trade with the quote that stood when it came. That is dated a nanosecond earlier, so that the two are joined.
    pub fn quoted_trade(&mut self, instrument: &Instrument, recv: i64, top: Top, trade: Trade) -> anyhow::Result<()> {
        self.quote(instrument, Times { event: (trade.time - 1).max(1), recv }, top)?;
        self.trade(instrument, recv, trade)?;
        if self.expected == Some(Order::Falling) {
            // They will be turned round with the rest.
            let count = self.chunk.records.len();
            self.chunk.records.swap(count - 2, count - 1);
        }
        Ok(())
    }

    pub fn book(
        &mut self,
        instrument: &Instrument,
        times: Times,
        sides: &[Vec<Level>; 2],
        depth: Option<Depth>,
    ) -> anyhow::Result<()> {
        self.has_books = true;
        ensure!(self.falls == 0, "{BOOKS_UNSORTED}");
        let [bids, asks] = sides.each_ref().map(|side| {
            let start = self.chunk.levels.len() as u32;
            self.chunk.levels.extend_from_slice(side);
            Span { start, end: self.chunk.levels.len() as u32 }
        });
        self.push(instrument, times.recv, Datum::Book { time: times.event, bids, asks, depth })
    }

    #[inline(always)]
    fn push(&mut self, instrument: &Instrument, recv_time: i64, datum: Datum) -> anyhow::Result<()> {
        if recv_time < self.last_time {
            self.fall()?;
        }
        self.rises += u64::from(recv_time > self.last_time);
        (self.earliest, self.last_time) = (self.earliest.min(recv_time), recv_time);
        append(&mut self.chunk.records, Record { recv_time, instrument: instrument.place, datum });
        Ok(())
    }

    #[cold]
    fn fall(&mut self) -> anyhow::Result<()> {
        self.falls += 1;
        match self.expected {
            _ if self.has_books => return Err(anyhow!(BOOKS_UNSORTED)),
            Some(Order::Rising) => {
                bail!("the time is before that of the row above; set `sort = true` in an [[import]]")
            }
            Some(Order::Mixed) => self.note("the time is before that of the row above, so the rows were sorted"),
            Some(Order::Falling) | None => {}
        }
        Ok(())
    }
}

/// The buffer comes back from the core that read it. Its lines are asked for early, or each row would wait for them.
#[inline(always)]
fn append(records: &mut Vec<Record>, record: Record) {
    prefetch_to_write(records.as_ptr().wrapping_add(records.len() + 16));
    records.push(record);
}

const BOOKS_UNSORTED: &str = "the receive time has fallen by here, and changes of a book cannot be put in order";
