//! Advanced Trade. It numbers all of a connection's messages, and sends trades in batches, newest first.

use serde::Deserialize;

use super::{Match, Product, SYMBOLS_PER_SOCKET, history, messages, page, push_book, read_symbol, take_subscriptions};
use crate::json::{Json, Layout, Malformed, Parsed, Parser, each_member};
use crate::market::{Channel, Event, Listing, MissingTrades, SECOND, Span, Trade};
use crate::venue::text::{escaped, resource, salvage};
use crate::venue::{Blame, Output, Page, RestCall, Socket, Stream, Subscription, Traits, Venue};

pub struct Advanced;

const TRAITS: Traits = Traits {
    name: "coinbase",
    ws_url: "wss://advanced-trade-ws.coinbase.com",
    rest_url: "https://api.coinbase.com",
    // Without heartbeats the server closes channels that are quiet.
    greeting: Some(r#"{"type":"subscribe","channel":"heartbeats"}"#),
    ..super::TRAITS
};

const PRODUCTS: &str = "api/v3/brokerage/market/products";
const TRADES_HELD_MS: u16 = 250;

impl Venue for Advanced {
    fn traits(&self) -> &Traits {
        &TRAITS
    }

    fn read_symbol(&self, symbol: &str) -> Result<Listing, &'static str> {
        read_symbol(symbol)
    }

    fn sockets(&self, subscription: &Subscription) -> Vec<Socket> {
        subscription.sockets_of(self, SYMBOLS_PER_SOCKET, &[Channel::Depth, subscription.trades()])
    }

    fn messages(&self, subscription: &Subscription, streams: &[Stream], subscribe: bool) -> Vec<String> {
        let channels = [(Channel::Depth, "level2"), (subscription.trades(), "market_trades")];
        messages("channel", channels, streams, subscribe)
    }

    fn listing_calls(&self, rest_url: &str, _: &[&str]) -> Vec<RestCall> {
        vec![RestCall { url: format!("{rest_url}/{PRODUCTS}"), weight: 1 }]
    }

    fn listings(&self, url: &str, body: &str) -> Option<serde_json::Result<Page>> {
        #[derive(Deserialize)]
        struct Reply {
            products: Vec<Product>,
        }
        (resource(url).next()? == "products")
            .then(|| serde_json::from_str(body).map(|reply: Reply| page(reply.products)))
    }

    fn backfill_call(&self, subscription: &Subscription, symbol: &str, missing: &MissingTrades) -> Option<RestCall> {
        let (base, start, end) = (&subscription.rest_url, missing.from / SECOND, missing.to / SECOND + 1);
        Some(RestCall {
            url: format!("{base}/{PRODUCTS}/{}/ticker?limit=1000&start={start}&end={end}", escaped(symbol)),
            weight: 1,
        })
    }

    fn frame(&self, text: &str, parser: &mut Parser, out: &mut Output) -> Parsed<()> {
        let mut frame = Frame { out, lists_subscriptions: false };
        parser.parse(text, &mut frame)?;
        if frame.lists_subscriptions {
            take_subscriptions(text, out, |answer| answer["events"][0]["subscriptions"].get("level2"));
        }
        Ok(())
    }

    fn blame(&self, text: &str) -> Blame {
        Blame {
            symbol: salvage(text, "product_id").map(str::to_owned),
            is_book: salvage(text, "channel") == Some("l2_data"),
        }
    }

    fn response(&self, url: &str, body: &str, parser: &mut Parser, out: &mut Output) -> Option<Parsed<()>> {
        history::decode(url, "ticker", body, parser, out)
    }
}

struct Frame<'a, 'out> {
    out: &'a mut Output<'out>,
    lists_subscriptions: bool,
}

