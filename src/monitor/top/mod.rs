//! `top`: the status, one instrument's book and bars, and the latency, in a terminal.

mod draw;
mod market;
mod pictures;

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use tickwell_tables::rows::{self, FeedEvent};
use tickwell_tables::{Poll, Start, TypedReader};

use super::{Status, Watcher};
use crate::report::latency::{Report, Selection};
use market::Market;

/// What the latency panel covers, and how often its files change.
const LATENCY_SPAN: Duration = Duration::from_secs(60);
const LATENCY_EVERY: Duration = Duration::from_secs(1);

/// The bounds of one wait for a key: drawing must not take a whole core, nor a signal go unseen.
const SHORTEST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_millis(250);

const EVENTS_KEPT: usize = 100;

pub struct Top {
    dir: PathBuf,
    watcher: Watcher,
    status: Status,
    /// Why `status` is out of date, as while the appliance restarts.
    trouble: Option<String>,
    /// By id, so that it stays chosen while others come and go.
    chosen: Option<u64>,
    market: Market,
    event_reader: TypedReader<FeedEvent>,
    events: VecDeque<FeedEvent>,
    latency: Option<(Instant, anyhow::Result<Report>)>,
}

impl Top {
    pub fn open(dir: &Path, chosen: Option<u64>) -> tickwell_tables::Result<Self> {
        let mut watcher = Watcher::open(dir)?;
        let (dir, status, market) = (dir.to_owned(), watcher.status()?, Market::default());
        let (event_reader, events) = (watcher.tables.typed(rows::FEED_EVENTS, Start::Oldest)?, VecDeque::new());
        Ok(Self { dir, watcher, status, trouble: None, chosen, market, event_reader, events, latency: None })
    }

    pub fn run(mut self, terminal: &mut DefaultTerminal, every: Duration, stop: &AtomicBool) -> io::Result<()> {
        let mut due = Instant::now();
        while !stop.load(Ordering::Relaxed) {
            if due <= Instant::now() {
                self.refresh();
                terminal.draw(|frame| self.draw(frame))?;
                due = Instant::now() + every.max(SHORTEST_WAIT);
            }
            if event::poll(due.saturating_duration_since(Instant::now()).min(LONGEST_WAIT))? {
                if event::read()?.as_key_press_event().is_some_and(|key| !self.obey(key)) {
                    break;
                }
                due = Instant::now();
            }
        }
        Ok(())
    }

    /// Whether to go on.
    pub fn obey(&mut self, key: KeyEvent) -> bool {
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => return false,
            KeyCode::Up | KeyCode::Char('k') => self.choose(-1),
            KeyCode::Down | KeyCode::Char('j') => self.choose(1),
            KeyCode::PageUp => self.choose(-10),
            KeyCode::PageDown => self.choose(10),
            KeyCode::Left | KeyCode::Char('h') => self.market.turn_bars(&self.watcher.tables, -1),
            KeyCode::Right | KeyCode::Char('l') => self.market.turn_bars(&self.watcher.tables, 1),
            _ => {}
        }
        true
    }

    /// That of the chosen instrument among the status's.
    fn place(&self) -> usize {
        self.status.instruments.iter().position(|it| Some(it.listing.header.instrument) == self.chosen).unwrap_or(0)
    }

    fn choose(&mut self, step: isize) {
        let instruments = &self.status.instruments;
        if let Some(chosen) = instruments.get(self.place().saturating_add_signed(step)).or(instruments.last()) {
            self.chosen = Some(chosen.listing.header.instrument);
        }
    }

    pub fn refresh(&mut self) {
        self.trouble = self.watcher.status().map(|status| self.status = status).err().map(|cause| cause.to_string());
        self.choose(0);
        self.market.refresh(&self.watcher.tables, self.chosen.unwrap_or(0));
        loop {
            match self.event_reader.poll() {
                Ok(Poll::Row(event)) => self.events.push_back(event),
                Ok(Poll::Missed(_) | Poll::Restarted) => {}
                Ok(Poll::Empty) | Err(_) => break,
            }
            self.events.drain(..self.events.len().saturating_sub(EVENTS_KEPT));
        }
        if self.latency.as_ref().is_none_or(|(read, _)| read.elapsed() >= LATENCY_EVERY) {
            let selection = Selection { last: Some(LATENCY_SPAN), ..Selection::default() };
            self.latency = Some((Instant::now(), Report::load(&self.dir, &selection)));
        }
    }
}
