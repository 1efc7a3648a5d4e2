//! `{"arg":{"channel":..,"instId":..},"action":..,"data":[..]}`, replies, and pages of past trades.

use tickwell_tables::rows::flags;

use super::TRAITS;
use crate::json::{Json, Layout, Malformed, Parsed, each_member};
use crate::market::{BookUpdate, Decimal, Depth, Event, Funding, MessageKind, Sequence, Slot, Top, Trade};
use crate::venue::Output;
use crate::venue::text::nanoseconds;

const ONE: Decimal = Decimal::from_trimmed(1, 0);
const UPGRADE_NOTICE: &[u8] = b"64008";

pub struct Frame<'a, 'out> {
    pub out: &'a mut Output<'out>,
    pub is_history: bool,
}

impl Layout for Frame<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        self.out.restart();
        let mut channel = self.is_history.then_some(&b"trades-all"[..]);
        let (mut symbol, mut is_snapshot, mut event, mut code, mut text) = (None, None, None, None, None);
        let mut members = json.members()?;
        each_member!(json, members, {
            b"arg" => [channel, symbol] = argument(json)?,
            b"action" => is_snapshot = json.either(b"snapshot", b"update")?,
            b"data" => {
                if channel.is_none() && let Some(mut value) = json.later(members, b"arg")? {
                    [channel, symbol] = argument(&mut value)?;
                }
                if is_snapshot.is_none() && matches!(channel, Some(b"books")) {
                    is_snapshot = json.later_string(members, b"action")?.map(|action| action == b"snapshot");
                }
                self.data(channel.unwrap_or_default(), symbol, is_snapshot == Some(true), json)?
            },
            b"event" => event = json.string()?,
            b"code" => code = json.string()?,
            b"msg" => text = json.string()?,
            b"id" | b"connId" | b"channel" | b"connCount" => json.skip()?,
            else key => self.out.skip(key, json)?,
        });
        json.finish()?;
        if let Some(event) = event {
            reply(event, channel, symbol, [code, text], self.out);
        }
        Ok(())
    }
}

/// The channel and the symbol.
#[inline(always)]
fn argument<'a>(json: &mut impl Json<'a>) -> Parsed<[Option<&'a [u8]>; 2]> {
    let (mut channel, mut symbol) = (None, None);
    each_member!(json, {
        b"channel" => channel = json.string()?,
        b"instId" => symbol = json.string()?,
        else _ => json.skip()?,
    });
    Ok([channel, symbol])
}

#[cold]
fn reply(
    event: &[u8],
    channel: Option<&[u8]>,
    symbol: Option<&[u8]>,
    [code, text]: [Option<&[u8]>; 2],
    out: &mut Output,
) {
    let slot = symbol.and_then(|symbol| out.known_slot(symbol));
    match (event, channel) {
        (b"notice", _) if code == Some(UPGRADE_NOTICE) => out.shutdown_notice(),
        (b"error" | b"notice", _) => out.complaint(slot, &[code, text]),
        (b"unsubscribe", Some(b"books")) => out.message.events.extend(slot.map(Event::DepthUnsubscribed)),
        _ => {}
    }
}

