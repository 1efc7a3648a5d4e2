//! Gives a client's session its turn, on connecting, on a command and on a timer, and carries out what it decides.

use std::time::Duration;

use super::stats::{keep, since_epoch};
use super::switchboard::{Client, ClientId, Listener, Switchboard};
use crate::sim::event::Topic;
use crate::sim::faults::{Fault, SNAPSHOT_DELAY};
use crate::sim::venue::{Change, Outcome, Session, Turn};

/// Every venue that has heartbeats sends one a second.
const BEAT: Duration = Duration::from_secs(1);

const SNAPSHOT_FAULTS: [Fault; 5] =
    [Fault::SnapshotLate, Fault::SnapshotTwice, Fault::SnapshotNever, Fault::SnapshotBeforeAck, Fault::StaleSnapshot];

fn after(now: i64, wait: Duration) -> i64 {
    now + wait.as_nanos() as i64
}

impl Switchboard {
    pub fn join(&mut self, mut client: Client) -> ClientId {
        let now = self.now;
        self.stats.connections += 1;
        let (id, habits) = (self.stats.connections, client.dialect.habits());
        self.meters.charge(client.dialect.venue(), habits.connection_limit, 1, now, &mut self.stats);
        client.next_beat = after(now, BEAT);
        client.subscribe_by = habits.subscribe_within.map(|wait| after(now, wait));
        self.clients.insert(id, client);
        self.converse(id, |session, turn| session.welcome(turn));
        id
    }

    pub fn command(&mut self, id: ClientId, text: &str) {
        let is_request = self.converse(id, |session, turn| session.command(text, turn));
        let Some(client) = self.clients.get_mut(&id).filter(|client| !client.frozen) else { return };
        let (venue, habits) = (client.dialect.venue(), client.dialect.habits());
        client.quiet_beats = 0;
        if is_request {
            client.subscribe_by = None;
            keep(&mut self.stats.subscriptions, (since_epoch(self.now), text.to_owned()));
            if let Some(limit) = habits.request_limit {
                let meters = if habits.limits_requests_by_address { &mut self.meters } else { &mut client.meters };
                meters.charge(venue, limit, 1, self.now, &mut self.stats);
            }
        }
    }

    /// Does what has fallen due. Returns why the connection has to close, if it has.
    pub fn tick(&mut self, id: ClientId) -> Option<&'static str> {
        let now = self.now;
        let client = self.responsive(id)?;
        if client.closes_at.is_some_and(|due| due <= now) {
            return Some("Going away");
        }
        let (venue, habits) = (client.dialect.venue(), client.dialect.habits());
        let is_idle = habits.idle_limit.is_some_and(|limit| client.quiet_beats > limit.as_secs());
        if is_idle || client.subscribe_by.is_some_and(|due| due <= now) {
            let reason = if is_idle { "Idle for too long" } else { "No subscription in time" };
            self.stats.blame(venue, reason);
            return Some(reason);
        }
        let late: Vec<_> = client.late_snapshots.extract_if(.., |late| late.0 <= now).collect();
        if client.next_beat <= now {
            client.next_beat = after(now, BEAT);
            let was_quiet = client.quiet_beats > 0;
            self.converse(id, |session, turn| session.beat(was_quiet, turn));
            self.clients.get_mut(&id)?.quiet_beats += 1;
        }
        for (_, name, topic) in late {
            self.greet(id, &name, &topic, None);
        }
        None
    }

    /// Returns whether the session took a subscribe or unsubscribe request.
    fn converse(&mut self, id: ClientId, speak: impl FnOnce(&mut dyn Session, &mut Turn)) -> bool {
        if self.responsive(id).is_none() {
            return false;
        }
        let now = self.stamp();
        let Some(Client { dialect, session, subscriptions, .. }) = self.clients.get_mut(&id) else { return false };
        let (dialect, catalog, last_fills) = (*dialect, &*self.catalog, &self.last_fills[..]);
        let outcome = Outcome::default();
        let mut turn = Turn { dialect, catalog, last_fills, subscriptions, connection: id, now, outcome };
        speak(session.as_mut(), &mut turn);
        let Outcome { replies, changes, violations, is_request } = turn.outcome;
        violations.iter().for_each(|violation| self.stats.blame(dialect.venue(), violation));

        let mut greetings = Vec::new();
        for (name, topic) in self.rewire(id, changes) {
            let has_snapshot = topic.channel.is_depth() && self.catalog.recordings.is_empty();
            let fault =
                self.take_fault(|fault| has_snapshot && SNAPSHOT_FAULTS.contains(&fault) && fault.suits(dialect));
            match (fault, self.clients.get_mut(&id)) {
                (Some(Fault::SnapshotNever), _) => {}
                (Some(Fault::SnapshotLate), Some(client)) => {
                    client.late_snapshots.push((after(self.now, SNAPSHOT_DELAY), name, topic));
                }
                _ if fault == Some(Fault::SnapshotBeforeAck) || dialect.habits().acknowledges_last => {
                    self.greet(id, &name, &topic, fault);
                }
                _ => greetings.push((name, topic, fault)),
            }
        }
        if let Some(client) = self.clients.get_mut(&id) {
            for mut reply in replies {
                client.say(&mut reply, None);
            }
        }
        for (name, topic, fault) in greetings {
            self.greet(id, &name, &topic, fault);
        }
        is_request
    }

    /// Returns the new subscriptions that begin with a snapshot.
    fn rewire(&mut self, id: ClientId, changes: Vec<Change>) -> Vec<(String, Topic)> {
        let subscribes = changes.iter().any(|change| matches!(change, Change::Start { .. }));
        let muted = self.take_fault(|fault| subscribes && fault == Fault::SilentSubscription).is_some();
        let mut greetings = Vec::new();
        for change in changes {
            match change {
                Change::Start { name, topic, greets } => {
                    let listener = Listener { client: id, name: name.clone(), after_step: 0, muted };
                    self.listeners.entry(topic.clone()).or_default().push(listener);
                    greetings.extend((greets && !muted).then_some((name, topic)));
                }
                Change::Stop { name, topic } => {
                    greetings.retain(|greeting| greeting.0 != name);
                    if let Some(client) = self.clients.get_mut(&id) {
                        client.late_snapshots.retain(|late| late.1 != name);
                    }
                    let listeners = self.listeners.entry(topic.clone()).or_default();
                    listeners.retain(|listener| listener.client != id || listener.name != name);
                    if listeners.is_empty() {
                        self.listeners.remove(&topic);
                    }
                }
            }
        }
        greetings
    }
}
