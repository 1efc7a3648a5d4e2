//! Repeats `feed_events` in the log. It is a reader like any other, so a slow log cannot stall a hot thread.

use std::path::Path;
use std::time::{Duration, Instant};

use tickwell_tables::rows::{self, FeedEvent};
use tickwell_tables::{Poll, Start, Tables, TypedReader};

use crate::market::EventKind;
use crate::report::Names;

const LINES_A_SECOND: u32 = 20;

pub struct EventLog {
    events: TypedReader<FeedEvent>,
    names: Names,
    second_began: Instant,
    lines: u32,
    left_out: u64,
}

impl EventLog {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let events = Tables::open(dir)?.typed(rows::FEED_EVENTS, Start::Oldest)?;
        Ok(Self { events, names: Names::of_tables(dir)?, second_began: Instant::now(), lines: 0, left_out: 0 })
    }

    pub fn follow(&mut self) {
        if self.second_began.elapsed() >= Duration::from_secs(1) {
            if self.left_out > 0 {
                tracing::warn!("{} more events are only in feed_events", self.left_out);
            }
            (self.second_began, self.lines, self.left_out) = (Instant::now(), 0, 0);
        }
        // A bound, so that a flood of events cannot keep the cold thread here.
        for _ in 0..10_000 {
            match self.events.poll() {
                Ok(Poll::Row(event)) if self.lines < LINES_A_SECOND => self.log(&event),
                Ok(Poll::Row(_)) => self.left_out += 1,
                Ok(Poll::Missed(count)) => self.left_out += count,
                Ok(Poll::Empty | Poll::Restarted) | Err(_) => break,
            }
        }
    }

    fn log(&mut self, FeedEvent { header, venue, kind, detail, .. }: &FeedEvent) {
        self.lines += 1;
        let whose = self.names.get(header.instrument).map_or(venue.to_string(), ToString::to_string);
        match EventKind::trouble_named(kind.as_str()) {
            None => tracing::info!("{whose} {kind}: {detail}"),
            Some(_) => tracing::warn!("{whose} {kind}: {detail}"),
        }
    }
}
