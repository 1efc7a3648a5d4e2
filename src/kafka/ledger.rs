//! What a topic's thread and the cold thread tell each other. Each gap and each new error is also logged.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bytemuck::Zeroable;
use tickwell_tables::Text;

use crate::monitor::rows::KafkaStats;
use crate::os::system_time;

pub(super) const STOPPED: &str = "stopped";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Sink,
    Forward,
    Follow,
    Poll,
}

impl Role {
    pub fn name(self) -> &'static str {
        ["sink", "forward", "follow", "poll"][self as usize]
    }
}

pub struct Ledger {
    pub role: Role,
    /// Of a sink's table, or of a poll.
    pub name: String,
    pub topic: String,
    pub is_stopping: AtomicBool,
    pub is_paused: AtomicBool,
    entries: Mutex<Entries>,
}

struct Entries {
    stats: KafkaStats,
    gap_at: Option<Instant>,
    /// The gaps that [`Ledger::take_mended_gap`] has told of.
    gaps_told: u64,
    has_begun: bool,
    is_closed: bool,
}

impl Ledger {
    pub fn new(role: Role, name: &str, topic: &str) -> Self {
        let stats = KafkaStats {
            role: Text::new(role.name()),
            name: Text::new(name),
            topic: Text::new(topic),
            confirmed_until: if matches!(role, Role::Sink | Role::Forward) { system_time() } else { 0 },
            ..Zeroable::zeroed()
        };
        let entries = Mutex::new(Entries { stats, gap_at: None, gaps_told: 0, has_begun: false, is_closed: false });
        let (is_stopping, is_paused) = Default::default();
        Self { role, name: name.to_owned(), topic: topic.to_owned(), is_stopping, is_paused, entries }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self, change: impl FnOnce(&mut KafkaStats)) {
        change(&mut self.entries().stats);
    }

    /// `None` says that it works.
    pub fn set_error(&self, error: Option<&str>) {
        let (mut entries, text) = (self.entries(), Text::new(error.unwrap_or_default()));
        entries.has_begun = true;
        if std::mem::replace(&mut entries.stats.error, text) != text {
            let subject = entries.stats.subject();
            drop(entries);
            match error {
                Some(error) => tracing::warn!(topic = self.topic, "{subject}: {error}"),
                None => tracing::info!(topic = self.topic, "{subject} works again"),
            }
        }
    }

    /// `missed` is 0 where it cannot be counted. Gaps of one `kind` share a limit in the log.
    pub fn report_gap(&self, missed: u64, kind: &str, detail: &str) {
        let mut entries = self.entries();
        entries.gap_at = Some(Instant::now());
        let stats = &mut entries.stats;
        (stats.gaps, stats.missed, stats.last_gap) =
            (stats.gaps + 1, stats.missed.saturating_add(missed), Text::new(detail));
        let subject = stats.subject();
        drop(entries);
        tracing::warn!(topic = ?(&self.topic, kind), "{subject}: {detail}");
    }

    /// Whether it works again after a gap. It says so once.
    pub fn take_mended_gap(&self) -> bool {
        let Entries { stats, gaps_told, .. } = &mut *self.entries();
        stats.error.as_str().is_empty() && std::mem::replace(gaps_told, stats.gaps) != stats.gaps
    }

    pub fn close(&self) {
        self.entries().is_closed = true;
    }

    pub fn stats(&self) -> KafkaStats {
        let entries = self.entries();
        let state = match () {
            _ if entries.is_closed => STOPPED,
            _ if self.is_paused.load(Relaxed) => "paused",
            _ if !entries.stats.error.as_str().is_empty() => "failing",
            _ if entries.has_begun => "running",
            _ => "starting",
        };
        let since_gap = entries.gap_at.map_or(f64::NAN, |at| at.elapsed().as_nanos() as f64);
        KafkaStats { state: Text::new(state), since_gap, ..entries.stats }
    }
}
