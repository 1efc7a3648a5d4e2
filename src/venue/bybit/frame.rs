//! `{"topic":..,"type":..,"ts":..,"data":..,"cts":..}`, and replies.

use tickwell_tables::rows::flags;

use crate::json::{Json, Layout, Malformed, Parsed, each_member};
use crate::market::{BookUpdate, Channel, Depth, Event, Funding, MessageKind, Sequence, Slot, Span, Top, Trade};
use crate::venue::Output;
use crate::venue::text::{nanoseconds, text_id};

pub struct Frame<'a, 'out> {
    pub out: &'a mut Output<'out>,
}

#[derive(Clone, Copy)]
pub enum Topic {
    /// Of this depth.
    Book(u32),
    Trades,
    Ticker,
    Liquidations,
    Unknown,
}

/// What cannot be given out before the times around `data` have been read.
enum Body {
    Book { slot: Slot, depth: u32, bids: Span, asks: Span, number: u64, order: u64 },
    Funding(Slot, Funding),
    Nothing,
}

/// A topic and its symbol.
#[inline(always)]
pub fn topic(name: &[u8]) -> (Topic, &[u8]) {
    macro_rules! by_prefix {
        ($($prefix:literal => $topic:expr,)*) => {
            $(if let Some(symbol) = name.strip_prefix($prefix) {
                return ($topic, symbol);
            })*
        };
    }
    by_prefix! {
        b"orderbook.200." => Topic::Book(200),
        b"orderbook.1." => Topic::Book(1),
        b"publicTrade." => Topic::Trades,
        b"tickers." => Topic::Ticker,
        b"orderbook.50." => Topic::Book(50),
        b"orderbook.1000." => Topic::Book(1000),
        b"orderbook.500." => Topic::Book(500),
        b"allLiquidation." => Topic::Liquidations,
    }
    (Topic::Unknown, name)
}

impl Layout for Frame<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        self.out.restart();
        let (mut name, mut is_snapshot, mut sent, mut matched) = (None, None, None, None);
        let (mut body, mut success, mut text, mut operation) = (Body::Nothing, None, None, None);
        let mut members = json.members()?;
        each_member!(json, members, {
            b"topic" => name = json.string()?,
            b"type" => is_snapshot = json.either(b"snapshot", b"delta")?,
            b"ts" => sent = json.whole()?.and_then(nanoseconds),
            b"data" => {
                let name = if name.is_some() { name } else { json.later_string(members, b"topic")? };
                body = self.data(name.unwrap_or_default(), json)?
            },
            b"cts" => matched = json.whole()?.and_then(nanoseconds),
            b"cs" => json.skip()?,
            b"success" => success = json.boolean()?,
            b"ret_msg" => text = json.string()?,
            b"op" => operation = json.string()?,
            b"conn_id" | b"req_id" | b"args" => json.skip()?,
            else key => self.out.skip(key, json)?,
        });
        json.finish()?;
        self.out.message.envelope.send_time = sent;
        match body {
            Body::Book { slot, depth, bids, asks, number, order } => {
                let update = BookUpdate { time: matched.or(sent), update_id: order, checksum: None, bids, asks };
                // Number 1 marks a restart of the server.
                let is_snapshot = is_snapshot.ok_or(Malformed("a book message lacks its `type`"))? || number == 1;
                self.book(slot, depth, update, number, is_snapshot);
            }
            Body::Funding(slot, funding) => {
                let time = sent.ok_or(Malformed("a ticker lacks `ts`"))?;
                self.out.push(MessageKind::Other, Event::Funding(slot, Funding { time, ..funding }));
            }
            Body::Nothing if success == Some(false) => self.out.complaint(None, &[text]),
            Body::Nothing if operation == Some(b"unsubscribe") => {
                self.out.may_have_left(Channel::Trades { aggregated: false }, |_| false)
            }
            Body::Nothing => {}
        }
        Ok(())
    }
}

