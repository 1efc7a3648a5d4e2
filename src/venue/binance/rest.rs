//! Snapshots and past trades.

use tickwell_tables::rows::flags;

use crate::json::{Json, Layout, Malformed, Parsed, Parser, each_member};
use crate::market::{BookUpdate, Depth, Event, EventKind, MessageKind, Slot, Trade};
use crate::venue::Output;
use crate::venue::text::nanoseconds;

struct Snapshot<'a, 'out> {
    slot: Slot,
    limit: u32,
    out: &'a mut Output<'out>,
}

pub fn snapshot(slot: Slot, limit: u32, body: &str, parser: &mut Parser, out: &mut Output) {
    if let Err(Malformed(reason)) = parser.parse(body, &mut Snapshot { slot, limit, out }) {
        out.restart();
        out.notice(Some(slot), EventKind::Refused, format!("{reason}: {body:.120}"));
        out.message.events.push(Event::SnapshotUnreadable(slot));
    }
}

impl Layout for Snapshot<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        self.out.restart();
        let (mut sequence_id, mut time, mut bids, mut asks) = (None, None, None, None);
        each_member!(json, {
            b"lastUpdateId" => sequence_id = json.unsigned()?,
            b"T" => time = json.unsigned()?.and_then(nanoseconds),
            b"bids" => bids = Some(self.out.side(json)?),
            b"asks" => asks = Some(self.out.side(json)?),
            else _ => json.skip()?,
        });
        json.finish()?;
        let (Some(update_id), Some(bids), Some(asks)) = (sequence_id, bids, asks) else {
            return Err(Malformed("a snapshot lacks `lastUpdateId`, `bids` or `asks`"));
        };
        let (slot, update) = (self.slot, BookUpdate { time, update_id, checksum: None, bids, asks });
        self.out.push(
            MessageKind::Snapshot,
            Event::Snapshot { slot, update, sequence_id, depth: Depth::CutAt(self.limit) },
        );
        Ok(())
    }
}

pub struct Trades<'a, 'out> {
    pub slot: Slot,
    pub aggregated: bool,
    pub out: &'a mut Output<'out>,
}

impl Layout for Trades<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        self.out.restart();
        let mut array = json.array()?;
        while json.element(&mut array)? {
            let (mut id, mut time, mut price, mut size, mut bought) = (None, None, None, None, None);
            each_member!(json, {
                b"id" | b"a" => id = json.unsigned()?,
                b"time" | b"T" => time = json.unsigned()?.and_then(nanoseconds),
                b"price" | b"p" => price = json.decimal()?,
                b"qty" | b"q" => size = json.decimal()?,
                b"isBuyerMaker" | b"m" => bought = json.boolean()?.map(|buyer_made| !buyer_made),
                else _ => json.skip()?,
            });
            let trade = Trade::fill(id, time, price, size, bought).ok_or(Malformed("a past trade is incomplete"))?;
            self.out.trade(self.slot, Trade { flags: if self.aggregated { flags::AGGREGATED } else { 0 }, ..trade });
        }
        json.finish()?;
        self.out.finish_backfill(self.slot);
        Ok(())
    }
}
