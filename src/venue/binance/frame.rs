//! The WebSocket messages, bare or wrapped in `{"stream":..,"data":..}`, with their keys in any order.

use tickwell_tables::rows::flags;

use super::channel;
use crate::json::{Json, Layout, Malformed, Parsed, Scope, Shape};
use crate::market::{
    BookUpdate, Channel, Decimal, Event, Funding, Level, MAX_TIME_LEAD, MessageKind, Sequence, Span, Top, Trade,
};
use crate::venue::Output;
use crate::venue::text::{nanoseconds, which};

/// USD-M merges the fills of this long into one aggregated trade.
const FUTURES_AGGREGATION_MS: u16 = 100;

pub struct Frame<'a, 'out> {
    pub futures: bool,
    pub out: &'a mut Output<'out>,
}

/// Every field of every message that matters. A field of the wrong type is as good as absent.
#[derive(Default)]
struct Fields<'a> {
    stream: Option<&'a [u8]>,
    event: Option<&'a [u8]>,
    symbol: Option<&'a [u8]>,
    sent: Option<u64>,
    happened: Option<u64>,
    first_id: Option<u64>,
    last_id: Option<u64>,
    previous_id: Option<u64>,
    bids: Option<Span>,
    asks: Option<Span>,
    bid_price: Option<Decimal>,
    bid_size: Option<Decimal>,
    ask_price: Option<Decimal>,
    ask_size: Option<Decimal>,
    fill_id: Option<u64>,
    aggregate_id: Option<u64>,
    price: Option<Decimal>,
    size: Option<Decimal>,
    buyer_made: Option<bool>,
    fill_type: Option<&'a [u8]>,
    error: Option<&'a [u8]>,
    is_reply: bool,
    unknown_key: &'a [u8],
    unknown_keys: u32,
}

