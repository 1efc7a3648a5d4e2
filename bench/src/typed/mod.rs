//! A feed handler as a careful engineer would write it without tickwell: typed `serde_json` that borrows its strings,
//! exact integer prices, a `BTreeMap` a side, and each venue's own loss check.

mod messages;

use std::collections::BTreeMap;
use std::hint::black_box;

use anyhow::{Context, ensure};
use foldhash::HashMap;
use serde::de::IgnoredAny;
use serde_json::from_str;
use tickwell::capture::{Kind, Line};

use messages::*;

pub const NAME: &str = "typed serde_json, BTreeMap";

#[derive(Default)]
pub struct Book {
    /// Bids, then asks, in units of 10⁻⁸.
    sides: [BTreeMap<i64, i64>; 2],
    last_id: u64,
    /// Binance's deltas from before the snapshot.
    early: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Typed {
    pub books: HashMap<String, Book>,
    message_number: Option<u64>,
    /// Kraken's depth, and the divisors that take prices and sizes to its decimals.
    kraken: Option<(usize, [i64; 2])>,
    checksum_text: Vec<u8>,
}

impl Book {
    fn set(&mut self, side: usize, Fixed(price): Fixed, Fixed(size): Fixed) {
        let _ = if size == 0 { self.sides[side].remove(&price) } else { self.sides[side].insert(price, size) };
    }

    fn apply(&mut self, is_snapshot: bool, sides: [impl Iterator<Item = (Fixed, Fixed)>; 2]) -> anyhow::Result<()> {
        for (side, levels) in sides.into_iter().enumerate() {
            match is_snapshot {
                true => self.sides[side] = levels.map(|(price, size)| (price.0, size.0)).collect(),
                false => levels.for_each(|(price, size)| self.set(side, price, size)),
            }
        }
        self.check()
    }

    fn apply_mixed(&mut self, changes: impl Iterator<Item = (Side, Fixed, Fixed)>) -> anyhow::Result<()> {
        changes.for_each(|(side, price, size)| self.set(side as usize, price, size));
        self.check()
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(!matches!(self.top(), [Some(bid), Some(ask)] if bid >= ask), "crossed");
        Ok(())
    }

    pub fn top(&self) -> [Option<i64>; 2] {
        [self.sides[0].keys().next_back().copied(), self.sides[1].keys().next().copied()]
    }
}

/// Looks at the first bytes to choose a type, which is faster than any tagged enum of serde's.
fn tag<'a>(text: &'a str, key: &str) -> &'a str {
    let (text, key) = (&text.as_bytes()[..text.len().min(96)], key.as_bytes());
    let start = text.windows(key.len()).position(|window| window == key).map_or(text.len(), |at| at + key.len());
    str::from_utf8(text[start..].split(|&byte| byte == b'"').next().unwrap_or_default()).unwrap_or("")
}

fn take<'a, T: serde::Deserialize<'a>>(text: &'a str) -> anyhow::Result<()> {
    black_box(from_str::<T>(text)?);
    Ok(())
}

impl Typed {
    fn book(&mut self, symbol: &str) -> &mut Book {
        if !self.books.contains_key(symbol) {
            self.books.insert(symbol.to_owned(), Book { early: Some(Vec::new()), ..Book::default() });
        }
        self.books.get_mut(symbol).expect("it was just added")
    }

    pub fn input(&mut self, line: &Line) -> anyhow::Result<()> {
        match (line.kind, line.venue) {
            (Kind::Http, _) => self.binance_snapshot(line.payload),
            (Kind::Recv, "binance-spot" | "binance-usdm") => self.binance(line.payload),
            (Kind::Recv, "okx") => self.okx(line.payload),
            (Kind::Recv, "bybit-spot" | "bybit-linear") => self.bybit(line.payload),
            (Kind::Recv, "coinbase") => self.coinbase(line.payload),
            (Kind::Recv, "coinbase-exchange") => self.coinbase_exchange(line.payload),
            (Kind::Recv, _) => self.kraken(line.payload),
            _ => Ok(()),
        }
    }

    fn binance_snapshot(&mut self, payload: &str) -> anyhow::Result<()> {
        let (url, body) = payload.split_once('\t').unwrap_or_default();
        let Some(symbol) = url.split_once("depth?symbol=").and_then(|parts| parts.1.split('&').next()) else {
            return Ok(());
        };
        let (BinanceSnapshot { last_update_id, bids, asks }, book) = (from_str(body)?, self.book(symbol));
        book.last_id = last_update_id;
        book.apply(true, [bids, asks].map(Vec::into_iter))?;
        book.early.take().iter().flatten().try_for_each(|text| self.binance(text))
    }

    fn binance(&mut self, text: &str) -> anyhow::Result<()> {
        match tag(text, "@") {
            "bookTicker" => take::<Wrapped<BinanceQuote>>(text),
            "trade" | "aggTrade" => take::<Wrapped<BinanceTrade>>(text),
            name if name.starts_with("depth") => {
                let delta = from_str::<Wrapped<BinanceDelta>>(text)?.data;
                let book = self.book(delta.s);
                match &mut book.early {
                    Some(early) => early.push(text.to_owned()),
                    None if delta.u <= book.last_id => {}
                    None => {
                        ensure!(delta.pu.unwrap_or(delta.first - 1) <= book.last_id, "a gap");
                        book.last_id = delta.u;
                        book.apply(false, [delta.b, delta.a].map(Vec::into_iter))?;
                    }
                }
                Ok(())
            }
            _ => take::<IgnoredAny>(text),
        }
    }

