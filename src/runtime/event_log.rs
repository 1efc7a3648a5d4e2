//! Repeats `feed_events` in the log. It is a reader like any other, so a slow log cannot stall a hot thread.

use std::path::Path;

use tickwell_tables::rows::{self, FeedEvent};
use tickwell_tables::{Poll, Start, Tables, TypedReader};

use crate::market::EventKind;
use crate::report::Names;
use crate::report::text::printable;

pub struct EventLog {
    events: TypedReader<FeedEvent>,
    names: Names,
}

impl EventLog {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        Ok(Self { events: Tables::open(dir)?.typed(rows::FEED_EVENTS, Start::Oldest)?, names: Names::of_tables(dir)? })
    }

    pub fn follow(&mut self) {
        // A bound, so that a flood of events cannot keep the cold thread here.
        for _ in 0..10_000 {
            match self.events.poll() {
                Ok(Poll::Row(event)) => self.log(&event),
                Ok(Poll::Missed(count)) => tracing::warn!("{count} events came too fast to be logged"),
                Ok(Poll::Empty | Poll::Restarted) | Err(_) => break,
            }
        }
    }

    fn log(&mut self, FeedEvent { header, venue, kind, detail, .. }: &FeedEvent) {
        let whose = self.names.get(header.instrument).map_or(venue.to_string(), ToString::to_string);
        // A line break in a venue's text would forge a line of the log.
        let (line, topic) = (printable(&format!("{whose} {kind}: {detail}")), (venue, kind));
        match EventKind::trouble_named(kind.as_str()) {
            None => tracing::info!(?topic, "{line}"),
            Some(_) => tracing::warn!(?topic, "{line}"),
        }
    }
}