impl Layout for Frame<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        let mut fields = Fields::default();
        self.out.restart();
        let whole = *json;
        if json.shape() == Shape::Array {
            json.skip()?;
        } else {
            fields.read(json, self.out)?;
        }
        json.finish()?;
        match fields.channel() {
            Some(Channel::Funding | Channel::Liquidations) => perpetual(whole, self.out),
            Some(channel) => self.emit(channel, &fields),
            None => {
                other(fields.error, fields.event, fields.stream, fields.is_reply, self.out);
                Ok(())
            }
        }
    }
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn read(&mut self, json: &mut impl Json<'a>, out: &mut Output) -> Parsed<()> {
        let mut scope = json.object()?;
        let mut wrapper: Option<Scope> = None;
        loop {
            let Some(key) = json.key(&mut scope)? else {
                let Some(outer) = wrapper.take() else { return Ok(()) };
                scope = outer;
                continue;
            };
            match key {
                b"e" => self.event = json.string()?,
                b"s" => self.symbol = json.string()?,
                b"E" => self.sent = json.unsigned()?,
                b"T" => self.happened = json.unsigned()?,
                b"U" => self.first_id = json.unsigned()?,
                b"u" => self.last_id = json.unsigned()?,
                b"pu" => self.previous_id = json.unsigned()?,
                b"b" | b"a" if json.shape() == Shape::Array => {
                    let side = Some(out.side(json)?);
                    if key == b"b" { self.bids = side } else { self.asks = side }
                }
                b"b" => self.bid_price = json.decimal()?,
                b"B" => self.bid_size = json.decimal()?,
                b"a" if json.shape() == Shape::String => self.ask_price = json.decimal()?,
                b"a" => self.aggregate_id = json.unsigned()?,
                b"A" => self.ask_size = json.decimal()?,
                b"t" => self.fill_id = json.unsigned()?,
                b"p" => self.price = json.decimal()?,
                b"q" => self.size = json.decimal()?,
                b"m" => self.buyer_made = json.boolean()?,
                b"X" => self.fill_type = json.string()?,
                b"stream" => self.stream = json.string()?,
                b"data" | b"error" if wrapper.is_none() && json.shape() == Shape::Object => {
                    wrapper = Some(std::mem::replace(&mut scope, json.object()?));
                }
                b"msg" => self.error = json.string()?,
                _ => {
                    match key {
                        b"M" | b"f" | b"l" | b"nq" | b"st" | b"ps" | b"code" | b"id" => {}
                        b"result" => self.is_reply = true,
                        _ => (self.unknown_key, self.unknown_keys) = (key, self.unknown_keys + 1),
                    }
                    json.skip()?;
                }
            }
        }
    }

    /// When the message was sent, and when what it tells of happened.
    #[inline(always)]
    fn times(&self) -> Parsed<(Option<i64>, Option<i64>)> {
        let convert = |time| match time {
            Some(time) => nanoseconds(time).map(Some).ok_or(Malformed("a time is out of range")),
            None => Ok(None),
        };
        match (convert(self.sent)?, convert(self.happened)?) {
            (Some(sent), Some(happened)) if happened > sent + MAX_TIME_LEAD => Err(Malformed("`T` is far after `E`")),
            (sent, happened) => Ok((sent, happened.or(sent))),
        }
    }

    #[inline(always)]
    fn top(&self) -> Option<Top> {
        Some(Top {
            bid: Level::quoted(self.bid_price, self.bid_size)?,
            ask: Level::quoted(self.ask_price, self.ask_size)?,
        })
    }

    #[inline(always)]
    fn trade(&self, time: Option<i64>, aggregated: bool, futures: bool) -> Option<Trade> {
        let (id, bought) = (if aggregated { self.aggregate_id } else { self.fill_id }, Some(!self.buyer_made?));
        let trade = Trade::fill(id, self.happened.and(time), self.price, self.size, bought)?;
        let retail = if matches!(self.fill_type, Some(b"RPI")) { flags::RETAIL } else { 0 };
        Some(Trade {
            flags: retail | if aggregated { flags::AGGREGATED } else { 0 },
            held_ms: if aggregated && futures { FUTURES_AGGREGATION_MS } else { 0 },
            on_book: trade.on_book && !matches!(self.fill_type, Some(b"INSURANCE_FUND" | b"ADL" | b"NA")),
            ..trade
        })
    }

    #[inline(always)]
    fn delta(&self, time: Option<i64>, futures: bool) -> Option<(BookUpdate, Sequence)> {
        let (first, last) = (self.first_id?, self.last_id?);
        let sequence = match futures {
            true => Sequence::Chained { previous: self.previous_id?, first, last },
            false => Sequence::Range { first, last },
        };
        (first <= last).then_some((
            BookUpdate { time, update_id: last, checksum: None, bids: self.bids?, asks: self.asks? },
            sequence,
        ))
    }

    #[inline(always)]
    fn channel(&self) -> Option<Channel> {
        match self.event {
            Some(b"bookTicker") => Some(Channel::Quotes),
            Some(b"trade") => Some(Channel::Trades { aggregated: false }),
            Some(b"aggTrade") => Some(Channel::Trades { aggregated: true }),
            Some(b"depthUpdate") => self.stream.map_or(Some(Channel::Depth), stream_channel),
            Some(b"markPriceUpdate") => Some(Channel::Funding),
            Some(b"forceOrder") => Some(Channel::Liquidations),
            Some(_) => None,
            // Spot's best bid and offer does not say what it is.
            None if self.bid_size.is_some() || self.ask_size.is_some() => Some(Channel::Quotes),
            None => self.stream.and_then(stream_channel),
        }
    }
}

fn stream_channel(stream: &[u8]) -> Option<Channel> {
    channel(stream.splitn(2, |&byte| byte == b'@').nth(1)?)
}

