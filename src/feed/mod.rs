//! The rules for staying connected: when to dial, fetch, retry and give up. Time is an argument, and nothing here
//! does I/O.

mod backoff;
mod budget;
mod keepalive;
mod supervisor;

use rustls::pki_types::CertificateDer;

use crate::market::InstrumentName;
use crate::venue::{Subscription, Venue};
pub use keepalive::{Keepalive, Verdict};
pub use supervisor::{Failure, Job, Supervisor, Task};

/// What one shard takes from one venue.
#[derive(Clone)]
pub struct Feed {
    pub venue: &'static dyn Venue,
    pub subscription: Subscription,
    /// For how long a connection may be silent, pongs included.
    pub timeout: i64,
    /// Trusted as well as the system's certificates.
    pub extra_roots: Vec<CertificateDer<'static>>,
    pub shard: usize,
}

impl Feed {
    pub fn instrument(&self, symbol: &str) -> InstrumentName {
        InstrumentName { venue: self.venue.name().to_owned(), symbol: symbol.to_owned() }
    }

    pub fn instruments(&self) -> impl Iterator<Item = InstrumentName> {
        self.subscription.symbols.iter().map(|symbol| self.instrument(symbol))
    }
}
