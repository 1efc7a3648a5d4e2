//! Keeps a stream's table from getting a row, or a window's revision, twice. Rows may be there that the stream's state
//! knows nothing of: those of a run that was killed, and those of the query that had its name before.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Header, flags};

use crate::stream::{Query, Window};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Echoes {
    /// What the killed run published beyond its recording, with how often.
    rows: BTreeMap<Vec<u64>, u64>,
    /// By `window_start`: the revision after its last.
    revisions: BTreeMap<i64, u64>,
    /// The highest `event_time` of those.
    killed_at: i64,
    /// It may also have published rows up to this `event_time` that its log no longer had.
    #[serde(default)]
    unknown_until: i64,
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
    /// The table has it, or may have.
    Repeat,
    /// A window that cannot be revised, and is cut otherwise than the killed run cut the same rows.
    Overlap,
}

/// The start and the revision, if it is a row of windows that can be revised.
fn window_of<'a>(query: &Query, row: &'a mut [u64]) -> Option<(i64, &'a mut u64)> {
    query.select.window().is_some_and(Window::is_timed).then(|| (row[Header::WORDS] as i64, &mut row[row.len() - 1]))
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
    pub fn expect(&mut self, query: &Query, row: &[u64], follows_gap: bool) {
        if follows_gap {
            self.unknown_until = self.unknown_until.max(Header::of(row).event_time);
        }
        *self.rows.entry(content(query, row)).or_default() += 1;
        self.revisions.extend(window_of(query, &mut row.to_vec()).map(|(start, revision)| (start, *revision + 1)));
        self.killed_at = self.killed_at.max(Header::of(row).event_time);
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
        let (time, content) = (Header::of(row).event_time, content(query, row));
        let count = self.rows.get_mut(&content).filter(|count| **count > 0);
        if count.map(|count| *count -= 1).is_some() || time <= self.unknown_until {
            return Some(Verdict::Repeat);
        }
        // Once the killed run's last window has been made again, the two runs cut alike.
        let overlaps = |(last, &count): (&Vec<u64>, &u64)| count > 0 && content[START] <= last[END];
        let goes_by_rows = query.select.window().is_some_and(|window| !window.is_timed());
        if goes_by_rows && self.rows.range(vec![self.killed_at as u64]..).any(overlaps) {
            return Some(Verdict::Overlap);
        }
        if time > self.killed_at + query.settings.patience.lateness {
            (self.rows, self.revisions, self.killed_at, self.unknown_until) = Default::default();
        }
        None
    }
}
