//! `{"channel":..,"type":..,"data":[..]}`, and replies.

use super::TRAITS;
use crate::json::{Json, Layout, Malformed, Parsed, each_member};
use crate::market::{BookUpdate, Depth, Event, EventKind, Level, MessageKind, Sequence, Slot, Span, Top, Trade};
use crate::venue::Output;

pub struct Frame<'a, 'out> {
    pub out: &'a mut Output<'out>,
    pub has_instruments: bool,
}

/// What a reply is about.
#[derive(Default)]
struct Reply<'a> {
    method: Option<&'a [u8]>,
    error: Option<&'a [u8]>,
    symbol: Option<&'a [u8]>,
    channel: Option<&'a [u8]>,
    depth: Option<u64>,
}

impl Layout for Frame<'_, '_> {
    const BARE_DECIMALS: bool = true;

    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        self.out.restart();
        let (mut channel, mut is_snapshot, mut reply) = (None, None, Reply::default());
        let mut members = json.members()?;
        each_member!(json, members, {
            b"channel" => channel = json.string()?,
            b"type" => is_snapshot = json.either(b"snapshot", b"update")?,
            b"data" => {
                if channel.is_none() || is_snapshot.is_none() {
                    channel = channel.or(json.later_string(members, b"channel")?);
                    is_snapshot = is_snapshot.or(json.later_string(members, b"type")?.map(|it| it == b"snapshot"));
                }
                self.data(channel.unwrap_or_default(), is_snapshot, json)?
            },
            b"method" => reply.method = json.string()?,
            b"error" => reply.error = json.string()?,
            b"symbol" => reply.symbol = json.string()?,
            b"result" => *json = reply.read_result(*json)?,
            b"success" | b"time_in" | b"time_out" | b"req_id" | b"warnings" => json.skip()?,
            else key => self.out.skip(key, json)?,
        });
        json.finish()?;
        if reply.method.is_some() || reply.error.is_some() {
            reply.take_effect(self.out);
        }
        Ok(())
    }
}

impl<'a> Reply<'a> {
    #[cold]
    fn read_result<J: Json<'a>>(&mut self, mut json: J) -> Parsed<J> {
        each_member!(json, {
            b"channel" => self.channel = json.string()?,
            b"symbol" => self.symbol = json.string()?,
            b"depth" => self.depth = json.unsigned()?,
            else _ => json.skip()?,
        });
        Ok(json)
    }

    #[cold]
    fn take_effect(&self, out: &mut Output) {
        if self.error.is_some() {
            let slot = self.symbol.and_then(|symbol| out.known_slot(symbol));
            return out.complaint(slot, &[self.error]);
        }
        let Some(slot) = self.symbol.filter(|_| self.channel == Some(b"book")).and_then(|symbol| out.slot(symbol))
        else {
            return;
        };
        match self.method {
            Some(b"subscribe") => out.known(slot).window = self.depth.and_then(|depth| depth.try_into().ok()),
            _ => out.message.events.push(Event::DepthUnsubscribed(slot)),
        }
    }
}

