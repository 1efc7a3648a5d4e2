//! What a feed subscribes to, as streams on sockets.

use super::Venue;
use crate::market::{Channel, Listing};

/// What a feed takes from its venue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub ws_url: String,
    pub rest_url: String,
    pub symbols: Vec<String>,
    pub aggregated_trades: bool,
    pub depth: u32,
    pub funding: bool,
    pub liquidations: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub symbol: String,
    pub channel: Channel,
}

/// One WebSocket endpoint that a subscription needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Socket {
    pub url: String,
    pub streams: Vec<Stream>,
    /// Opening the URL subscribes to them.
    pub streams_in_url: bool,
}

impl Subscription {
    /// Each of `channels` for each of `symbols`.
    pub(super) fn streams(symbols: &[String], channels: &[Channel]) -> Vec<Stream> {
        let of_symbol = |symbol: &String| {
            channels.iter().map(|&channel| Stream { symbol: symbol.clone(), channel }).collect::<Vec<_>>()
        };
        symbols.iter().flat_map(of_symbol).collect()
    }

    pub(super) fn trades(&self) -> Channel {
        Channel::Trades { aggregated: self.aggregated_trades }
    }

    /// The streams that only perpetuals have, as far as they are asked for.
    fn perpetual_streams(&self, venue: &dyn Venue, symbols: &[String]) -> Vec<Stream> {
        let asked = [(self.funding, Channel::Funding), (self.liquidations, Channel::Liquidations)];
        let channels: Vec<_> = asked.iter().filter(|entry| entry.0).map(|entry| entry.1).collect();
        let mut streams = Self::streams(symbols, &channels);
        streams
            .retain(|stream| venue.read_symbol(&stream.symbol).is_ok_and(|listing| listing.kind == Listing::PERPETUAL));
        streams
    }

    /// Sockets at `ws_url` with every stream of up to `size` symbols each.
    pub(super) fn sockets_of(&self, venue: &dyn Venue, size: usize, channels: &[Channel]) -> Vec<Socket> {
        let socket = |symbols| {
            let streams = [Self::streams(symbols, channels), self.perpetual_streams(venue, symbols)].concat();
            Socket { url: self.ws_url.clone(), streams, streams_in_url: false }
        };
        self.symbols.chunks(size).map(socket).collect()
    }
}

impl Stream {
    /// The symbols of the streams of one channel.
    pub(super) fn symbols(streams: &[Stream], channel: Channel) -> Vec<&str> {
        streams.iter().filter(|stream| stream.channel == channel).map(|stream| stream.symbol.as_str()).collect()
    }

    /// The payload of a `subscribed` or `stale` line.
    pub fn list(streams: &[Stream]) -> String {
        streams.iter().map(|it| format!("{}:{}", it.channel.name(), it.symbol)).collect::<Vec<_>>().join("\t")
    }

    pub fn parse_list(payload: &str) -> impl Iterator<Item = (Channel, &str)> {
        payload
            .split('\t')
            .filter_map(|entry| entry.split_once(':').and_then(|(name, symbol)| Some((Channel::named(name)?, symbol))))
    }
}
