//! Databento's DBN.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use dbn::decode::dbn::fsm::{DbnFsm, ProcessResult};
use dbn::{BidAskPair, FlagSet, InstrumentDefMsg, Mbp1Msg, Mbp10Msg, Metadata, RecordHeader, RecordRef, Schema};
use dbn::{TradeMsg, TsSymbolMap, UNDEF_PRICE, VersionUpgradePolicy, rtype, v1, v2};
use foldhash::HashMap;
use tickwell_tables::rows::flags;

use super::instruments::{Instrument, Naming};
use super::output::{Output, Times};
use super::source::{self, Bytes, Progress};
use super::{Decoder, Reading, Take};
use crate::market::{DAY, Decimal, Depth, Level, Listing, MAX_TIME, Top, Trade};

const MAX_METADATA_BYTES: u32 = 64 << 20;
const PRICE_DECIMALS: u32 = 9;
const MAX_LEVELS: usize = 10;
const MAX_REMEMBERED_IDS: usize = 1 << 16;

pub fn decoder(
    path: &Path,
    reading: &Reading,
    naming: &mut Naming,
    progress: &Progress,
) -> anyhow::Result<Box<dyn Decoder>> {
    let (mut bytes, mut parser) = (source::bytes(path, progress)?, DbnFsm::default());
    // The library's own upgrade panics at a record that is too short.
    parser.set_upgrade_policy(VersionUpgradePolicy::AsIs)?;
    let metadata = metadata(&mut bytes, &mut parser)?;
    match (metadata.schema, reading.take) {
        (Some(Schema::Trades), Some(Take::Quotes)) => bail!("`take` asks for quotes, and the file has only trades"),
        (None | Some(Schema::Trades | Schema::Tbbo | Schema::Mbp1 | Schema::Mbp10 | Schema::Definition), _) => {}
        (Some(schema), _) => bail!("the schema is {schema}; trades, tbbo, mbp-1, mbp-10 and definition are read"),
    }
    naming.venue.get_or_insert(metadata.dataset.to_lowercase());
    let records = Records {
        version: metadata.version,
        symbols: TsSymbolMap::from_metadata(&metadata)?,
        by_id: Some(HashMap::default()),
        take: reading.take,
        has_traded: false,
        is_tbbo: metadata.schema == Some(Schema::Tbbo),
        books: Vec::new(),
        sides: Default::default(),
    };
    let is_of_one = metadata.schema.is_some_and(|schema| schema != Schema::Definition) && metadata.mappings.len() == 1;
    Ok(Box::new(Dbn { bytes, parser, records, is_of_one }))
}

fn metadata(bytes: &mut Bytes, parser: &mut DbnFsm) -> anyhow::Result<Metadata> {
    let mut prelude = [0; 8];
    bytes.read_exact(&mut prelude).context(CUT_OFF)?;
    let [_, _, _, _, length @ ..] = prelude;
    ensure!(u32::from_le_bytes(length) <= MAX_METADATA_BYTES, "the metadata is over {} MiB", MAX_METADATA_BYTES >> 20);
    parser.write_all(&prelude);
    loop {
        match parser.process() {
            ProcessResult::Metadata(metadata) => return Ok(metadata),
            ProcessResult::Err(cause) => return Err(cause.into()),
            _ => ensure!(feed(bytes, parser)?, CUT_OFF),
        }
    }
}

const CUT_OFF: &str = "the file is cut off";

/// Whether there was any more.
fn feed(bytes: &mut Bytes, parser: &mut DbnFsm) -> std::io::Result<bool> {
    let count = bytes.read(parser.space())?;
    parser.fill(count);
    Ok(count > 0)
}

/// It drives the library's parser itself, as the library's own reader takes a cut-off file for a whole one.
struct Dbn {
    bytes: Bytes,
    parser: DbnFsm,
    records: Records,
    is_of_one: bool,
}

impl Decoder for Dbn {
    fn decode(&mut self, out: &mut Output) -> anyhow::Result<bool> {
        while !out.is_full() {
            out.place += 1;
            while let unfinished @ (ProcessResult::ReadMore(_) | ProcessResult::Err(_)) = self.parser.process() {
                if let ProcessResult::Err(cause) = unfinished {
                    return Err(cause.into());
                }
                if !feed(&mut self.bytes, &mut self.parser)? {
                    ensure!(self.parser.data().is_empty(), CUT_OFF);
                    return Ok(false);
                }
            }
            let record = self.parser.last_record().context("there is no record")?;
            // The next one would be out of line in memory.
            ensure!(record.as_ref().len().is_multiple_of(8), "the record's length is impossible");
            self.records.take(record, out)?;
        }
        Ok(true)
    }

    fn is_told_by_start(&self) -> bool {
        // A survey also says whether there are trades.
        self.is_of_one && (self.records.has_traded || self.records.take == Some(Take::Quotes))
    }
}

