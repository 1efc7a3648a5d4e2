//! Market data as JSON, with the venue's key order and number formats.

use super::Binance;
use crate::sim::decimal::Decimal;
use crate::sim::event::{Delta, Event, Level, News, Quote, Snapshot, Trade};
use crate::sim::venue::text::put;

pub struct Encoder<'a> {
    venue: Binance,
    nanoseconds_per_unit: i64,
    out: &'a mut String,
}

impl<'a> Encoder<'a> {
    pub fn new(venue: Binance, out: &'a mut String) -> Self {
        Self { venue, nanoseconds_per_unit: 1_000_000, out }
    }

    pub fn in_microseconds(self, microseconds: bool) -> Self {
        if microseconds { Self { nanoseconds_per_unit: 1000, ..self } } else { self }
    }

    pub fn event(&mut self, News { symbol, sent, event }: News) {
        self.out.push('{');
        match self.venue {
            Binance::Spot => self.spot_fields(symbol, sent, event),
            Binance::Usdm => self.usdm_fields(symbol, sent, event),
        };
        self.out.push('}');
    }

    fn spot_fields(&mut self, symbol: &str, sent: i64, event: &Event) -> &mut Self {
        match event {
            Event::Fills(fills) => {
                let trade = &fills[0];
                self.head("trade", sent).text("s", symbol).trade("t", trade);
                self.time("T", trade.time).flag("m", !trade.bought).flag("M", true)
            }
            Event::Aggregate(trade @ Trade { first_fill, last_fill, .. }) => {
                self.head("aggTrade", sent).text("s", symbol).trade("a", trade);
                self.integer("f", *first_fill).integer("l", *last_fill);
                self.time("T", trade.time).flag("m", !trade.bought).flag("M", true)
            }
            Event::Quote(Quote { update_id, bid, ask, .. }) => {
                self.integer("u", *update_id).text("s", symbol).quote(*bid, *ask)
            }
            Event::Delta(delta) => {
                self.head("depthUpdate", sent).text("s", symbol).id_range(delta);
                self.levels("b", delta.bids.iter()).levels("a", delta.asks.iter())
            }
            _ => self,
        }
    }

    fn usdm_fields(&mut self, symbol: &str, sent: i64, event: &Event) -> &mut Self {
        match event {
            Event::Fills(fills) => {
                let trade = &fills[0];
                self.head("trade", sent).time("T", trade.time).text("s", symbol).trade("t", trade);
                self.text("X", "MARKET").flag("m", !trade.bought)
            }
            Event::Aggregate(trade @ Trade { first_fill, last_fill, .. }) => {
                self.head("aggTrade", sent).text("s", symbol).trade("a", trade).decimal("nq", trade.size);
                self.integer("f", *first_fill).integer("l", *last_fill).time("T", trade.time).flag("m", !trade.bought)
            }
            Event::Quote(Quote { update_id, bid, ask, .. }) => {
                self.text("e", "bookTicker").integer("u", *update_id).text("s", symbol).text("ps", symbol);
                self.quote(*bid, *ask).time("T", sent).time("E", sent)
            }
            Event::Delta(delta) => {
                self.head("depthUpdate", sent).time("T", delta.time).text("s", symbol);
                self.id_range(delta).integer("pu", delta.previous_id);
                // Unlike spot, futures list both sides of a delta by rising price.
                self.levels("b", delta.bids.iter().rev()).levels("a", delta.asks.iter()).text("ps", symbol)
            }
            Event::Funding { current, .. } => {
                let (mark, index) = (current.mark_price.padded(8), current.index_price.padded(8));
                self.head("markPriceUpdate", sent).text("s", symbol).decimal("p", mark).decimal("i", index);
                self.decimal("P", index).text("r", &current.rate_text()).time("T", current.next_time)
            }
            &Event::Liquidation { price, size, bought } => {
                self.head("forceOrder", sent).field("o", "{").text("s", symbol);
                self.text("S", if bought { "BUY" } else { "SELL" }).text("o", "LIMIT").text("f", "IOC");
                self.decimal("q", size).decimal("p", price).decimal("ap", price).text("X", "FILLED");
                self.decimal("l", size).decimal("z", size).time("T", sent).out.push('}');
                return self;
            }
            _ => self,
        }
        .integer("st", 1)
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot, now: i64) {
        self.out.push('{');
        self.integer("lastUpdateId", snapshot.update_id);
        if self.venue == Binance::Usdm {
            self.time("E", now).time("T", now);
        }
        self.levels("bids", snapshot.bids.iter()).levels("asks", snapshot.asks.iter()).out.push('}');
    }

    fn head(&mut self, kind: &str, sent: i64) -> &mut Self {
        self.text("e", kind).time("E", sent)
    }

    fn trade(&mut self, id_key: &str, trade: &Trade) -> &mut Self {
        self.integer(id_key, trade.id).decimal("p", trade.price).decimal("q", trade.size)
    }

    fn quote(&mut self, bid: Level, ask: Level) -> &mut Self {
        self.decimal("b", bid.0).decimal("B", bid.1).decimal("a", ask.0).decimal("A", ask.1)
    }

    fn id_range(&mut self, delta: &Delta) -> &mut Self {
        self.integer("U", delta.first_id).integer("u", delta.last_id)
    }

    fn levels<'l>(&mut self, key: &str, levels: impl Iterator<Item = &'l Level>) -> &mut Self {
        self.field(key, "[");
        for &level in levels {
            self.separate();
            self.level(level);
        }
        self.out.push(']');
        self
    }

    fn level(&mut self, (price, size): Level) {
        self.out.push('[');
        self.number(price);
        self.out.push(',');
        self.number(size);
        self.out.push(']');
    }

    pub fn number(&mut self, number: Decimal) {
        put!(self.out, "\"{}\"", number.padded(self.venue.pick(8, 0)));
    }

    fn decimal(&mut self, key: &str, number: Decimal) -> &mut Self {
        self.field(key, "").number(number);
        self
    }

    fn time(&mut self, key: &str, nanoseconds: i64) -> &mut Self {
        self.integer(key, (nanoseconds / self.nanoseconds_per_unit) as u64)
    }

    fn integer(&mut self, key: &str, value: u64) -> &mut Self {
        self.field(key, itoa::Buffer::new().format(value))
    }

    fn flag(&mut self, key: &str, value: bool) -> &mut Self {
        self.field(key, if value { "true" } else { "false" })
    }

    /// The text must need no escapes.
    fn text(&mut self, key: &str, text: &str) -> &mut Self {
        self.field(key, "\"").out.extend([text, "\""]);
        self
    }

    fn field(&mut self, key: &str, value: &str) -> &mut Self {
        self.separate();
        self.out.extend(["\"", key, "\":", value]);
        self
    }

    fn separate(&mut self) {
        if !matches!(self.out.as_bytes().last(), Some(b'{' | b'[')) {
            self.out.push(',');
        }
    }
}
