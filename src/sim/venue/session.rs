//! One client's WebSocket conversation: what a venue says, and the bookkeeping that all venues share.

use std::collections::BTreeMap;

use super::Dialect;
use crate::sim::catalog::Catalog;
use crate::sim::event::{Channel, News, Topic};

pub trait Session: Send {
    fn welcome(&mut self, _turn: &mut Turn) {}

    fn command(&mut self, text: &str, turn: &mut Turn);

    /// Called once a second. `was_quiet` if no message has passed since the last time.
    fn beat(&mut self, _was_quiet: bool, _turn: &mut Turn) {}

    fn shutdown_notice(&self, _now: i64, _closes_at: i64) -> Option<String> {
        None
    }

    /// Writes the event for the subscription of that name, or nothing if the venue would send none.
    fn render(&self, name: &str, news: News, out: &mut String);

    /// The same for a frame of a capture.
    fn replay(&self, _name: &str, frame: &str, out: &mut String) {
        out.push_str(frame);
    }

    /// The last touch to every message, in the order of sending.
    fn seal(&mut self, _text: &mut String) {}
}

/// What each of a connection's subscriptions delivers, by a name of the session's choosing.
pub type Subscriptions = BTreeMap<String, Vec<Topic>>;

pub enum Change {
    /// If it `greets`, the subscriber is first told how things stand.
    Start {
        name: String,
        topic: Topic,
        greets: bool,
    },
    Stop {
        name: String,
        topic: Topic,
    },
}

#[derive(Default)]
pub struct Outcome {
    pub replies: Vec<String>,
    pub changes: Vec<Change>,
    pub violations: Vec<String>,
    /// Whether the client asked to subscribe or unsubscribe.
    pub is_request: bool,
}

/// A session's chance to speak.
pub struct Turn<'a> {
    pub dialect: &'static dyn Dialect,
    pub catalog: &'a Catalog,
    /// By market: the id of the last fill that was published, if known.
    pub last_fills: &'a [Option<u64>],
    pub subscriptions: &'a mut Subscriptions,
    /// Counts the server's connections.
    pub connection: u64,
    pub now: i64,
    pub outcome: Outcome,
}

impl Turn<'_> {
    /// `None` if the symbol is not listed.
    pub fn topic(&self, symbol: &str, channel: Channel) -> Option<Topic> {
        self.catalog.topic(self.dialect, symbol, channel)
    }

    pub fn reply(&mut self, text: String) {
        self.outcome.replies.push(text);
    }

    /// Replies to something that a correct client would not have sent.
    pub fn rebuke(&mut self, text: String) {
        self.outcome.violations.push(text.clone());
        self.reply(text);
    }

    pub fn has(&self, name: &str) -> bool {
        self.subscriptions.contains_key(name)
    }

    /// The rest of each name that begins with `prefix`.
    pub fn names_under<'s>(&'s self, prefix: &'s str) -> impl Iterator<Item = &'s str> {
        self.subscriptions.range(prefix.to_owned()..).map_while(move |(name, _)| name.strip_prefix(prefix))
    }

    /// Replaces any subscription of that name.
    pub fn subscribe(&mut self, name: &str, topics: impl IntoIterator<Item = Topic>, greets: bool) {
        self.unsubscribe(name);
        let topics: Vec<_> = topics.into_iter().collect();
        let start = |topic: &Topic| Change::Start { name: name.to_owned(), topic: topic.clone(), greets };
        self.outcome.changes.extend(topics.iter().map(start));
        self.subscriptions.insert(name.to_owned(), topics);
    }

    /// Returns whether there was such a subscription.
    pub fn unsubscribe(&mut self, name: &str) -> bool {
        let Some(topics) = self.subscriptions.remove(name) else { return false };
        self.outcome.changes.extend(topics.into_iter().map(|topic| Change::Stop { name: name.to_owned(), topic }));
        true
    }
}