struct Records {
    version: u8,
    symbols: TsSymbolMap,
    /// The day on which each id was last looked up, and what it was. The metadata maps whole days; a live session's
    /// records need not, so the first of those makes this `None`.
    by_id: Option<HashMap<u32, (u64, Option<Instrument>)>>,
    take: Option<Take>,
    has_traded: bool,
    is_tbbo: bool,
    /// By the instrument's place.
    books: Vec<Book>,
    sides: [Vec<Level>; 2],
}

#[derive(Clone, Default)]
struct Book {
    publisher: Option<u16>,
    /// Of an event whose last record has not come: its time, and the levels so far.
    time: i64,
    unfinished: Vec<BidAskPair>,
}

/// What trades and books by price have in common.
struct Update<'a> {
    header: &'a RecordHeader,
    ts_recv: u64,
    flags: FlagSet,
    /// The price, the size and the side.
    trade: Option<(i64, u32, u8)>,
    levels: &'a [BidAskPair],
}

macro_rules! update {
    ($message:expr, $levels:expr) => {{
        let trade = ($message.action as u8 == b'T').then_some(($message.price, $message.size, $message.side as u8));
        Update { header: &$message.hd, ts_recv: $message.ts_recv, flags: $message.flags, trade, levels: $levels }
    }};
}

impl Records {
    fn take(&mut self, record: RecordRef, out: &mut Output) -> anyhow::Result<()> {
        match record.header().rtype {
            rtype::MBP_0 => self.update(record.try_get().map(|it: &TradeMsg| update!(it, &[]))?, out),
            rtype::MBP_1 => self.update(record.try_get().map(|it: &Mbp1Msg| update!(it, &it.levels))?, out),
            rtype::MBP_10 => self.update(record.try_get().map(|it: &Mbp10Msg| update!(it, &it.levels))?, out),
            rtype::INSTRUMENT_DEF => match self.version {
                1 => self.define(&record.try_get::<v1::InstrumentDefMsg>()?.into(), out),
                2 => self.define(&record.try_get::<v2::InstrumentDefMsg>()?.into(), out),
                _ => self.define(record.try_get()?, out),
            },
            // What a live session adds.
            rtype::SYMBOL_MAPPING => {
                self.by_id = None;
                Ok(match self.version {
                    1 => self.symbols.on_symbol_mapping(record.try_get::<v1::SymbolMappingMsg>()?),
                    _ => self.symbols.on_symbol_mapping(record.try_get::<v2::SymbolMappingMsg>()?),
                }?)
            }
            rtype::SYSTEM => Ok(()),
            other => bail!("records of type {other:#04x} are not read"),
        }
    }

    fn instrument(&mut self, id: u32, ts_recv: u64, out: &mut Output) -> anyhow::Result<Option<Instrument>> {
        let day = ts_recv / DAY as u64;
        if let Some(&(_, known)) = self.by_id.as_ref().and_then(|by_id| by_id.get(&id)).filter(|it| it.0 == day) {
            return Ok(known);
        }
        let instrument = match self.symbols.get_for_ts(ts_recv, id) {
            Some(symbol) => out.instruments.of(None, Some(symbol.as_bytes())),
            // A download of all symbols has no mappings.
            None => out.instruments.of(None, Some(itoa::Buffer::new().format(id).as_bytes())),
        }?;
        // Ids that are passed over could be without number.
        if let Some(by_id) = self.by_id.as_mut().filter(|by_id| by_id.len() < MAX_REMEMBERED_IDS) {
            by_id.insert(id, (day, instrument));
        }
        Ok(instrument)
    }

    fn define(&mut self, definition: &InstrumentDefMsg, out: &mut Output) -> anyhow::Result<()> {
        let Some(instrument) = self.instrument(definition.hd.instrument_id, definition.ts_recv, out)? else {
            return Ok(());
        };
        let found = &mut out.instruments.found[instrument.place as usize];
        let listing = found.listing.get_or_insert(Listing::blank(Listing::TRADING));
        let printable = |text: &str| text.replace(char::is_control, " ");
        listing.kind = match definition.instrument_class as u8 {
            b'F' => Listing::FUTURE,
            b'K' | b'X' | b'Y' => Listing::SPOT,
            _ => "",
        }
        .into();
        (listing.base, listing.quote) = (printable(definition.asset()?), printable(definition.currency()?));
        listing.settlement = listing.quote.clone();
        listing.expiry = time(definition.expiration);
        listing.tick = price(definition.min_price_increment).ok();
        Ok(())
    }

