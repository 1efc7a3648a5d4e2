//! Counts each venue's trouble in `feed_events`.

use std::path::{Path, PathBuf};

use tickwell_tables::rows::{self, FeedEvent};
use tickwell_tables::{Poll, Start, Tables, TypedReader};

use super::counts::VenueCounts;
use crate::market::EventKind;
use crate::venue;

/// So that a flood of events cannot keep the cold thread here.
const MOST_AT_ONCE: usize = 10_000;

pub struct EventCounter {
    dir: PathBuf,
    /// Opened on first use, since the shards may create their tables later.
    events: Option<TypedReader<FeedEvent>>,
}

impl EventCounter {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), events: None }
    }

    pub fn count(&mut self, venues: &mut [VenueCounts]) {
        if self.events.is_none() {
            self.events = Tables::open(&self.dir).and_then(|it| it.typed(rows::FEED_EVENTS, Start::Oldest)).ok();
        }
        let Some(events) = &mut self.events else { return };
        for _ in 0..MOST_AT_ONCE {
            let event = match events.poll() {
                Ok(Poll::Row(event)) => event,
                Ok(Poll::Missed(_) | Poll::Restarted) => continue,
                Ok(Poll::Empty) | Err(_) => break,
            };
            let Some(venue) = venue::index_of(event.venue.as_str()) else { continue };
            let row = &mut venues[usize::from(venue)].row;
            match EventKind::trouble_named(event.kind.as_str()) {
                Some(EventKind::Gap | EventKind::Crossed) => row.gaps += 1,
                Some(EventKind::TradeGap) => row.trade_gaps += 1,
                Some(EventKind::Refused) => row.refusals += 1,
                Some(EventKind::Failed) => row.failures += 1,
                _ => {}
            }
        }
    }
}