    fn okx(&mut self, text: &str) -> anyhow::Result<()> {
        match if text.starts_with(r#"{"arg""#) { tag(text, r#""channel":""#) } else { "" } {
            "books" => {
                let OkxMessage::<OkxBook> { arg, action, data } = from_str(text)?;
                let (book, is_snapshot) = (self.book(arg.inst_id), action == Some("snapshot"));
                data.into_iter().try_for_each(|it| {
                    ensure!(is_snapshot || it.prev_seq_id as u64 == book.last_id, "a gap");
                    book.last_id = it.seq_id;
                    book.apply(
                        is_snapshot,
                        [it.bids, it.asks].map(|side| side.into_iter().map(|level| (level.0, level.1))),
                    )
                })
            }
            "bbo-tbt" => take::<OkxMessage<OkxBook>>(text),
            "trades" | "trades-all" => take::<OkxMessage<OkxTrade>>(text),
            _ if text == "pong" => Ok(()),
            _ => take::<IgnoredAny>(text),
        }
    }

    fn bybit(&mut self, text: &str) -> anyhow::Result<()> {
        match tag(text, r#""topic":""#) {
            topic if topic.starts_with("orderbook.1.") => take::<BybitMessage<BybitBook>>(text),
            topic if topic.starts_with("orderbook.") => {
                let BybitMessage::<BybitBook> { kind, data, .. } = from_str(text)?;
                let book = self.book(data.s);
                ensure!(kind == "snapshot" || data.u == book.last_id + 1, "a gap");
                book.last_id = data.u;
                book.apply(kind == "snapshot", [data.b, data.a].map(Vec::into_iter))
            }
            topic if topic.starts_with("publicTrade.") => take::<BybitMessage<Vec<BybitTrade>>>(text),
            topic if topic.starts_with("tickers.") => take::<BybitMessage<BybitTicker>>(text),
            _ => take::<IgnoredAny>(text),
        }
    }

    fn coinbase(&mut self, text: &str) -> anyhow::Result<()> {
        let number = match tag(text, r#""channel":""#) {
            "l2_data" => {
                let CoinbaseMessage::<Vec<CoinbaseBook>> { sequence_num, events, .. } = from_str(text)?;
                for CoinbaseBook { kind, product_id, updates } in events {
                    black_box(updates.last().map(|last| last.event_time.parse::<jiff::Timestamp>()));
                    let changes = updates.iter().map(|it| (it.side, it.price_level, it.new_quantity));
                    let of_side = |side| changes.clone().filter(move |it| it.0 == side).map(|it| (it.1, it.2));
                    match kind {
                        "snapshot" => self.book(product_id).apply(true, [Side::Bid, Side::Ask].map(of_side))?,
                        _ => self.book(product_id).apply_mixed(changes)?,
                    }
                }
                sequence_num
            }
            "market_trades" => black_box(from_str::<CoinbaseMessage<Vec<CoinbaseTrades>>>(text)?).sequence_num,
            _ => from_str::<CoinbaseMessage<IgnoredAny>>(text)?.sequence_num,
        };
        ensure!(self.message_number.replace(number).is_none_or(|last| number == last + 1), "a gap");
        Ok(())
    }

    fn coinbase_exchange(&mut self, text: &str) -> anyhow::Result<()> {
        match tag(text, r#""type":""#) {
            "l2update" => {
                let ExchangeUpdate { product_id, changes, .. } = black_box(from_str(text)?);
                self.book(product_id).apply_mixed(changes.into_iter())
            }
            "snapshot" => {
                let ExchangeSnapshot { product_id, bids, asks } = from_str(text)?;
                self.book(product_id).apply(true, [bids, asks].map(Vec::into_iter))
            }
            "match" | "last_match" => take::<CoinbaseTrade<u64>>(text),
            _ => take::<IgnoredAny>(text),
        }
    }

    fn kraken(&mut self, text: &str) -> anyhow::Result<()> {
        match if text.starts_with(r#"{"channel""#) { tag(text, r#""channel":""#) } else { "" } {
            "book" => {
                let KrakenMessage::<KrakenBook> { kind, data } = from_str(text)?;
                data.into_iter().try_for_each(|update| self.kraken_book(kind == "snapshot", update))
            }
            "trade" => take::<KrakenMessage<KrakenTrade>>(text),
            "ticker" => take::<KrakenMessage<KrakenTicker>>(text),
            _ => take::<IgnoredAny>(text),
        }
    }

    fn kraken_book(&mut self, is_snapshot: bool, update: KrakenBook) -> anyhow::Result<()> {
        if is_snapshot {
            // A first snapshot fills the window, with its numbers padded to the pair's decimals.
            let first = update.bids.first().context("an empty snapshot")?;
            self.kraken = Some((update.bids.len(), [first.price.divisor(), first.qty.divisor()]));
        }
        let ((depth, divisors), mut text) =
            (self.kraken.context("no snapshot")?, std::mem::take(&mut self.checksum_text));
        let book = self.book(update.symbol);
        book.apply(
            is_snapshot,
            [update.bids, update.asks].map(|side| side.into_iter().map(|it| (it.price.fixed(), it.qty.fixed()))),
        )?;
        while book.sides[0].len() > depth && book.sides[0].pop_first().is_some() {}
        while book.sides[1].len() > depth && book.sides[1].pop_last().is_some() {}
        text.clear();
        for (price, size) in book.sides[1].iter().take(10).chain(book.sides[0].iter().rev().take(10)) {
            text.extend_from_slice(itoa::Buffer::new().format(price / divisors[0]).as_bytes());
            text.extend_from_slice(itoa::Buffer::new().format(size / divisors[1]).as_bytes());
        }
        ensure!(crc32fast::hash(&text) == update.checksum, "a wrong checksum");
        self.checksum_text = text;
        Ok(())
    }
}
