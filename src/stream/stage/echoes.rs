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

/// The start and the revision, if it is a row of windows that can be revised.
fn window_of<'a>(query: &Query, row: &'a mut [u64]) -> Option<(i64, &'a mut u64)> {
    query.select.window().is_some_and(Window::is_timed).then(|| (row[Header::WORDS] as i64, &mut row[row.len() - 1]))
}

/// Where the [`content`] of a window's row has its start.
const START: usize = 2;

/// What is the same whenever the row is made.
fn content(query: &Query, row: &[u64]) -> Vec<u64> {
    let (header, end) = (Header::of(row), row.len() - usize::from(query.select.grouping.is_some()));
    [&[header.event_time as u64, header.has(flags::RETRACTED).into()], &row[Header::WORDS..end]].concat()
}

impl Echoes {
    /// The killed run had published `row`.
    pub fn expect(&mut self, query: &Query, row: &[u64]) {
        *self.rows.entry(content(query, row)).or_default() += 1;
        self.revisions.extend(window_of(query, &mut row.to_vec()).map(|(start, revision)| (start, *revision + 1)));
        self.killed_at = self.killed_at.max(Header::of(row).event_time);
    }

    /// The stream goes on in the same table with another query.
    pub fn follow(&mut self, old: &Self) {
        (self.own, self.former) = (old.own, old.own);
    }

    /// `None` if the row is there already, and otherwise whether it is the instrument's latest. It may raise the revision.
    #[inline]
    pub fn admit(&mut self, query: &Query, row: &mut [u64]) -> Option<bool> {
        let time = Header::of(row).event_time;
        if self.killed_at != 0 && self.is_repeat(query, row) {
            return None;
        }
        let Some((start, revision)) = window_of(query, row) else { return Some(true) };
        if start <= self.former.last_start {
            *revision += self.former.next_revision;
        }
        if let Some(next) = self.revisions.get_mut(&start) {
            *revision = (*revision).max(*next);
            *next = *revision + 1;
            // What the killed run made of this window is no longer its last row.
            self.rows.retain(|content, _| content[START] != start as u64);
        }
        self.own = Reach {
            last_start: self.own.last_start.max(start),
            next_revision: self.own.next_revision.max(*revision + 1),
        };
        self.latest = self.latest.max(time);
        Some(time == self.latest)
    }

    #[cold]
    fn is_repeat(&mut self, query: &Query, row: &[u64]) -> bool {
        let time = Header::of(row).event_time;
        if time > self.killed_at + query.settings.patience.lateness {
            (self.rows, self.revisions, self.killed_at) = Default::default();
        }
        let count = (time <= self.killed_at).then(|| self.rows.get_mut(&content(query, row))).flatten();
        count.filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}