impl Frame<'_, '_> {
    #[inline(always)]
    fn data<'a>(&mut self, channel: &[u8], is_snapshot: Option<bool>, json: &mut impl Json<'a>) -> Parsed<()> {
        match channel {
            b"book" | b"ticker" | b"trade" | b"status" => {}
            b"instrument" => {
                self.has_instruments = true;
                return json.skip();
            }
            _ => return self.out.skip(channel, json),
        }
        let is_snapshot = is_snapshot.ok_or(Malformed("a message lacks its `type`"))?;
        let (first, mut array) = (self.out.message.events.len(), json.array()?);
        while json.element(&mut array)? {
            let time = match channel {
                b"book" => self.book(is_snapshot, json)?,
                b"ticker" => self.ticker(json)?,
                b"trade" => self.trade(is_snapshot, json)?,
                _ => self.status(json)?,
            };
            // A snapshot's time can be old, and would look like lag.
            self.out.message.envelope.send_time = time.filter(|_| !is_snapshot);
        }
        if is_snapshot {
            self.out.sort_trades(first);
        }
        Ok(())
    }

    #[inline(always)]
    fn slot(&mut self, symbol: Option<&[u8]>) -> Parsed<Option<Slot>> {
        Ok(self.out.slot(symbol.ok_or(Malformed("no `symbol`"))?))
    }

    #[inline(always)]
    fn book<'a>(&mut self, is_snapshot: bool, json: &mut impl Json<'a>) -> Parsed<Option<i64>> {
        let (mut symbol, mut sides, mut checksum, mut time) = (None, [None; 2], None, None);
        each_member!(json, {
            b"symbol" => symbol = json.string()?,
            b"bids" => sides[0] = Some(self.side(json)?),
            b"asks" => sides[1] = Some(self.side(json)?),
            b"checksum" => checksum = json.unsigned()?.and_then(|checksum| checksum.try_into().ok()),
            b"timestamp" => time = self.out.time(json)?,
            else key => self.out.skip(key, json)?,
        });
        let ([Some(bids), Some(asks)], Some(_)) = (sides, checksum) else {
            return Err(Malformed("a book message lacks `bids`, `asks` or `checksum`"));
        };
        let Some(slot) = self.slot(symbol)? else { return Ok(time) };
        let update = BookUpdate { time, update_id: time.unwrap_or(0) as u64, checksum, bids, asks };
        if is_snapshot {
            // Before the acknowledgement, the least depth that holds the snapshot will do: too small a window fails
            // its checksum, and by the next snapshot the depth is known.
            let levels = (bids.end - bids.start).max(asks.end - asks.start);
            let least = TRAITS.depths.iter().copied().find(|&depth| depth >= levels).unwrap_or(levels);
            let depth = Depth::Window(self.out.known(slot).window.unwrap_or(least));
            self.out.push(MessageKind::Snapshot, Event::Snapshot { slot, update, sequence_id: None, depth });
        } else {
            self.out.push(MessageKind::Delta, Event::Delta { slot, update, sequence: Sequence::Unnumbered });
        }
        Ok(time)
    }

    /// `[{"price":..,"qty":..},..]`
    #[inline(always)]
    fn side<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<Span> {
        let (start, mut array) = (self.out.level_count(), json.array()?);
        while json.element(&mut array)? {
            let (mut price, mut size) = (None, None);
            each_member!(json, {
                b"price" => price = json.number()?,
                b"qty" => size = json.number()?,
                else key => self.out.skip(key, json)?,
            });
            self.out.level(true, price, size)?;
        }
        Ok(Span { start, end: self.out.level_count() })
    }

    #[inline(always)]
    fn ticker<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<Option<i64>> {
        let (mut symbol, mut time, mut bid, mut ask) = (None, None, [None; 2], [None; 2]);
        each_member!(json, {
            b"symbol" => symbol = json.string()?,
            b"bid" => bid[0] = json.number()?,
            b"bid_qty" => bid[1] = json.number()?,
            b"ask" => ask[0] = json.number()?,
            b"ask_qty" => ask[1] = json.number()?,
            b"timestamp" => time = self.out.time(json)?,
            else _ => json.skip()?,
        });
        let sides = Level::quoted(bid[0], bid[1]).zip(Level::quoted(ask[0], ask[1]));
        let (bid, ask) = sides.ok_or(Malformed("a ticker lacks a valid `bid`, `bid_qty`, `ask` or `ask_qty`"))?;
        // Without a time there is no telling whether it is newer than the book.
        if let Some((slot, update_id)) = self.slot(symbol)?.zip(time.map(|time| time as u64)) {
            self.out.push(MessageKind::Quote, Event::Quote { slot, time, update_id, top: Top { bid, ask } });
        }
        Ok(time)
    }

    #[inline(always)]
    fn trade<'a>(&mut self, is_past: bool, json: &mut impl Json<'a>) -> Parsed<Option<i64>> {
        let (mut symbol, mut id, mut time, mut price, mut size, mut bought) = (None, None, None, None, None, None);
        each_member!(json, {
            b"symbol" => symbol = json.string()?,
            b"side" => bought = json.either(b"buy", b"sell")?,
            b"price" => price = json.number()?,
            b"qty" => size = json.number()?,
            b"ord_type" => json.skip()?,
            b"trade_id" => id = json.unsigned()?,
            b"timestamp" => time = self.out.time(json)?,
            else key => self.out.skip(key, json)?,
        });
        let trade = Trade::fill(id, time, price, size, bought);
        let trade =
            trade.ok_or(Malformed("a trade lacks a valid `trade_id`, `price`, `qty`, `side` or `timestamp`"))?;
        match self.slot(symbol)? {
            Some(slot) if is_past => {
                self.out.message.events.push(Event::TradesUpTo { slot, id: trade.id, time: trade.time, seeds: true })
            }
            Some(slot) => self.out.trade(slot, trade),
            None => {}
        }
        Ok(time)
    }

    #[inline(always)]
    fn status<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<Option<i64>> {
        let mut system = None;
        each_member!(json, {
            b"system" => system = json.string()?,
            else _ => json.skip()?,
        });
        let is_trading = matches!(system, None | Some(b"online" | b"limit_only"));
        self.out.message.events.push(Event::VenueTrading(is_trading));
        if let Some(system) = system.filter(|_| !is_trading).map(String::from_utf8_lossy) {
            self.out.notice(None, EventKind::Notice, format!("the venue is in {system:.40}"));
        }
        Ok(None)
    }
}
