//! barter-data, driven offline with its own message types, sequence checks and book.

use barter_data::books::OrderBook;
use barter_data::event::MarketEvent;
use barter_data::exchange::binance::book::{l1::BinanceOrderBookL1, l2::BinanceOrderBookL2Snapshot};
use barter_data::exchange::binance::futures::l2::BinanceFuturesUsdOrderBooksL2Transformer as FuturesBooks;
use barter_data::exchange::binance::spot::l2::BinanceSpotOrderBooksL2Transformer as SpotBooks;
use barter_data::exchange::binance::trade::BinanceTrade;
use barter_data::subscription::book::OrderBookEvent;
use barter_data::transformer::ExchangeTransformer;
use barter_instrument::exchange::ExchangeId;
use barter_integration::Transformer;
use barter_integration::subscription::SubscriptionId;

use crate::input::Input;

pub const NAME: &str = "barter-data 0.13";

/// barter-data subscribes to bare payloads, one kind to a connection, so it never has to tell them apart.
#[derive(Clone, Copy)]
pub enum Frame<'a> {
    Quote(&'a str),
    Trade(&'a str),
    Delta(&'a str),
    /// It has no type for the rest, `aggTrade` included, and is let off reading them.
    Other,
}

impl<'a> Frame<'a> {
    pub fn unwrap(text: &'a str) -> Self {
        let wrapped = || {
            let name = &text[text.find('@')? + 1..];
            Some((name.as_bytes()[0], name[name.find('{')?..].strip_suffix('}')?))
        };
        match wrapped() {
            Some((b'b', payload)) => Frame::Quote(payload),
            Some((b't', payload)) => Frame::Trade(payload),
            Some((b'd', payload)) => Frame::Delta(payload),
            _ => Frame::Other,
        }
    }
}

pub enum Decoded<'a> {
    Quote(BinanceOrderBookL1),
    Trade(BinanceTrade),
    Book(&'a OrderBook),
    Nothing,
}

enum Sequencer {
    Futures(FuturesBooks<usize>),
    Spot(SpotBooks<usize>),
}

pub struct Barter {
    sequencer: Sequencer,
    pub symbols: Vec<String>,
    pub books: Vec<OrderBook>,
}

impl Barter {
    /// Loads each symbol's first snapshot, which it needs before any delta.
    pub fn new(input: &Input) -> anyhow::Result<Self> {
        let venue = input.venue();
        anyhow::ensure!(venue.starts_with("binance"), "this benchmark needs a Binance capture");
        let (mut symbols, mut snapshots, mut books) = (Vec::new(), Vec::new(), Vec::new());
        for (symbol, body) in input.snapshots() {
            if symbols.iter().any(|known| known == symbol) {
                continue;
            }
            let snapshot: BinanceOrderBookL2Snapshot = serde_json::from_str(body)?;
            let event: MarketEvent<usize, OrderBookEvent> =
                (ExchangeId::BinanceFuturesUsd, symbols.len(), snapshot).into();
            books.push_mut(OrderBook::default()).update(&event.kind);
            symbols.push(symbol.to_owned());
            snapshots.push(event);
        }
        let keys =
            symbols.iter().map(|symbol| SubscriptionId::from(format!("@depth@100ms|{symbol}"))).zip(0..).collect();
        let unused = tokio::sync::mpsc::unbounded_channel().0;
        let sequencer = match venue {
            "binance-spot" => Sequencer::Spot(futures_executor::block_on(SpotBooks::init(keys, &snapshots, unused))?),
            _ => Sequencer::Futures(futures_executor::block_on(FuturesBooks::init(keys, &snapshots, unused))?),
        };
        Ok(Self { sequencer, symbols, books })
    }

    #[inline]
    pub fn decode(&mut self, frame: Frame) -> anyhow::Result<Decoded<'_>> {
        let mut events = match (frame, &mut self.sequencer) {
            (Frame::Quote(text), _) => return Ok(Decoded::Quote(serde_json::from_str(text)?)),
            (Frame::Trade(text), _) => return Ok(Decoded::Trade(serde_json::from_str(text)?)),
            (Frame::Other, _) => return Ok(Decoded::Nothing),
            (Frame::Delta(text), Sequencer::Futures(books)) => books.transform(serde_json::from_str(text)?),
            (Frame::Delta(text), Sequencer::Spot(books)) => books.transform(serde_json::from_str(text)?),
        };
        let Some(event) = events.pop().transpose()? else { return Ok(Decoded::Nothing) };
        let book = &mut self.books[event.instrument];
        book.update(&event.kind);
        Ok(Decoded::Book(book))
    }
}