impl Frame<'_, '_> {
    #[inline(always)]
    fn data<'a>(&mut self, name: &[u8], json: &mut impl Json<'a>) -> Parsed<Body> {
        let (topic, symbol) = topic(name);
        let slot = if let Topic::Unknown = topic { None } else { self.out.slot(symbol) };
        match (topic, slot) {
            (Topic::Unknown, _) => self.out.skip(name, json)?,
            (_, None) => json.skip()?,
            (Topic::Book(depth), Some(slot)) => return self.levels(slot, depth, json),
            (Topic::Ticker, Some(slot)) => return ticker(json).map(|funding| Body::Funding(slot, funding)),
            (Topic::Trades | Topic::Liquidations, Some(slot)) => {
                let mut array = json.array()?;
                while json.element(&mut array)? {
                    self.trade(slot, matches!(topic, Topic::Liquidations), json)?;
                }
            }
        }
        Ok(Body::Nothing)
    }

    #[inline(always)]
    fn levels<'a>(&mut self, slot: Slot, depth: u32, json: &mut impl Json<'a>) -> Parsed<Body> {
        let (mut bids, mut asks, mut number, mut order) = (None, None, None, None);
        each_member!(json, {
            b"s" => json.skip()?,
            b"b" => bids = Some(self.out.side(json)?),
            b"a" => asks = Some(self.out.side(json)?),
            b"u" => number = json.unsigned()?,
            b"seq" => order = json.unsigned()?,
            else key => self.out.skip(key, json)?,
        });
        match (bids, asks, number, order) {
            (Some(bids), Some(asks), Some(number), Some(order)) => {
                Ok(Body::Book { slot, depth, bids, asks, number, order })
            }
            _ => Err(Malformed("a book message lacks `b`, `a`, `u` or `seq`")),
        }
    }

    #[inline(always)]
    fn book(&mut self, slot: Slot, depth: u32, update: BookUpdate, number: u64, is_snapshot: bool) {
        if depth == 1 {
            let top = Top { bid: self.out.best(update.bids), ask: self.out.best(update.asks) };
            self.out
                .push(MessageKind::Quote, Event::Quote { slot, time: update.time, update_id: update.update_id, top });
        } else if *self.out.known(slot).window.get_or_insert(depth) != depth {
            // Each depth numbers its deltas for itself.
            self.out.skipped(b"a second book depth", 1);
        } else if is_snapshot {
            let (sequence_id, depth) = (Some(number), Depth::Window(depth));
            self.out.push(MessageKind::Snapshot, Event::Snapshot { slot, update, sequence_id, depth });
        } else {
            let sequence = Sequence::Range { first: number, last: number };
            self.out.push(MessageKind::Delta, Event::Delta { slot, update, sequence });
        }
    }

    #[inline(always)]
    fn trade<'a>(&mut self, slot: Slot, is_liquidation: bool, json: &mut impl Json<'a>) -> Parsed<()> {
        let (mut id, mut time, mut price, mut size, mut bought) = (is_liquidation.then_some(0), None, None, None, None);
        let mut flags = 0;
        each_member!(json, {
            b"T" => time = json.whole()?.and_then(nanoseconds),
            b"s" => json.skip()?,
            b"S" => bought = json.either(b"Buy", b"Sell")?,
            b"v" => size = json.decimal()?,
            b"p" => price = json.decimal()?,
            b"L" => json.skip()?,
            b"i" => id = json.string()?.map(text_id),
            b"BT" => flags |= if json.boolean()? == Some(true) { flags::BLOCK } else { 0 },
            b"RPI" => flags |= if json.boolean()? == Some(true) { flags::RETAIL } else { 0 },
            b"seq" => json.skip()?,
            else key => self.out.skip(key, json)?,
        });
        let trade = Trade::fill(id, time, price, size, bought)
            .ok_or(Malformed("a trade lacks a valid `i`, `p`, `v`, `S` or `T`"))?;
        if is_liquidation {
            // `S` is the side of the position, which the forced order undoes.
            self.out.push(MessageKind::Other, Event::Liquidation(slot, Trade { bought: !trade.bought, ..trade }));
        } else {
            self.out.trade(slot, Trade { ids_used: 0, flags, ..trade });
        }
        Ok(())
    }
}

/// A delta has only the fields that have changed.
#[inline(always)]
fn ticker<'a>(json: &mut impl Json<'a>) -> Parsed<Funding> {
    let mut funding = Funding { time: 0, values: [None; 3], next_time: None };
    each_member!(json, {
        b"markPrice" => funding.values[0] = json.approximate()?,
        b"indexPrice" => funding.values[1] = json.approximate()?,
        b"fundingRate" => funding.values[2] = json.approximate()?,
        b"nextFundingTime" => funding.next_time = json.whole()?.filter(|&time| time > 0).and_then(nanoseconds),
        else _ => json.skip()?,
    });
    Ok(funding)
}