    fn update(&mut self, update: Update, out: &mut Output) -> anyhow::Result<()> {
        let Some(instrument) = self.instrument(update.header.instrument_id, update.ts_recv, out)? else {
            return Ok(());
        };
        let recv = time(update.ts_recv).context("`ts_recv` is not between 1970 and 2200")?;
        let times = out.times(time(update.header.ts_event).unwrap_or(recv), recv)?;
        let trade = update.trade.filter(|_| self.take != Some(Take::Quotes));
        let trade = trade.map(|trade| self::trade(trade, times.event, &instrument)).transpose()?;
        self.has_traded |= trade.is_some();
        if update.levels.is_empty() || self.take == Some(Take::Trades) {
            return trade.map_or(Ok(()), |trade| out.trade(&instrument, recv, trade));
        }
        let mut book = self.take_book(&instrument, update.header.publisher_id)?;
        let levels = if update.flags.is_maybe_bad_book() {
            out.note("the vendor doubts the book, which was therefore emptied");
            &vec![BidAskPair::default(); update.levels.len()][..]
        } else {
            update.levels
        };
        // The vendor leaves out an event's last record if that changed nothing within these levels.
        if !book.unfinished.is_empty() && book.time != times.event {
            self.publish(&instrument, Times { event: book.time, recv }, &book.unfinished, out)?;
            book.unfinished.clear();
        }
        match trade {
            Some(trade) if self.is_tbbo => out.quoted_trade(&instrument, recv, top(&levels[0], &instrument)?, trade)?,
            Some(trade) => out.trade(&instrument, recv, trade)?,
            None if self.is_tbbo => out.quote(&instrument, times, top(&levels[0], &instrument)?)?,
            None => {}
        }
        if update.flags.is_last() && !self.is_tbbo {
            self.publish(&instrument, times, levels, out)?;
            book.unfinished.clear();
        } else if update.trade.is_none() {
            levels.clone_into(&mut book.unfinished);
            book.time = times.event;
        }
        self.books[instrument.place as usize] = book;
        Ok(())
    }

    fn take_book(&mut self, instrument: &Instrument, publisher: u16) -> anyhow::Result<Book> {
        self.books.resize(self.books.len().max(instrument.place as usize + 1), Book::default());
        let mut book = std::mem::take(&mut self.books[instrument.place as usize]);
        ensure!(
            *book.publisher.get_or_insert(publisher) == publisher,
            "the file has the books of several exchanges for one symbol; `take = \"trades\"` reads its trades"
        );
        Ok(book)
    }

    fn publish(&mut self, of: &Instrument, times: Times, pairs: &[BidAskPair], out: &mut Output) -> anyhow::Result<()> {
        if let [best] = pairs {
            return out.quote(of, times, top(best, of)?);
        }
        self.sides.iter_mut().for_each(Vec::clear);
        for pair in pairs {
            let Top { bid, ask } = top(pair, of)?;
            self.sides[0].extend(bid.size.is_positive().then_some(bid));
            self.sides[1].extend(ask.size.is_positive().then_some(ask));
        }
        out.book(of, times, &self.sides, Some(Depth::Window(MAX_LEVELS as u32)))
    }
}

fn time(nanoseconds: u64) -> Option<i64> {
    i64::try_from(nanoseconds).ok().filter(|time| (1..MAX_TIME).contains(time))
}

#[inline(always)]
fn price(units: i64) -> anyhow::Result<Decimal> {
    ensure!(units != UNDEF_PRICE, "the price is undefined");
    ensure!(units > 0, "a price is not above 0, as a spread's may be; `symbols` in an [[import]] can leave it out");
    // Most prices end in many zeros, which `new` would take off one by one.
    let without = |(units, decimals): (u64, u32), zeros: u32| match units % 10_u64.pow(zeros) {
        0 => (units / 10_u64.pow(zeros), decimals - zeros),
        _ => (units, decimals),
    };
    let (units, decimals) = without(without(without(without((units as u64, PRICE_DECIMALS), 4), 2), 2), 1);
    Decimal::new(units as i64, decimals).context("a price is beyond 17 digits")
}

#[inline(always)]
fn top(pair: &BidAskPair, instrument: &Instrument) -> anyhow::Result<Top> {
    Ok(Top { bid: level(pair.bid_px, pair.bid_sz, instrument)?, ask: level(pair.ask_px, pair.ask_sz, instrument)? })
}

#[inline(always)]
fn level(units: i64, size: u32, instrument: &Instrument) -> anyhow::Result<Level> {
    match (units, size) {
        (UNDEF_PRICE, _) | (_, 0) => Ok(Level::default()),
        _ => Ok(Level { price: price(units)?, size: instrument.size(Decimal::from_trimmed(size.into(), 0))? }),
    }
}

fn trade((units, size, side): (i64, u32, u8), time: i64, instrument: &Instrument) -> anyhow::Result<Trade> {
    Ok(Trade {
        id: 0,
        ids_used: 0,
        time,
        price: price(units)?,
        size: instrument.size(Decimal::from_trimmed(size.into(), 0))?,
        flags: if matches!(side, b'A' | b'B') { 0 } else { flags::SIDE_INFERRED },
        held_ms: 0,
        bought: side == b'B',
        on_book: size > 0,
    })
}
