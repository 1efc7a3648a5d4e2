//! The WebSocket messages, bare or wrapped in `{"stream":..,"data":..}`, with their keys in any order.

use tickwell_tables::rows::flags;

use super::{channel, perpetual};
use crate::json::{Json, Layout, Malformed, Parsed, Shape, each_member};
use crate::market::{
    BookUpdate, Channel, Decimal, Event, Level, MAX_TIME_LEAD, MessageKind, Sequence, Span, Top, Trade,
};
use crate::venue::Output;
use crate::venue::text::nanoseconds;

/// USD-M merges the fills of this long into one aggregated trade.
const FUTURES_AGGREGATION_MS: u16 = 100;

pub struct Frame<'a, 'out> {
    pub futures: bool,
    pub out: &'a mut Output<'out>,
}

/// Every field of every message that matters. A field of the wrong type is as good as absent.
#[derive(Default)]
pub struct Fields<'a> {
    pub stream: Option<&'a [u8]>,
    pub event: Option<&'a [u8]>,
    pub symbol: Option<&'a [u8]>,
    pub sent: Option<u64>,
    pub happened: Option<u64>,
    pub first_id: Option<u64>,
    pub last_id: Option<u64>,
    pub previous_id: Option<u64>,
    pub bids: Option<Span>,
    pub asks: Option<Span>,
    pub bid_price: Option<Decimal>,
    pub bid_size: Option<Decimal>,
    pub ask_price: Option<Decimal>,
    pub ask_size: Option<Decimal>,
    pub fill_id: Option<u64>,
    pub aggregate_id: Option<u64>,
    pub price: Option<Decimal>,
    pub size: Option<Decimal>,
    pub buyer_made: Option<bool>,
    pub fill_type: Option<&'a [u8]>,
    pub error: Option<&'a [u8]>,
    pub is_reply: bool,
    pub unknown_key: &'a [u8],
    pub unknown_keys: u32,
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
            Some(Channel::Funding | Channel::Liquidations) => perpetual::decode(whole, self.out),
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
        let (mut members, mut wrapper) = (json.members()?, None);
        'object: loop {
            // Some keys stand twice, so that quotes, trades and deltas each find theirs in order.
            each_member!(json, members, {
                b"stream" => self.stream = json.string()?,
                b"data" | b"error" => {
                    if wrapper.is_none() && json.shape() == Shape::Object {
                        wrapper = Some(std::mem::replace(&mut members, json.members()?));
                        continue 'object;
                    }
                    json.skip()?
                },
                b"e" => self.event = json.string()?,
                b"u" => self.last_id = json.unsigned()?,
                b"E" => self.sent = json.unsigned()?,
                b"T" => self.happened = json.unsigned()?,
                b"s" => self.symbol = json.string()?,
                b"U" => self.first_id = json.unsigned()?,
                b"u" => self.last_id = json.unsigned()?,
                b"pu" => self.previous_id = json.unsigned()?,
                b"b" => match json.shape() {
                    Shape::Array => self.bids = Some(out.side(json)?),
                    _ => self.bid_price = json.decimal()?,
                },
                b"B" => self.bid_size = json.decimal()?,
                b"a" => match json.shape() {
                    Shape::Array => self.asks = Some(out.side(json)?),
                    Shape::String => self.ask_price = json.decimal()?,
                    _ => self.aggregate_id = json.unsigned()?,
                },
                b"A" => self.ask_size = json.decimal()?,
                b"t" => self.fill_id = json.unsigned()?,
                b"p" => self.price = json.decimal()?,
                b"q" => self.size = json.decimal()?,
                b"X" => self.fill_type = json.string()?,
                b"T" => self.happened = json.unsigned()?,
                b"E" => self.sent = json.unsigned()?,
                b"m" => self.buyer_made = json.boolean()?,
                b"M" | b"ps" | b"st" | b"nq" | b"f" | b"l" => json.skip()?,
                else key => match key {
                    b"msg" => self.error = json.string()?,
                    b"code" | b"id" => json.skip()?,
                    b"result" => self.is_reply = json.skip().map(|()| true)?,
                    _ => (self.unknown_key, self.unknown_keys) = json.skip().map(|()| (key, self.unknown_keys + 1))?,
                },
            });
            let Some(outer) = wrapper.take() else { return Ok(()) };
            members = outer;
            json.next_member(&mut members)?;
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
    pub fn channel(&self) -> Option<Channel> {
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
    pub fn emit(&mut self, channel: Channel, fields: &Fields) -> Parsed<()> {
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
