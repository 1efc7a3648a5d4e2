//! The answer to `GET .../depth`.

use super::frame::read_side;
use super::nanoseconds;
use crate::json::{Json, Layout, Malformed, Parsed, Parser};
use crate::market::{BookUpdate, Event, EventKind, MessageKind, Slot};
use crate::venue::Output;

struct Snapshot<'a, 'out> {
    slot: Slot,
    depth_limit: u32,
    out: &'a mut Output<'out>,
}

pub fn decode(slot: Slot, depth_limit: u32, body: &str, parser: &mut Parser, out: &mut Output) {
    if let Err(Malformed(reason)) = parser.parse(body, &mut Snapshot { slot, depth_limit, out }) {
        out.message.levels.clear();
        out.notice(Some(slot), EventKind::Refused, format!("{reason}: {body:.120}"));
        out.message.events.push(Event::SnapshotUnreadable(slot));
    }
}

impl Layout for Snapshot<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        let levels = &mut self.out.message.levels;
        levels.clear();
        let (mut update_id, mut time, mut bids, mut asks) = (None, None, None, None);
        let mut object = json.object()?;
        while let Some(key) = json.key(&mut object)? {
            match key {
                b"lastUpdateId" => update_id = json.unsigned()?,
                b"T" => time = json.unsigned()?.and_then(nanoseconds),
                b"bids" => bids = Some(read_side(json, levels)?),
                b"asks" => asks = Some(read_side(json, levels)?),
                _ => json.skip()?,
            }
        }
        json.finish()?;
        let (Some(update_id), Some(bids), Some(asks)) = (update_id, bids, asks) else {
            return Err(Malformed("a snapshot lacks `lastUpdateId`, `bids` or `asks`"));
        };
        let (slot, depth_limit, update) = (self.slot, self.depth_limit, BookUpdate { time, bids, asks });
        self.out.push(MessageKind::Snapshot, Event::Snapshot { slot, update, update_id, depth_limit });
        Ok(())
    }
}
