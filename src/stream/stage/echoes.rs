//! Keeps a stream's table from getting a row, or a window's revision, twice. Rows may be there that the stream's state
//! knows nothing of: those of a run that was killed, and those of the query that had its name before.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Header, flags};

use crate::stream::{Query, Sliding, Window};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Echoes {
    /// What the killed run published beyond its recording, with how often.
    rows: BTreeMap<Vec<u64>, u64>,
    /// By `window_start`: the revision after its last.
    revisions: BTreeMap<i64, u64>,
    /// The bounds of its sessions that stand, until this run has made a row with the same start.
    #[serde(default)]
    sessions: BTreeMap<i64, i64>,
    /// The highest `event_time` of those.
    killed_at: i64,
    /// Its log no longer had all of them.
    #[serde(default)]
    is_partial: bool,
    /// Over the windows of this query, and of those before it.
    own: Reach,
    former: Reach,
    /// The highest `event_time` published.
    latest: i64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Reach {
    last_start: i64,
    next_revision: u64,
}

pub enum Verdict {
    New {
        /// Among the instrument's rows.
        is_latest: bool,
        /// The killed run had published its window.
        revises_killed: bool,
    },
    /// The table has it.
    Repeat,
    /// It may have.
    Unknown,
    /// A window with other bounds than the killed run gave the same rows, so that neither can revise the other.
    Overlap,
}

/// Of a window's row.
pub fn bounds(row: &[u64]) -> [i64; 2] {
    [0, 1].map(|bound| row[Header::WORDS + bound] as i64)
}

/// The start and the revision, if it is a row of windows that can be revised.
fn window_of<'a>(query: &Query, row: &'a mut [u64]) -> Option<(i64, &'a mut u64)> {
    query.select.window().is_some_and(Window::is_timed).then(|| (bounds(row)[0], &mut row[row.len() - 1]))
}

/// Where the [`content`] of a window's row has its bounds.
const START: usize = 2;
const END: usize = 3;

/// What is the same whenever the row is made.
fn content(query: &Query, row: &[u64]) -> Vec<u64> {
    let (header, end) = (Header::of(row), row.len() - usize::from(query.select.grouping.is_some()));
    [&[header.event_time as u64, header.has(flags::RETRACTED).into()], &row[Header::WORDS..end]].concat()
}

impl Echoes {
    /// The killed run had published `row`.
    pub fn expect(&mut self, query: &Query, row: &[u64]) {
        if let Some(Window::Session { .. }) = query.select.window() {
            let [start, end] = bounds(row);
            self.sessions.remove(&start);
            self.sessions.extend((!Header::of(row).has(flags::RETRACTED)).then_some((start, end)));
        }
        *self.rows.entry(content(query, row)).or_default() += 1;
        self.revisions.extend(window_of(query, &mut row.to_vec()).map(|(start, revision)| (start, *revision + 1)));
        self.killed_at = self.killed_at.max(Header::of(row).event_time);
    }

    /// It had also published rows that are not known, of which none is later than `time` or the known ones.
    pub fn expect_unknown(&mut self, time: i64) {
        (self.killed_at, self.is_partial) = (self.killed_at.max(time), true);
    }

    /// The stream goes on in the same table with another query.
    pub fn follow(&mut self, old: &Self) {
        (self.own, self.former) = (old.own, old.own);
    }

    /// It may raise the revision.
    #[inline]
    pub fn judge(&mut self, query: &Query, row: &mut [u64]) -> Verdict {
        let (time, mut revises_killed) = (Header::of(row).event_time, false);
        if self.killed_at != 0
            && let Some(refusal) = self.refusal(query, row)
        {
            return refusal;
        }
        let Some((start, revision)) = window_of(query, row) else {
            return Verdict::New { is_latest: true, revises_killed };
        };
        if start <= self.former.last_start {
            *revision += self.former.next_revision;
        }
        if let Some(next) = self.revisions.get_mut(&start) {
            *revision = (*revision).max(*next);
            (*next, revises_killed) = (*revision + 1, true);
            // What the killed run made of this window is no longer its last row.
            self.rows.retain(|content, _| content[START] != start as u64);
        }
        self.own = Reach {
            last_start: self.own.last_start.max(start),
            next_revision: self.own.next_revision.max(*revision + 1),
        };
        self.latest = self.latest.max(time);
        Verdict::New { is_latest: time == self.latest, revises_killed }
    }

    #[cold]
    fn refusal(&mut self, query: &Query, row: &[u64]) -> Option<Verdict> {
        let (time, window) = (Header::of(row).event_time, query.select.window());
        let has_revisions = window.is_some() && self.revisions.contains_key(&bounds(row)[0]);
        if has_revisions {
            self.sessions.remove(&bounds(row)[0]);
        }
        let count = (time <= self.killed_at).then(|| self.rows.get_mut(&content(query, row))).flatten();
        if count.filter(|count| **count > 0).map(|count| *count -= 1).is_some() {
            return Some(Verdict::Repeat);
        }
        if self.is_partial && time <= self.killed_at && !has_revisions {
            return Some(Verdict::Unknown);
        }
        if window.is_some_and(|window| self.overlaps(window, row)) {
            return Some(Verdict::Overlap);
        }
        if time > self.killed_at + query.settings.patience.lateness {
            (self.rows, self.revisions, self.sessions, self.killed_at, self.is_partial) = Default::default();
        }
        None
    }

    fn overlaps(&self, window: Window, row: &[u64]) -> bool {
        let [start, end] = bounds(row);
        // Once the killed run's last window has been made again, the two runs cut alike.
        let is_awaited_by = |time: i64| {
            let mut last = self.rows.iter().rev().take_while(|(content, _)| content[0] == self.killed_at as u64);
            last.any(|(content, &count)| count > 0 && time <= content[END] as i64)
        };
        match window {
            Window::Time(_) => false,
            Window::Session { .. } if Header::of(row).has(flags::RETRACTED) => false,
            Window::Session { gap } => {
                self.sessions.range(..=end + gap).next_back().is_some_and(|it| start <= it.1 + gap)
            }
            Window::Count(Sliding { size, step, .. }) if step < size => is_awaited_by(end),
            Window::Count(_) | Window::State(_) | Window::Event { .. } => is_awaited_by(start),
        }
    }
}
