//! What the server needs from a source, and the clock that paces one.

use std::time::{Duration, Instant, SystemTime};

use super::event::{Event, Snapshot, Topic, Trade};
use super::hub::Hub;
use super::tape::TapeQuery;

/// Events closer together than this leave in one batch, which spares the processor a wake-up for each.
const SHORTEST_SLEEP: Duration = Duration::from_micros(200);

pub trait Player: Send + Sync {
    /// Publishes until the source ends or the server stops.
    fn play(&self, hub: &Hub, speed: f64) -> anyhow::Result<()>;

    /// The current book, once it is known.
    fn snapshot(&self, market: usize, limit: usize) -> Option<Snapshot>;

    /// The earliest book: true at its update id, but of no use to a client that has missed anything since.
    fn first_snapshot(&self, market: usize, limit: usize) -> Option<Snapshot>;

    /// What a new subscriber is told first, and the last step that it covers.
    fn summary(&self, _topic: &Topic) -> Option<(u64, Event)> {
        None
    }

    /// Recent trades, oldest first.
    fn history(&self, _market: usize, _query: &TapeQuery) -> Vec<Trade> {
        Vec::new()
    }
}

/// Nanoseconds since the epoch.
pub fn wall_clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as i64)
}

pub struct Pacer<'a> {
    hub: &'a Hub,
    speed: f64,
    started: Instant,
    started_on_wall: i64,
}

impl<'a> Pacer<'a> {
    pub fn start(hub: &'a Hub, speed: f64) -> Self {
        Self { hub, speed, started: Instant::now(), started_on_wall: wall_clock() }
    }

    /// Waits until `market_ns` after the start is due, and returns the wall time for which it was due, so that a
    /// market that was held back shows as lag. `None` means that the server is stopping.
    pub fn wait_until(&self, market_ns: i64) -> Option<i64> {
        let elapsed = self.started.elapsed();
        let (due, running) = if self.speed.is_infinite() {
            (None, self.hub.wait_for_anyone())
        } else {
            let due = Duration::from_nanos((market_ns as f64 / self.speed) as u64);
            if due > elapsed {
                self.hub.flush();
                self.hub.sleep((due - elapsed).max(SHORTEST_SLEEP));
            }
            (Some(due), !self.hub.is_stopping())
        };
        running.then(|| self.started_on_wall + due.unwrap_or_else(|| self.started.elapsed()).as_nanos() as i64)
    }
}