impl Layout for Frame<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        self.out.restart();
        let (mut channel, mut sent, mut number, mut error) = (None, None, None, None);
        let mut members = json.members()?;
        each_member!(json, members, {
            b"channel" => channel = json.string()?,
            b"timestamp" => sent = self.out.time(json)?,
            b"sequence_num" => number = json.unsigned()?,
            b"events" => {
                if channel.is_none() || sent.is_none() {
                    channel = channel.or(json.later_string(members, b"channel")?);
                    sent = sent.or(self.out.parse_time(json.later_string(members, b"timestamp")?));
                }
                self.events(channel.unwrap_or_default(), sent, json)?
            },
            b"message" => error = json.string()?,
            b"type" | b"client_id" => json.skip()?,
            else key => self.out.skip(key, json)?,
        });
        json.finish()?;
        self.out.message.envelope.send_time = sent;
        self.lists_subscriptions = channel == Some(b"subscriptions");
        match (number, error) {
            (Some(number), _) => self.out.numbered(number),
            (None, Some(_)) => self.out.complaint(None, &[error]),
            (None, None) => return Err(Malformed("no `sequence_num`")),
        }
        Ok(())
    }
}

impl Frame<'_, '_> {
    #[inline(always)]
    fn events<'a>(&mut self, channel: &[u8], sent: Option<i64>, json: &mut impl Json<'a>) -> Parsed<()> {
        match channel {
            b"l2_data" | b"market_trades" => {}
            b"heartbeats" | b"subscriptions" => return json.skip(),
            unknown => return self.out.skip(unknown, json),
        }
        let mut array = json.array()?;
        while json.element(&mut array)? {
            self.event(sent, json)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn event<'a>(&mut self, sent: Option<i64>, json: &mut impl Json<'a>) -> Parsed<()> {
        let (mut is_snapshot, mut symbol, mut levels) = (None, None, None);
        let mut members = json.members()?;
        each_member!(json, members, {
            b"type" => is_snapshot = json.either(b"snapshot", b"update")?,
            b"product_id" => symbol = json.string()?,
            b"updates" => levels = Some(self.levels(json)?),
            b"trades" => {
                if is_snapshot.is_none() {
                    is_snapshot = json.later_string(members, b"type")?.map(|kind| kind == b"snapshot");
                }
                self.trades(is_snapshot.ok_or(Malformed("an event lacks its `type`"))?, json)?
            },
            else key => self.out.skip(key, json)?,
        });
        let Some((sides, happened)) = levels else { return Ok(()) };
        let (is_snapshot, symbol) =
            is_snapshot.zip(symbol).ok_or(Malformed("a book event lacks `type` or `product_id`"))?;
        if let Some(slot) = self.out.slot(symbol) {
            push_book(slot, is_snapshot, sides, happened.or(sent), self.out);
        }
        Ok(())
    }

    /// The sides, and the time of the last change.
    #[inline(always)]
    fn levels<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<([Span; 2], Option<i64>)> {
        let (start, mut time, mut array) = (self.out.begin_mixed(), None, json.array()?);
        while json.element(&mut array)? {
            let (mut is_bid, mut price, mut size) = (None, None, None);
            each_member!(json, {
                b"side" => is_bid = json.either(b"bid", b"offer")?,
                b"event_time" => time = json.string()?,
                b"price_level" => price = json.decimal()?,
                b"new_quantity" => size = json.decimal()?,
                else key => self.out.skip(key, json)?,
            });
            self.out.level(is_bid.ok_or(Malformed("a level is neither `bid` nor `offer`"))?, price, size)?;
        }
        Ok((self.out.mixed_sides(start), self.out.parse_time(time)))
    }

    #[inline(always)]
    fn trades<'a>(&mut self, are_past: bool, json: &mut impl Json<'a>) -> Parsed<()> {
        let (first, mut array) = (self.out.message.events.len(), json.array()?);
        while json.element(&mut array)? {
            let fields = Match::read(json, self.out)?;
            let trade @ Trade { id, time, .. } = fields.trade()?;
            match self.out.slot(fields.symbol.ok_or(Malformed("no `product_id`"))?) {
                Some(slot) if are_past => {
                    self.out.message.events.push(Event::TradesUpTo { slot, id, time, seeds: true })
                }
                Some(slot) => self.out.trade(slot, Trade { held_ms: TRADES_HELD_MS, ..trade }),
                None => {}
            }
        }
        self.out.sort_trades(first);
        Ok(())
    }
}
