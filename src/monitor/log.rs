//! The log on stderr: one line for each message, rate-limited, and without credentials or control characters.

use std::collections::HashMap;
use std::fmt::{Debug, Write as _};
use std::io::{Write as _, stderr};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::market::redact;
use crate::report::text::printable;

/// Of each statement in the program and each value of its field `topic`, so that one flood hides nothing else.
const LINES_A_WINDOW: u64 = 60;
const WINDOW: Duration = Duration::from_secs(60);

/// systemd names the stream that it has connected to the journal. A child with another stderr inherits the name.
static IS_JOURNAL: LazyLock<bool> = LazyLock::new(|| {
    let own = rustix::fs::fstat(stderr()).map(|stat| format!("{}:{}", stat.st_dev, stat.st_ino));
    own.is_ok_and(|own| std::env::var("JOURNAL_STREAM") == Ok(own))
});

pub fn start(most_verbose: Level) {
    tracing_subscriber::registry().with(LevelFilter::from_level(most_verbose)).with(Log::default()).init();
}

/// Writes a text of several lines, such as the error that ends the program, with no time and no limit.
pub fn write_plain(level: Level, text: &str) {
    write(if *IS_JOURNAL { priority(level) } else { "" }, text);
}

/// The journal takes a line's priority from its start, and adds the time itself.
fn priority(level: Level) -> &'static str {
    match level {
        Level::ERROR => "<3>",
        Level::WARN => "<4>",
        Level::INFO => "<6>",
        _ => "<7>",
    }
}

fn write(prefix: &str, text: &str) {
    let lines: String = redact(text).lines().map(|line| format!("{prefix}{}\n", printable(line))).collect();
    // There is nowhere to report that the log has gone.
    let _ = stderr().write_all(lines.as_bytes());
}

#[derive(Default)]
struct Log(Mutex<HashMap<(Identifier, String), Limit>>);

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let (mut message, mut topic) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                "topic" => write!(topic, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        let (level, now) = (*event.metadata().level(), Instant::now());
        let mut limits = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let limit = limits.entry((event.metadata().callsite(), topic)).or_insert(Limit { began: now, lines: 0 });
        let Some(note) = limit.admit(now) else { return };
        match *IS_JOURNAL {
            true => write(priority(level), &(message + &note)),
            false => write(&format!("{:.6} {level:>5} ", jiff::Timestamp::now()), &(message + &note)),
        }
    }
}

struct Limit {
    began: Instant,
    /// Since then, whether written or not.
    lines: u64,
}

impl Limit {
    /// What to add to a line, if it is to be written.
    fn admit(&mut self, now: Instant) -> Option<String> {
        let mut left_out = 0;
        if now - self.began >= WINDOW {
            left_out = self.lines.saturating_sub(LINES_A_WINDOW);
            *self = Self { began: now, lines: 0 };
        }
        self.lines += 1;
        match self.lines {
            _ if left_out > 0 => Some(format!(" ({left_out} such lines were left out)")),
            ..LINES_A_WINDOW => Some(String::new()),
            LINES_A_WINDOW => Some(" (further such lines are left out for up to a minute)".into()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_window_says_how_many_lines_were_left_out() {
        let began = Instant::now();
        let mut limit = Limit { began, lines: 0 };
        assert_eq!((0..100).filter_map(|_| limit.admit(began + WINDOW / 2)).count(), 60);
        assert_eq!(limit.admit(began + WINDOW).unwrap(), " (40 such lines were left out)");
        assert_eq!(limit.admit(began + WINDOW).unwrap(), "");
    }
}
