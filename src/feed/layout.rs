//! Which streams go on which socket. A socket that is already there keeps its streams, and takes on more while it has room.

use std::collections::HashMap;

use super::Feed;
use crate::venue::{Socket, Stream, Subscription};

/// The streams that the feeds of one venue want.
pub struct Layout<'a> {
    feeds: &'a [Feed],
    /// Each stream's feed.
    owners: HashMap<Stream, usize>,
    /// Those that have no socket yet, in order.
    homeless: Vec<Stream>,
}

impl<'a> Layout<'a> {
    pub fn new(feeds: &'a [Feed]) -> Self {
        let streams_of = |(index, feed): (usize, &Feed)| {
            let streams = feed.venue.sockets(&feed.subscription).into_iter().flat_map(|socket| socket.streams);
            streams.map(move |stream| (stream, index))
        };
        let streams: Vec<_> = feeds.iter().enumerate().flat_map(streams_of).collect();
        let homeless = streams.iter().map(|entry| entry.0.clone()).collect();
        Self { feeds, owners: streams.into_iter().collect(), homeless }
    }

    /// Lets a socket of the feed `old` keep the streams that are still wanted, and gives those with their new feed.
    /// `None` if the socket has to go.
    pub fn keep(&mut self, socket: &Socket, old: &Feed) -> Option<(usize, Vec<Stream>)> {
        let kept: Vec<_> = socket.streams.iter().filter(|it| self.owners.contains_key(it)).cloned().collect();
        let index = self.owners[kept.first()?];
        let new = &self.feeds[index];
        // A book of another depth is another stream, with ids of its own.
        let is_same_book = old.subscription.depth == new.subscription.depth || !new.venue.traits().snapshots_in_stream;
        if !is_same_book || old.shard != new.shard || kept.iter().any(|stream| self.owners[stream] != index) {
            return None;
        }
        self.homeless.retain(|stream| !kept.contains(stream));
        Some((index, kept))
    }

    /// The socket with the streams `kept`, and as many others of their feed as fit. Call it after every [`Self::keep`].
    pub fn fill(&mut self, index: usize, kept: &[Stream]) -> Socket {
        let (feed, first) = (&self.feeds[index], &kept[0]);
        let others = self.homeless.iter().filter(|it| it.channel == first.channel && self.owners[it] == index);
        let mut symbols = Vec::new();
        for Stream { symbol, .. } in kept.iter().chain(others) {
            if !symbols.contains(symbol) {
                symbols.push(symbol.clone());
            }
        }
        let sockets = feed.venue.sockets(&Subscription { symbols, ..feed.subscription.clone() });
        let socket = sockets.into_iter().find(|it| it.streams.contains(first)).expect("the feed wants that stream");
        self.homeless.retain(|stream| !socket.streams.contains(stream));
        socket
    }

    /// A new socket and its feed, for as long as any stream has none.
    pub fn next_socket(&mut self) -> Option<(usize, Socket)> {
        let first = self.homeless.first()?.clone();
        let index = self.owners[&first];
        Some((index, self.fill(index, &[first])))
    }
}
