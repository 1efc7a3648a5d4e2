//! What has been stored and what has been lost. Its lock is never held over a write, so the cold thread can ask.

use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io};

use bytemuck::Zeroable;
use tickwell_tables::Text;

use crate::config::Config;
use crate::market::SECOND;
use crate::monitor::rows::ArchiveStats;
use crate::report::text::{self, printable};
use crate::research::{Day, batch};

/// How much longer than two intervals a commit may take to come.
const COMMIT_PATIENCE: Duration = Duration::from_secs(10);

/// Gives the time of day.
pub type Clock = Box<dyn Fn() -> i64 + Send + Sync>;

pub struct Ledger {
    clock: Clock,
    /// The command that rebuilds rows, without its dates. Empty if there is no recording.
    pub rebuild: String,
    overdue_after: Duration,
    state: Mutex<State>,
}

struct State {
    /// But for its durations.
    stats: ArchiveStats,
    /// Every row that was published before this is stored, or in a gap.
    stored_until: i64,
    stored_at: Instant,
    lost_at: Option<Instant>,
    /// Not yet in the journal.
    gaps: Vec<Gap>,
}

/// Receive times between which the archive lacks some rows.
pub struct Gap {
    from: i64,
    to: i64,
    rows: Option<u64>,
    cause: String,
    rebuild: String,
}

impl Ledger {
    pub fn new(config: &Config, interval: Duration, clock: Clock) -> io::Result<Self> {
        let rebuild = match &config.record {
            Some(record) => format!("tickwell batch {} --store {}", word(&record.dir)?, word(&config.store.dir)?),
            None => String::new(),
        };
        let (stats, stored_until, stored_at) = (ArchiveStats::zeroed(), clock(), Instant::now());
        let state = Mutex::new(State { stats, stored_until, stored_at, lost_at: None, gaps: Vec::new() });
        Ok(Self { clock, rebuild, overdue_after: 2 * interval + COMMIT_PATIENCE, state })
    }

    pub fn now(&self) -> i64 {
        (self.clock)()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn stats(&self) -> ArchiveStats {
        let state = self.state();
        let age = state.stored_at.elapsed();
        let is_overdue = age > self.overdue_after && state.stats.error.as_str().is_empty();
        ArchiveStats {
            age: age.as_nanos() as u64,
            since_gap: state.lost_at.map_or(f64::NAN, |at| at.elapsed().as_nanos() as f64),
            error: if is_overdue {
                Text::new("the store is locked, or its disk does not answer")
            } else {
                state.stats.error
            },
            ..state.stats
        }
    }

    pub fn stored_until(&self) -> i64 {
        self.state().stored_until
    }

    pub fn store(&self, rows: u64, until: i64) {
        let mut state = self.state();
        state.stats.rows += rows;
        (state.stored_until, state.stored_at) = (until, Instant::now());
        drop(state);
        if !self.replace_error(Text::new("")).as_str().is_empty() {
            tracing::info!("the archive goes on");
        }
    }

    /// It stands until the next commit.
    pub fn fail(&self, error: String) {
        let text = Text::new(&error);
        if self.replace_error(text) != text {
            tracing::warn!("the archive is failing: {error}");
        }
    }

    fn replace_error(&self, error: Text<400>) -> Text<400> {
        std::mem::replace(&mut self.state().stats.error, error)
    }

    /// Reports rows that were published from `from` on, and keeps them for the journal.
    pub fn lose(&self, from: i64, rows: Option<u64>, cause: String) {
        let gap = Gap::new(from..self.now(), rows, cause, &self.rebuild);
        self.tell(&gap);
        let gaps = &mut self.state().gaps;
        match gaps.last_mut().filter(|last| gap.from <= last.to) {
            Some(last) => {
                (last.from, last.to) = (last.from.min(gap.from), last.to.max(gap.to));
                last.rows = last.rows.zip(gap.rows).map(|(earlier, later)| earlier + later);
            }
            None => gaps.push(gap),
        }
    }

    pub fn tell(&self, gap: &Gap) {
        let line = gap.to_string();
        tracing::warn!("{line}");
        let State { stats, lost_at, .. } = &mut *self.state();
        (stats.gaps, stats.rows_missed) = (stats.gaps + 1, stats.rows_missed + gap.rows.unwrap_or(0));
        (stats.last_gap, *lost_at) = (Text::new(&line), Some(Instant::now()));
    }

    /// Those that `write` fails on are kept.
    pub fn write_gaps(&self, mut write: impl FnMut(&Gap) -> io::Result<()>) -> io::Result<()> {
        let mut gaps = std::mem::take(&mut self.state().gaps).into_iter();
        while let Some(gap) = gaps.next() {
            if let Err(cause) = write(&gap) {
                self.state().gaps.splice(..0, [gap].into_iter().chain(gaps));
                return Err(cause);
            }
        }
        Ok(())
    }
}

impl Gap {
    pub fn new(times: Range<i64>, rows: Option<u64>, cause: String, rebuild: &str) -> Self {
        // A row is received a little before it is published, and the times are shown in whole seconds.
        Self { from: times.start - SECOND, to: times.end + SECOND, rows, cause, rebuild: rebuild.to_owned() }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [self.from, self.to].map(|time| text::time(time, "%FT%TZ"));
        let rows = self.rows.map_or("rows".into(), |rows| format!("{rows} rows"));
        write!(f, "the archive lacks {rows} from {from} to {to}: {:.300}; ", printable(&self.cause))?;
        // Soon after midnight, rows of the day before still come.
        let (first, last) = (Day::of(self.from - batch::WAIT), Day::of(self.to));
        match printable(&self.rebuild).as_str() {
            "" => write!(f, "there is no recording to rebuild them from"),
            command => write!(f, "rebuild them with: {command} --start-date {first} --end-date {last}"),
        }
    }
}

/// A path as one word of a shell command, whichever folder that is run in.
fn word(path: &Path) -> io::Result<String> {
    let text = std::path::absolute(path)?.display().to_string();
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it));
    Ok(if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::market::{DAY, MINUTE};

    #[test]
    fn a_gap_soon_after_midnight_is_rebuilt_from_the_day_before() {
        let rebuild = format!("tickwell batch {}", word("/data/it's $HOME".as_ref()).unwrap());
        let gap = Gap { from: DAY + MINUTE, to: DAY + 2 * MINUTE, rows: Some(7), cause: "a\nb".into(), rebuild };
        assert_eq!(
            gap.to_string(),
            "the archive lacks 7 rows from 1970-01-02T00:01:00Z to 1970-01-02T00:02:00Z: a b; rebuild them with: \
             tickwell batch '/data/it'\\''s $HOME' --start-date 1970-01-01 --end-date 1970-01-02"
        );
    }
}
