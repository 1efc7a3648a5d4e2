//! Mark prices and liquidations. They are rare, and give the same letters other meanings, so they are read afresh.

use crate::json::{Json, Malformed, Parsed, Shape, each_member};
use crate::market::{Decimal, Event, Funding, MessageKind, Trade};
use crate::venue::Output;
use crate::venue::text::nanoseconds;

#[derive(Default)]
struct Fields<'a> {
    symbol: Option<&'a [u8]>,
    sent: Option<i64>,
    /// Of the next funding, or of the order.
    time: Option<i64>,
    values: [Option<f64>; 3],
    bought: Option<bool>,
    mean_price: Option<Decimal>,
    filled: Option<Decimal>,
}

#[cold]
pub fn decode<'a>(mut json: impl Json<'a>, out: &mut Output) -> Parsed<()> {
    let mut it = Fields::default();
    it.read(&mut json)?;
    let Some(slot) = out.slot(it.symbol.ok_or(Malformed("no symbol `s`"))?) else { return Ok(()) };
    let event = match it.bought {
        Some(_) => Trade::fill(Some(0), it.time, it.mean_price, it.filled, it.bought)
            .map(|order| Event::Liquidation(slot, order)),
        None => it.sent.map(|time| Event::Funding(slot, Funding { time, values: it.values, next_time: it.time })),
    };
    out.push(MessageKind::Other, event.ok_or(Malformed("a mark price or a liquidation is incomplete"))?);
    Ok(())
}

impl<'a> Fields<'a> {
    /// The frame has been read once already, so its depth is within bounds.
    fn read(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        each_member!(json, {
            b"data" | b"o" => if json.shape() == Shape::Object { self.read(json)? } else { json.skip()? },
            b"E" => self.sent = json.unsigned()?.and_then(nanoseconds),
            b"s" => self.symbol = json.string()?,
            b"p" => self.values[0] = json.approximate()?,
            b"i" => self.values[1] = json.approximate()?,
            b"r" => self.values[2] = json.approximate()?,
            b"S" => self.bought = json.either(b"BUY", b"SELL")?,
            b"ap" => self.mean_price = json.decimal()?,
            b"z" => self.filled = json.decimal()?,
            b"T" => self.time = json.unsigned()?.filter(|&time| time > 0).and_then(nanoseconds),
            else _ => json.skip()?,
        });
        Ok(())
    }
}
