//! Polled sources. `docs/polls.md` describes them.
//!
//! ```text
//! cold thread: schedule ─► a thread for each load: fetch, read, drop repeats, cut into pieces
//!                  ▲                                                                │
//!                  └────────────────────────────────────────────────────────────────┘
//!                  └─ one piece at a time ─► feed thread: a recorded input of the kind `poll`
//! ```
//!
//! The core sees only rows that are new, and neither the request nor the reply, so no secret can reach a recording.

mod csv;
mod fetch;
mod fresh;
mod json;
mod late;
mod load;
mod mapping;
mod offline;
mod pieces;
mod poller;
mod schedule;
mod secrets;
mod template;
mod topic;
mod values;

use std::net::IpAddr;
use std::path::PathBuf;

use rustls::pki_types::CertificateDer;
use tickwell_tables::rows;

use crate::market::EventKind;
pub use fetch::Server;
pub use load::{Load, Outcome};
pub use mapping::{Field, Format, Mapping, Target};
pub use offline::{StaticTable, read_static};
pub use poller::{Input, Report, State, Watermarks};
pub use schedule::{Budgets, Schedule};
pub use secrets::look_up as look_up_secret;
pub use template::Template;
pub use topic::{Dropped, Subscriber};

/// Of one reply, after decompression.
const MAX_REPLY_BYTES: u64 = 32 << 20;
pub const MAX_REPLY_ROWS: usize = 500_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Poll {
    pub name: String,
    pub venue: String,
    pub members: Vec<Member>,
    pub source: Source,
    /// `None` for one that is loaded once.
    pub heartbeat: Option<i64>,
    /// For one load.
    pub timeout: i64,
    /// What `{since}` is before anything has been loaded.
    pub start: Start,
    /// A reply of this many rows is not all that there is.
    pub page_rows: Option<usize>,
    pub mapping: Mapping,
}

/// One of a poll's instruments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: u64,
    pub symbol: String,
    /// As the source has it.
    pub spelling: String,
    pub shard: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Http(Endpoint),
    File {
        folder: PathBuf,
        path: Template,
    },
    /// Of Kafka. It is read all the time, and not on a schedule.
    Topic(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// As [`origin_of`](crate::net::origin_of) gives it.
    pub origin: String,
    pub url: Template,
    pub headers: Vec<(String, Template)>,
    /// Of one request, in the budget of the feeds that have the same origin.
    pub weight: u32,
    pub source_address: Option<IpAddr>,
    pub extra_roots: Vec<CertificateDer<'static>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    At(i64),
    Ago(i64),
}

impl Source {
    pub fn endpoint(&self) -> Option<&Endpoint> {
        if let Self::Http(endpoint) = self { Some(endpoint) } else { None }
    }

    pub fn topic(&self) -> Option<&str> {
        if let Self::Topic(topic) = self { Some(topic) } else { None }
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Http(Endpoint { url, headers, .. }) => headers.iter().map(|header| &header.1).chain([url]).collect(),
            Self::File { path, .. } => vec![path],
            Self::Topic(_) => Vec::new(),
        }
    }

    /// Whether each symbol is loaded by itself.
    pub fn has_symbol(&self) -> bool {
        self.templates().into_iter().any(Template::has_symbol)
    }

    pub fn has_since(&self) -> bool {
        self.templates().into_iter().any(Template::has_since)
    }
}

impl Poll {
    /// The one that its rows go to.
    pub fn table(&self) -> &str {
        match self.mapping.target {
            Target::Table(_) => &self.name,
            Target::Trades { .. } => rows::TRADES,
            Target::Quotes { .. } => rows::QUOTES,
        }
    }

    /// Whether a reply says how things stand, where another would say what has happened.
    pub fn is_standing(&self) -> bool {
        self.heartbeat.is_none() || self.mapping.time.is_none()
    }

    /// The members of each request, as places in `members`.
    fn requests(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let each = if self.source.has_symbol() { 1 } else { self.members.len().max(1) };
        (0..self.members.len()).step_by(each).map(move |first| first..first + each)
    }
}

/// Why a load gave nothing.
#[derive(Debug)]
pub struct Fault {
    kind: EventKind,
    pub reason: String,
    /// What the source sent, or may be made of that. It is never shown where the source knows a secret.
    quoted: String,
    /// The poll's other requests would fare no better.
    is_general: bool,
    /// For how long the source wants nothing more from us.
    retry_after: Option<i64>,
}

impl Fault {
    /// No reply came, or not the whole of one.
    pub fn failed(reason: impl ToString) -> Self {
        Self { kind: EventKind::Failed, is_general: true, ..Self::refused(reason) }
    }

    /// One came, and is of no use.
    fn refused(reason: impl ToString) -> Self {
        let (kind, reason) = (EventKind::Refused, reason.to_string());
        Self { kind, reason, quoted: String::new(), is_general: false, retry_after: None }
    }

    fn quoting(self, text: impl ToString) -> Self {
        Self { quoted: text.to_string(), ..self }
    }

    /// Says where in the reply it is.
    fn at(self, place: std::fmt::Arguments) -> Self {
        Self { reason: format!("{place}: {}", self.reason), ..self }
    }
}
