//! What an operator does to running feeds: reloading, pausing and resuming.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Instrument, Supervisor};
use crate::feed::backoff::Backoff;
use crate::feed::layout::Layout;
use crate::feed::socket::SocketState;
use crate::feed::{Budget, Feed};
use crate::market::{Channel, Request};
use crate::venue::{Stream, Venue};

impl Supervisor {
    pub fn venue(&self) -> &'static dyn Venue {
        self.venue
    }

    pub fn feeds(&self) -> &[Feed] {
        &self.feeds
    }

    pub fn request_budget(&self) -> Budget {
        self.requests.clone()
    }

    /// Starts no more tasks until [`Self::reload`], and says whether none is under way.
    pub fn hold(&mut self) -> bool {
        self.is_held = true;
        self.under_way == 0 && self.actions.is_empty()
    }

    /// Goes over to `feeds`, which may be none, and leaves alone what they do not change. [`Self::hold`] must have said
    /// yes. Gives the shard and number of each connection that is to be closed.
    pub fn reload(&mut self, feeds: Arc<[Feed]>, now: i64) -> Vec<(usize, u32)> {
        let old_feeds = std::mem::replace(&mut self.feeds, feeds);
        let closed = self.lay_out_sockets(&old_feeds, now);
        self.list_instruments();
        // A backfill's call is whole, and its feed only names the shard and the client.
        self.backfills.retain_mut(|backfill| {
            let feed = self.feeds.iter().position(|feed| feed.shard == old_feeds[backfill.feed].shard);
            feed.map(|feed| backfill.feed = feed).is_some()
        });
        if let Some(first) = self.feeds.first() {
            let (traits, share) = (self.venue.traits(), first.settings.budget_share);
            self.requests.set_share(Some(traits.requests), share);
            self.connections.set_share(Some(traits.connections), share);
            self.messages.set_share(traits.messages, share);
            let symbols: Vec<_> = self.instruments.iter().map(|instrument| instrument.symbol.as_str()).collect();
            let first_pages = self.venue.listing_calls(&first.subscription.rest_url, &symbols);
            self.listings.ask_for(symbols.into_iter().map(str::to_owned).collect(), first_pages);
        }
        self.is_held = false;
        closed
    }

    fn lay_out_sockets(&mut self, old_feeds: &[Feed], now: i64) -> Vec<(usize, u32)> {
        // Names can change in a reload, so a feed stays paused if all that it had before was.
        let symbols =
            |it: &SocketState| old_feeds[it.feed].subscription.symbols.iter().zip(std::iter::repeat(it.is_paused));
        let was_paused: HashMap<_, _> = self.sockets.iter().flat_map(symbols).collect();
        let stays_paused = |feed: &Feed| {
            let parts = self.feeds.iter().filter(|part| part.name == feed.name);
            parts.flat_map(|part| &part.subscription.symbols).filter_map(|symbol| was_paused.get(symbol)).min()
                == Some(&true)
        };
        let paused: Vec<_> = self.feeds.iter().map(stays_paused).collect();
        let (mut layout, mut kept, mut closed) = (Layout::new(&self.feeds), Vec::new(), Vec::new());
        for socket in self.sockets.drain(..) {
            let old = &old_feeds[socket.feed];
            match layout.keep(&socket.socket, old) {
                Some(streams) => kept.push((socket, streams)),
                None => closed.extend(socket.connections().map(|number| (old.shard, number))),
            }
        }
        for (mut socket, (index, streams)) in kept {
            let (old, new) = (&old_feeds[std::mem::replace(&mut socket.feed, index)], &self.feeds[index]);
            socket.change(layout.fill(index, &streams), new, |symbol| self.listings.has(symbol));
            if !old.dials_like(new) {
                socket.retire_all(now);
            }
            self.sockets.push(socket);
        }
        self.sockets.extend(std::iter::from_fn(|| layout.next_socket()).map(|(feed, it)| SocketState::new(feed, it)));
        self.sockets.iter_mut().for_each(|it| it.is_paused = paused[it.feed]);
        closed
    }

    fn list_instruments(&mut self) {
        let old = std::mem::take(&mut self.instruments);
        let waiting: Vec<_> = self.waiting.drain(..).map(|place| old[place].symbol.clone()).collect();
        let mut backoffs: HashMap<_, Backoff> = old.into_iter().map(|it| (it.symbol, it.snapshots)).collect();
        self.by_id.clear();
        for (number, SocketState { feed, socket, .. }) in self.sockets.iter().enumerate() {
            for Stream { symbol, channel } in &socket.streams {
                let place =
                    *self.by_id.entry(self.feeds[*feed].instrument(symbol).id()).or_insert(self.instruments.len());
                if place == self.instruments.len() {
                    let snapshots = backoffs.remove(symbol).unwrap_or_default();
                    self.instruments.push(Instrument {
                        feed: *feed,
                        symbol: symbol.clone(),
                        channels: Vec::new(),
                        snapshots,
                    });
                }
                self.instruments[place].channels.push((*channel, number));
            }
        }
        self.instruments.iter_mut().for_each(|it| it.channels.sort_by_key(|entry| entry.0 != Channel::Depth));
        let is_waiting = |it: &Instrument, symbol: &str| it.symbol == symbol && self.sockets[it.channels[0].1].is_up();
        self.waiting
            .extend(waiting.iter().filter_map(|symbol| self.instruments.iter().position(|it| is_waiting(it, symbol))));
    }

    /// Closes the connections of the feeds called `name` and keeps them closed, or lets them open again.
    pub fn set_paused(&mut self, name: &str, is_paused: bool) {
        let named = self.sockets.iter_mut().filter(|socket| self.feeds[socket.feed].name == name);
        named.for_each(|socket| socket.is_paused = is_paused);
    }

    pub fn is_paused(&self, feed: usize) -> bool {
        self.sockets.iter().any(|socket| socket.feed == feed && socket.is_paused)
    }

    /// Makes the venue send all its books again, without a break, for followers that lack them.
    pub fn renew_books(&mut self, now: i64) {
        if self.venue.traits().snapshots_in_stream {
            return self.sockets.iter_mut().for_each(|it| it.retire_all(now));
        }
        let ids: Vec<_> = self.by_id.keys().copied().collect();
        ids.into_iter().for_each(|id| self.request(Request::Snapshot(id), now));
    }

    /// Makes the venue send all its books to a shard again, without a break, for a recording that has missed inputs.
    pub fn refresh(&mut self, shard: usize, now: i64) {
        self.listings.repeat();
        self.sockets.iter_mut().filter(|it| self.feeds[it.feed].shard == shard).for_each(|it| it.retire_all(now));
    }
}
