use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use sd_notify::NotifyState;
use tickwell_tables::{Tables, WriterState};

/// One late meal is then not yet a restart.
const MEALS_PER_TIMEOUT: u32 = 4;

/// This process as systemd sees it. Without systemd, it does nothing.
pub struct Service {
    /// Dropping it ends the watchdog's thread.
    _watching: mpsc::Sender<()>,
}

impl Service {
    /// Starts feeding the watchdog for as long as every shard of these tables beats, and the cold thread keeps
    /// setting `pulse`.
    pub fn start(tables_dir: &Path, pulse: Arc<AtomicBool>) -> anyhow::Result<Self> {
        let (watching, ended) = mpsc::channel();
        if let Some(timeout) = sd_notify::watchdog_enabled() {
            let (tables, period) = (Tables::open(tables_dir)?, timeout / MEALS_PER_TIMEOUT);
            std::thread::Builder::new().name("watchdog".into()).spawn(move || feed(&tables, &pulse, period, &ended))?;
        }
        Ok(Self { _watching: watching })
    }

    /// Ends the start, or a reload, whether or not that was accepted.
    pub fn ready(&self, status: &str) {
        self.status(status);
        send(&[NotifyState::Ready]);
    }

    pub fn reloading(&self) {
        let now = NotifyState::monotonic_usec_now().expect("Linux has a monotonic clock");
        send(&[NotifyState::Reloading, now]);
    }

    /// Call it before draining, since it also calls off the watchdog.
    pub fn stopping(&self) {
        send(&[NotifyState::Stopping]);
    }

    /// The line that `systemctl status` shows.
    pub fn status(&self, status: &str) {
        // A new line would start another assignment.
        send(&[NotifyState::Status(&status.replace(char::is_control, " "))]);
    }
}

fn feed(tables: &Tables, pulse: &AtomicBool, period: Duration, ended: &mpsc::Receiver<()>) {
    let mut was_alive = true;
    while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
        // A shard beats when a tick has passed through all its stages, so any stage that hangs stops the beat.
        let is_alive = tables.writer() == WriterState::Alive && pulse.swap(false, Ordering::Relaxed);
        if is_alive {
            send(&[NotifyState::Watchdog]);
        } else if was_alive {
            tracing::error!("a shard or the cold thread has no heartbeat, so the watchdog goes unfed");
        }
        was_alive = is_alive;
    }
}

/// The feeds matter more than their supervisor, so a failure ends nothing.
fn send(states: &[NotifyState]) {
    if let Err(cause) = sd_notify::notify(states) {
        tracing::warn!("cannot notify systemd: {cause}");
    }
}