impl Frame<'_, '_> {
    #[inline(always)]
    fn data<'a>(
        &mut self,
        channel: &[u8],
        symbol: Option<&'a [u8]>,
        is_snapshot: bool,
        json: &mut impl Json<'a>,
    ) -> Parsed<()> {
        let is_rare = matches!(channel, b"mark-price" | b"index-tickers" | b"funding-rate" | b"liquidation-orders");
        if !is_rare && !matches!(channel, b"books" | b"bbo-tbt" | b"trades" | b"trades-all") {
            return self.out.skip(channel, json);
        }
        let mut array = json.array()?;
        while json.element(&mut array)? {
            match channel {
                b"books" | b"bbo-tbt" => self.book(symbol, channel == b"bbo-tbt", is_snapshot, json)?,
                b"trades" | b"trades-all" => self.trade(symbol, channel == b"trades", json)?,
                _ => *json = self.perpetual(channel, *json)?,
            }
        }
        Ok(())
    }

    /// The slot, and what one of its contracts is.
    #[inline(always)]
    fn instrument(&mut self, symbol: Option<&[u8]>) -> Parsed<Option<(Slot, Decimal)>> {
        let symbol = symbol.ok_or(Malformed("no `instId`"))?;
        let Some(slot) = self.out.slot(symbol) else { return Ok(None) };
        match self.out.known(slot).contract_size {
            Some(contract) => Ok(Some((slot, contract))),
            None if symbol.iter().filter(|&&byte| byte == b'-').count() == 1 => Ok(Some((slot, ONE))),
            None => Err(Malformed("the contract size is not known, as the instrument list has not been seen")),
        }
    }

    #[inline(always)]
    fn book<'a>(
        &mut self,
        symbol: Option<&[u8]>,
        is_top: bool,
        is_snapshot: bool,
        json: &mut impl Json<'a>,
    ) -> Parsed<()> {
        let (mut bids, mut asks, mut time, mut previous, mut last) = (None, None, None, None, None);
        let first_level = self.out.level_count() as usize;
        each_member!(json, {
            b"asks" => asks = Some(self.out.side(json)?),
            b"bids" => bids = Some(self.out.side(json)?),
            b"ts" => time = json.whole()?.filter(|&time| time > 0).and_then(nanoseconds),
            // It is a constant 0.
            b"checksum" => json.skip()?,
            b"prevSeqId" => previous = json.unsigned()?,
            b"seqId" => last = json.unsigned()?,
            b"instId" => json.skip()?,
            else key => self.out.skip(key, json)?,
        });
        let (Some(bids), Some(asks), Some(update_id)) = (bids, asks, last) else {
            return Err(Malformed("a book message lacks `bids`, `asks` or `seqId`"));
        };
        let Some((slot, contract)) = self.instrument(symbol)? else { return Ok(()) };
        if contract != ONE {
            for level in &mut self.out.message.levels[first_level..] {
                level.size = converted(level.size, contract)?;
            }
        }
        let update = BookUpdate { time, update_id, checksum: None, bids, asks };
        if is_top {
            let top = Top { bid: self.out.best(bids), ask: self.out.best(asks) };
            self.out.push(MessageKind::Quote, Event::Quote { slot, time, update_id, top });
        } else if is_snapshot {
            let depth = Depth::Window(TRAITS.default_depth);
            self.out.push(MessageKind::Snapshot, Event::Snapshot { slot, update, sequence_id: last, depth });
        } else {
            let previous = previous.ok_or(Malformed("a delta lacks `prevSeqId`"))?;
            // The times of other messages can be old, and would look like lag.
            self.out.message.envelope.send_time = time.filter(|_| previous != update_id);
            let sequence = Sequence::Linked { previous, last: update_id };
            self.out.push(MessageKind::Delta, Event::Delta { slot, update, sequence });
        }
        Ok(())
    }

    #[inline(always)]
    fn trade<'a>(&mut self, mut symbol: Option<&'a [u8]>, aggregated: bool, json: &mut impl Json<'a>) -> Parsed<()> {
        let (mut id, mut time, mut price, mut size, mut bought, mut count) = (None, None, None, None, None, None);
        let mut flags = if aggregated { flags::AGGREGATED } else { 0 };
        each_member!(json, {
            b"instId" => symbol = json.string()?,
            b"tradeId" => id = json.whole()?,
            b"px" => price = json.decimal()?,
            b"sz" => size = json.decimal()?,
            b"side" => bought = json.either(b"buy", b"sell")?,
            b"ts" => time = json.whole()?.and_then(nanoseconds),
            b"count" => count = json.whole()?.and_then(|count| count.try_into().ok()),
            b"source" => flags |= if json.whole()? == Some(1) { flags::RETAIL } else { 0 },
            b"seqId" => json.skip()?,
            else key => self.out.skip(key, json)?,
        });
        let trade = Trade::fill(id, time, price, size, bought);
        let trade = trade.ok_or(Malformed("a trade lacks a valid `tradeId`, `px`, `sz`, `side` or `ts`"))?;
        if let Some((slot, contract)) = self.instrument(symbol)? {
            let (size, ids_used) = (converted(trade.size, contract)?, count.unwrap_or(1).max(1));
            self.out.trade(slot, Trade { size, ids_used, flags, ..trade });
        }
        Ok(())
    }

    /// Takes the reader by value and gives it back, so that the caller's can stay in registers.
    #[cold]
    fn perpetual<'a, J: Json<'a>>(&mut self, channel: &[u8], mut json: J) -> Parsed<J> {
        let (mut symbol, mut time, mut funding) = (None, None, Funding { time: 0, values: [None; 3], next_time: None });
        let mut members = json.members()?;
        each_member!(json, members, {
            b"instId" => symbol = json.string()?,
            b"ts" => time = json.whole()?.and_then(nanoseconds),
            b"markPx" => funding.values[0] = json.approximate()?,
            b"idxPx" => funding.values[1] = json.approximate()?,
            b"fundingRate" => funding.values[2] = json.approximate()?,
            // `nextFundingTime` is the one after that.
            b"fundingTime" => funding.next_time = json.whole()?.and_then(nanoseconds),
            b"details" => {
                let symbol = if symbol.is_some() { symbol } else { json.later_string(members, b"instId")? };
                self.liquidations(symbol, &mut json)?
            },
            else _ => json.skip()?,
        });
        if channel != b"liquidation-orders" {
            let (symbol, time) = symbol.zip(time).ok_or(Malformed("a perpetual's value lacks `instId` or `ts`"))?;
            // An index is named after the pair.
            let (mut swap, suffix) = ([0; 80], if channel == b"index-tickers" { &b"-SWAP"[..] } else { b"" });
            let len = swap.iter_mut().zip(symbol.iter().chain(suffix)).map(|(to, from)| *to = *from).count();
            let slot = self.out.known_slot(&swap[..len]);
            self.out.message.events.extend(slot.map(|slot| Event::Funding(slot, Funding { time, ..funding })));
        }
        Ok(json)
    }

    fn liquidations<'a>(&mut self, symbol: Option<&[u8]>, json: &mut impl Json<'a>) -> Parsed<()> {
        // The channel carries every swap, wanted or not.
        let known = symbol.filter(|symbol| self.out.known_slot(symbol).is_some());
        let Some((slot, contract)) = known.map(|_| self.instrument(known)).transpose()?.flatten() else {
            return json.skip();
        };
        let mut array = json.array()?;
        while json.element(&mut array)? {
            let (mut time, mut price, mut size, mut bought) = (None, None, None, None);
            each_member!(json, {
                b"bkPx" => price = json.decimal()?,
                b"sz" => size = json.decimal()?,
                b"side" => bought = json.either(b"buy", b"sell")?,
                b"ts" => time = json.whole()?.and_then(nanoseconds),
                else _ => json.skip()?,
            });
            let order =
                Trade::fill(Some(0), time, price, size, bought).ok_or(Malformed("a liquidation is incomplete"))?;
            self.out
                .message
                .events
                .push(Event::Liquidation(slot, Trade { size: converted(order.size, contract)?, ..order }));
        }
        Ok(())
    }
}

#[inline(always)]
fn converted(contracts: Decimal, contract: Decimal) -> Parsed<Decimal> {
    if contract == ONE {
        return Ok(contracts);
    }
    contracts.checked_mul(contract).ok_or(Malformed("a size is out of range"))
}
