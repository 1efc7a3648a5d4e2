//! Turns a table's rows into trades, quotes and book messages.

use anyhow::ensure;
use tickwell_tables::rows::flags;

use super::layout::Content;
use super::values::Values;
use crate::cells::Cells;
use crate::json::CellScanner;
use crate::market::{Decimal, Depth, Level, Top, Trade};
use crate::research::import::Field;
use crate::research::import::instruments::Instrument;
use crate::research::import::output::{Output, Times};

const MAX_MESSAGE_LEVELS: usize = 1 << 20;

pub struct Mapper {
    pub values: Values,
    /// The book message whose rows are being read, and its levels.
    message: Option<Message>,
    sides: [Vec<Level>; 2],
}

struct Message {
    instrument: Instrument,
    times: Times,
    is_snapshot: bool,
    /// Its first.
    line: u64,
}

impl Mapper {
    pub fn new(values: Values) -> Self {
        Self { values, message: None, sides: Default::default() }
    }

    #[inline(always)]
    pub fn take<'a>(&mut self, scanner: impl CellScanner, row: impl Cells<'a>, out: &mut Output) -> anyhow::Result<()> {
        self.map(scanner, row, out).or_else(|cause| {
            std::hint::cold_path();
            // Joined files repeat their header.
            if row.is_blank() || row.spells(&self.values.layout.names) { Ok(()) } else { Err(cause) }
        })
    }

    /// It changes nothing before it has read the time, so a row that has none can still be passed over.
    #[inline(always)]
    fn map<'a>(&mut self, scanner: impl CellScanner, row: impl Cells<'a>, out: &mut Output) -> anyhow::Result<()> {
        let time = self.values.time(scanner, row)?;
        let times = match self.values.layout.column(Field::RecvTime) {
            Some(column) => out.times(time, self.values.recv_time(scanner, row, column)?)?,
            None => Times { event: time, recv: time },
        };
        let cell = |field| self.values.layout.column(field).map(|column| row.text(column));
        let Some(instrument) = out.instruments.of(cell(Field::Venue), cell(Field::Symbol))? else { return Ok(()) };
        match &self.values.layout.content {
            &Content::Trades(columns) => {
                out.trade(&instrument, times.recv, self.trade(scanner, row, columns, &instrument, times)?)
            }
            &Content::Quotes(columns) => out.quote(&instrument, times, self.top(scanner, row, columns, &instrument)?),
            &Content::TradesAndQuotes(trade, quote) => {
                let top = self.top(scanner, row, quote, &instrument)?;
                if trade.iter().all(|&column| row.is_null(column)) {
                    return out.quote(&instrument, times, top);
                }
                let trade = self.trade(scanner, row, trade, &instrument, times)?;
                match top == Top::default() {
                    true => out.trade(&instrument, times.recv, trade),
                    false => out.quoted_trade(&instrument, times.recv, top, trade),
                }
            }
            &Content::Levels { level, side, is_snapshot } => {
                let is_snapshot = self.values.boolean(row, is_snapshot)?;
                self.continue_message(Message { instrument, times, is_snapshot, line: out.place }, out)?;
                let (price, size) = self.price_and_size(scanner, row, level, &instrument)?;
                ensure!(price.is_positive(), "the price of a level is 0");
                let side = &mut self.sides[usize::from(self.values.is_ask(row, side)?)];
                ensure!(side.len() < MAX_MESSAGE_LEVELS, "a message has over {MAX_MESSAGE_LEVELS} levels a side");
                side.push(Level { price, size });
                Ok(())
            }
            Content::Snapshots(levels) => {
                self.sides.iter_mut().for_each(Vec::clear);
                for (place, &[price, size]) in levels.as_flattened().iter().enumerate() {
                    let level = self.level(scanner, row, price, Some(size), &instrument)?;
                    ensure!(level.size != Decimal::UNKNOWN_SIZE, "a level has a price and no amount");
                    self.sides[place % 2].extend(level.size.is_positive().then_some(level));
                }
                out.book(&instrument, times, &self.sides, Some(Depth::Window(levels.len() as u32)))
            }
        }
    }

    /// The rows of one instrument and one receive time are one message.
    #[inline(always)]
    fn continue_message(&mut self, next: Message, out: &mut Output) -> anyhow::Result<()> {
        let identity = |it: &Message| (it.instrument.place, it.times.recv, it.is_snapshot);
        match &mut self.message {
            Some(message) if identity(message) == identity(&next) => message.times = next.times,
            _ => {
                self.end_message(out)?;
                (out.place, self.message) = (next.line, Some(next));
            }
        }
        Ok(())
    }

    pub fn end_message(&mut self, out: &mut Output) -> anyhow::Result<()> {
        if let Some(Message { instrument, times, is_snapshot, line }) = self.message.take() {
            let depth = is_snapshot.then(|| instrument.snapshot_levels.map_or(Depth::Whole, Depth::CutAt));
            out.place = line;
            out.book(&instrument, times, &self.sides, depth)?;
            self.sides.iter_mut().for_each(Vec::clear);
        }
        Ok(())
    }

    #[inline(always)]
    fn price_and_size<'a>(
        &self,
        scanner: impl CellScanner,
        row: impl Cells<'a>,
        [price, size]: [usize; 2],
        instrument: &Instrument,
    ) -> anyhow::Result<(Decimal, Decimal)> {
        Ok((self.values.number(scanner, row, price)?, instrument.size(self.values.number(scanner, row, size)?)?))
    }

    #[inline(always)]
    fn trade<'a>(
        &self,
        scanner: impl CellScanner,
        row: impl Cells<'a>,
        columns: [usize; 2],
        instrument: &Instrument,
        times: Times,
    ) -> anyhow::Result<Trade> {
        let (values, layout) = (&self.values, &self.values.layout);
        let (price, size) = self.price_and_size(scanner, row, columns, instrument)?;
        let (id, ids_used) = match layout.column(Field::Id) {
            Some(column) => (values.id(scanner, row, column, instrument.ids_count_up)?, instrument.ids_count_up.into()),
            None => (0, 0),
        };
        let bought = match (layout.column(Field::BuyerIsMaker), layout.column(Field::Side)) {
            (Some(column), _) => Some(!values.boolean(row, column)?),
            (None, Some(column)) if !values.is_set(row, Field::SideInferred)? => values.side(row, column)?,
            _ => None,
        };
        let aggregated =
            if layout.aggregated || values.is_set(row, Field::Aggregated)? { flags::AGGREGATED } else { 0 };
        Ok(Trade {
            id,
            ids_used,
            time: times.event,
            price,
            size,
            flags: aggregated | if bought.is_none() { flags::SIDE_INFERRED } else { 0 },
            held_ms: 0,
            bought: bought == Some(true),
            on_book: price.is_positive() && size.is_positive(),
        })
    }

    #[inline(always)]
    fn top<'a>(
        &self,
        scanner: impl CellScanner,
        row: impl Cells<'a>,
        prices: [usize; 2],
        of: &Instrument,
    ) -> anyhow::Result<Top> {
        let sizes = [Field::BidSize, Field::AskSize].map(|field| self.values.layout.column(field));
        let bid = self.level(scanner, row, prices[0], sizes[0], of)?;
        let top = Top { bid, ask: self.level(scanner, row, prices[1], sizes[1], of)? };
        if !top.is_two_sided() && sizes == [None; 2] {
            let [no_bid, no_ask] = prices.map(|column| row.is_null(column));
            ensure!(
                no_bid == no_ask,
                "one of bid and ask is empty, which may mean unchanged or absent; write 0 if absent"
            );
        }
        Ok(top)
    }

    /// Without a price, or with a size of 0, there is no such level.
    #[inline(always)]
    fn level<'a>(
        &self,
        scanner: impl CellScanner,
        row: impl Cells<'a>,
        price_column: usize,
        size_column: Option<usize>,
        instrument: &Instrument,
    ) -> anyhow::Result<Level> {
        let price = self.values.optional(scanner, row, price_column)?.filter(|price| price.is_positive());
        let size = match size_column {
            Some(column) => self.values.optional(scanner, row, column)?,
            None => None,
        };
        match (price, size) {
            (None, None) | (_, Some(Decimal::ZERO)) => Ok(Level::default()),
            (None, Some(_)) => Err(self.values.fault(price_column, "there is a size and no price")),
            (Some(price), None) => Ok(Level { price, size: Decimal::UNKNOWN_SIZE }),
            (Some(price), Some(size)) => Ok(Level { price, size: instrument.size(size)? }),
        }
    }
}
