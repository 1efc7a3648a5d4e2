//! What clients have done, and whether they kept to the venue's limits.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

use crate::sim::venue::Limit;

const ENTRIES_KEPT: usize = 4096;

/// Each list holds its latest 4,096 entries, oldest first. Times are since the epoch.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// WebSocket connections accepted.
    pub connections: u64,
    /// Those that are open now.
    pub open_connections: usize,
    /// Where each WebSocket connection came from.
    pub peers: Vec<SocketAddr>,
    /// Where each REST request came from.
    pub rest_peers: Vec<SocketAddr>,
    /// Pongs that matched a ping.
    pub pongs: u64,
    /// Market data messages sent, counted once per subscriber.
    pub frames: u64,
    /// Faults that have taken effect.
    pub faults: u64,
    /// REST requests: when each was answered, its path and query, and the status, or 0 for no answer.
    pub requests: Vec<(Duration, String, u16)>,
    /// Subscribe and unsubscribe requests: when each was read, and its text.
    pub subscriptions: Vec<(Duration, String)>,
    /// The ids of the trades that `Fault::ZeroTrade` has replaced.
    pub zeroed_trades: Vec<u64>,
    /// How often a client broke the protocol or exceeded a limit. An unknown symbol is neither.
    pub violations: u64,
    pub last_violation: Option<String>,
}

impl Stats {
    pub(in crate::sim) fn blame(&mut self, venue: &str, violation: &str) {
        self.violations += 1;
        self.last_violation = Some(format!("{venue}: {violation}"));
    }
}

pub fn since_epoch(time: i64) -> Duration {
    Duration::from_nanos(time as u64)
}

pub fn keep<T>(list: &mut Vec<T>, entry: T) {
    if list.len() == ENTRIES_KEPT {
        list.remove(0);
    }
    list.push(entry);
}

/// What has been spent against each limit, by venue and the limit's name.
#[derive(Default)]
pub struct Meters(HashMap<(&'static str, &'static str), VecDeque<(Duration, u32)>>);

impl Meters {
    pub fn charge(&mut self, venue: &'static str, limit: Limit, cost: u32, now: i64, stats: &mut Stats) {
        let (spent, now) = (self.0.entry((venue, limit.name)).or_default(), since_epoch(now));
        while spent.pop_front_if(|(when, _)| *when + limit.period <= now).is_some() {}
        spent.push_back((now, cost));
        if spent.iter().map(|entry| entry.1).sum::<u32>() > limit.count {
            stats.blame(venue, &format!("more than {} {} in {:?}", limit.count, limit.name, limit.period));
            // One burst is blamed once, and the list stays short.
            spent.clear();
        }
    }
}
