//! The simulated exchange: a real WebSocket and HTTP server that plays a synthetic market or a capture.
//!
//! Tests hold the appliance to what this module says happened, so it shares no decoding or book code with it.
//! A source (`market`, `playback`) publishes to the `hub`, which queues frames for the connections in `net`.
//! An `exchange` joins the same parts without sockets.
//! Only `venue` knows what any of that looks like on the wire.

mod book;
mod catalog;
mod decimal;
mod event;
mod exchange;
mod faults;
mod hub;
mod market;
mod net;
mod playback;
mod record;
mod server;
mod source;
mod tape;
mod truth;
mod venue;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

pub use book::Top;
pub use catalog::ServedFeed;
pub use exchange::Exchange;
pub use faults::Fault;
pub use hub::Stats;
pub use market::Scale;
pub use record::write_capture;
pub use server::Server;
pub use truth::{TrueFunding, TrueLiquidation, TrueTrade, Truth};
pub use venue::Response;

#[derive(Clone, Debug)]
pub enum Source {
    Synthetic(Synthetic),
    Capture(PathBuf),
}

/// A made-up market. An instrument's history depends only on the seed, its venue and its symbol.
#[derive(Clone, Debug)]
pub struct Synthetic {
    pub seed: u64,
    /// Venues and symbols.
    pub markets: Vec<(String, String)>,
    /// In market time; `None` is endless.
    pub duration: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub source: Source,
    pub listen: SocketAddr,
    pub tls: bool,
    /// Market time per unit of wall time. Infinity is as fast as clients read, and stands still without any.
    pub speed: f64,
    /// Each is injected about that often, in wall time, until the source ends.
    pub faults: Vec<(Fault, Duration)>,
    /// On venues whose server sends ping frames.
    pub ping_interval: Duration,
    /// WebSocket connections are closed at this age.
    pub lifetime: Option<Duration>,
    /// The seconds that `Fault::Throttle` asks for.
    pub retry_after: u32,
    /// Holds a synthetic market until every instrument's depth and trades have a subscriber.
    pub wait_for_subscribers: bool,
}

impl Options {
    /// Plain, on a free loopback port, in real time and without faults.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            tls: false,
            speed: 1.0,
            faults: Vec::new(),
            ping_interval: Duration::from_secs(20),
            lifetime: None,
            retry_after: 2,
            wait_for_subscribers: false,
        }
    }
}
