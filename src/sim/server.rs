//! Starts and stops the simulator's threads.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, ensure};
use mio::Waker;

use super::catalog::ServedFeed;
use super::faults::{self, Fault};
use super::hub::{Hub, Stats};
use super::market::LiveMarket;
use super::net::{Listener, Service, tls};
use super::playback::Playback;
use super::source::{Player, wall_clock};
use super::{Options, Scale, Source};

/// A running exchange. Dropping it closes every connection and joins its threads.
pub struct Server {
    address: SocketAddr,
    ca_pem: Option<String>,
    hub: Arc<Hub>,
    listener_waker: Arc<Waker>,
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    pub fn start(options: Options) -> anyhow::Result<Server> {
        let Options { source, listen, tls, speed, faults, ping_interval, lifetime, retry_after, wait_for_subscribers } =
            options;
        ensure!(speed > 0.0, "the speed must be above zero, not {speed}");
        ensure!(!ping_interval.is_zero(), "the ping interval must be above zero");
        ensure!(faults.iter().all(|(_, period)| !period.is_zero()), "the time between faults must be above zero");

        let (player, catalog, seed): (Arc<dyn Player>, _, _) = match source {
            Source::Synthetic(synthetic) => {
                let (market, catalog) = LiveMarket::open(&synthetic, Scale::Real, wait_for_subscribers, wall_clock())?;
                (Arc::new(market), catalog, synthetic.seed)
            }
            Source::Capture(path) => {
                let (playback, catalog) = Playback::open(path)?;
                (Arc::new(playback), catalog, 0)
            }
        };
        let identity = tls.then(|| tls::issue(listen.ip())).transpose().context("cannot make a TLS certificate")?;
        let (tls, ca_pem) = identity.unzip();
        let listener = Listener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;

        let hub = Arc::new(Hub::new(catalog, Arc::clone(&player)));
        let service =
            Service { hub: Arc::clone(&hub), player: Arc::clone(&player), tls, ping_interval, lifetime, retry_after };
        let (address, listener_waker) = (listener.address()?, listener.waker());
        let mut server = Server { address, ca_pem, hub, listener_waker, threads: Vec::new() };
        server.spawn("sim-listener", move |_| listener.serve(&service))?;
        server.spawn("sim-faults", move |hub| faults::repeat(&faults, seed, hub))?;
        server.spawn("sim-source", move |hub| {
            hub.finish(player.play(hub, speed).err().map(|error| format!("{error:#}")));
        })?;
        Ok(server)
    }

    fn spawn(&mut self, name: &str, work: impl FnOnce(&Hub) + Send + 'static) -> anyhow::Result<()> {
        let hub = Arc::clone(&self.hub);
        let thread = thread::Builder::new().name(name.into()).spawn(move || work(&hub));
        self.threads.push(thread.with_context(|| format!("cannot start the thread {name}"))?);
        Ok(())
    }

    pub fn ws_url(&self) -> String {
        self.url("ws")
    }

    pub fn rest_url(&self) -> String {
        self.url("http")
    }

    fn url(&self, scheme: &str) -> String {
        format!("{scheme}{}://{}", if self.ca_pem.is_some() { "s" } else { "" }, self.address)
    }

    /// The certificate that a TLS client has to trust.
    pub fn ca_pem(&self) -> Option<&str> {
        self.ca_pem.as_deref()
    }

    pub fn feeds(&self) -> Vec<ServedFeed> {
        self.hub.catalog.feeds(&self.ws_url(), &self.rest_url())
    }

    /// Injects the fault once, at the next chance. A message fault waits for a message that has a subscriber.
    pub fn inject(&self, fault: Fault) {
        self.hub.inject(fault);
    }

    /// Whether the source has ended, or failed, and all that it published is written to the sockets.
    pub fn finished(&self) -> bool {
        self.hub.finished()
    }

    /// Why the source broke while playing.
    pub fn failure(&self) -> Option<String> {
        self.hub.failure()
    }

    pub fn stats(&self) -> Stats {
        self.hub.stats()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.hub.stop();
        if self.listener_waker.wake().is_ok() {
            // A thread that panicked has already said so.
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}