impl Frame<'_, '_> {
    #[inline(always)]
    fn emit(&mut self, channel: Channel, fields: &Fields) -> Parsed<()> {
        let (sent, time) = fields.times()?;
        let symbol = fields.symbol.ok_or(Malformed("no symbol `s`"))?;
        match channel {
            Channel::Quotes => {
                let quote = fields.top().zip(fields.last_id);
                let (top, update_id) = quote.ok_or(Malformed("a quote lacks a valid `u`, `b`, `B`, `a` or `A`"))?;
                if let Some(slot) = self.out.slot(symbol) {
                    self.out.push(MessageKind::Quote, Event::Quote { slot, time, update_id, top });
                }
            }
            Channel::Trades { aggregated } => {
                let trade = fields.trade(time, aggregated, self.futures);
                let trade = trade.ok_or(Malformed("a trade lacks a valid id, `p`, `q`, `T` or `m`"))?;
                if let Some(slot) = self.out.slot(symbol) {
                    self.out.trade(slot, trade);
                }
            }
            _ => {
                let delta = fields.delta(time, self.futures);
                let (update, sequence) = delta.ok_or(Malformed("a delta lacks valid ids, `b` or `a`"))?;
                if let Some(slot) = self.out.slot(symbol) {
                    self.out.push(MessageKind::Delta, Event::Delta { slot, update, sequence });
                }
            }
        }
        self.out.message.envelope.send_time = sent;
        if fields.unknown_keys > 0 {
            self.out.skipped(fields.unknown_key, fields.unknown_keys);
        }
        Ok(())
    }
}

#[cold]
fn other(error: Option<&[u8]>, event: Option<&[u8]>, stream: Option<&[u8]>, is_reply: bool, out: &mut Output) {
    match (error, event) {
        (Some(_), _) => out.complaint(None, &[error]),
        (_, Some(b"serverShutdown")) => out.shutdown_notice(),
        _ if is_reply => {}
        _ => out.skipped(stream.or(event).unwrap_or(b"a message of no known type"), 1),
    }
}

/// Reads a mark price or a liquidation afresh: they are rare, and give the same letters other meanings.
#[cold]
fn perpetual<'a>(mut json: impl Json<'a>, out: &mut Output) -> Parsed<()> {
    let (mut symbol, mut sent, mut time, mut bought, mut size) = (None, None, None, None, None);
    let (mut values, mut price, mut is_order) = ([f64::NAN; 3], None, false);
    let (mut scopes, mut depth) = ([Some(json.object()?), None, None], 0);
    while let Some(scope) = &mut scopes[depth] {
        match json.key(scope)? {
            None => (scopes[depth], depth) = (None, depth.saturating_sub(1)),
            Some(key @ (b"data" | b"o")) if depth < 2 && json.shape() == Shape::Object => {
                (depth, is_order) = (depth + 1, is_order || key == b"o");
                scopes[depth] = Some(json.object()?);
            }
            Some(b"s") => symbol = json.string()?,
            Some(b"E") => sent = json.unsigned()?.and_then(nanoseconds),
            Some(b"T") => time = json.unsigned()?.filter(|&time| time > 0).and_then(nanoseconds),
            Some(b"p") => values[0] = json.approximate()?,
            Some(b"i") => values[1] = json.approximate()?,
            Some(b"r") => values[2] = json.approximate()?,
            Some(b"S") => bought = which(json.string()?, b"BUY", b"SELL"),
            // The mean price and the size filled so far.
            Some(b"ap") => price = json.decimal()?,
            Some(b"z") => size = json.decimal()?,
            Some(_) => json.skip()?,
        }
    }
    let Some(slot) = out.slot(symbol.ok_or(Malformed("no symbol `s`"))?) else { return Ok(()) };
    let event = match is_order {
        true => Trade::fill(Some(0), time, price, size, bought).map(|order| Event::Liquidation(slot, order)),
        false => sent.map(|sent| Event::Funding(slot, Funding { time: sent, values, next_time: time })),
    };
    out.push(MessageKind::Other, event.ok_or(Malformed("a mark price or a liquidation is incomplete"))?);
    Ok(())
}
