//! `TIME_WINDOW`. A row goes to a pane for the windows that are open, and to each closed one by itself.

use serde::{Deserialize, Serialize};

use super::Turn;
use super::ledger::Ledger;
use super::panes::Panes;
use crate::state::progress::align;
use crate::stream::Sliding;
use crate::stream::summary::{Head, Sample, Summary};

#[derive(Clone, Serialize, Deserialize)]
pub struct TimeWindows {
    pub panes: Panes,
    pub closed: Ledger,
}

impl Sliding {
    /// The start of the first window that is open, given the end of the last that is not.
    fn first_open(&self, frontier: Option<i64>) -> i64 {
        frontier.map_or(i64::MIN, |end| end - self.size + self.step)
    }

    /// The start of the first open window that has rows.
    fn pending(&self, panes: &Panes, frontier: Option<i64>) -> Option<i64> {
        let first_with_pane = align(panes.first_position()? - self.size, self.step) + self.step;
        Some(first_with_pane.max(self.first_open(frontier)))
    }

    /// Enters the window, unless a flush has done so and no row has come since.
    fn enter(&self, start: i64, panes: &mut Panes, ledger: &mut Ledger, summary: &Summary) {
        let partial = panes.close(summary, start + self.size, start + self.step);
        let place = ledger.enter(summary, start, start + self.size);
        if Head::of(ledger.entry(place).1).rows != Head::of(partial).rows {
            ledger.change(place).copy_from_slice(partial);
        }
    }
}

impl TimeWindows {
    pub fn new(summary: &Summary) -> Self {
        Self { panes: Panes::new(summary), closed: Ledger::new(summary, 0) }
    }

    pub fn add(&mut self, sliding: &Sliding, sample: &Sample, turn: &mut Turn) {
        let (summary, first_open) = (turn.summary(), sliding.first_open(turn.progress.frontier));
        let last_start = align(sample.time, sliding.step);
        if last_start >= first_open {
            let position = align(sample.time, sliding.pane);
            // A timer is running for any earlier pane.
            if self.panes.first_position().is_none_or(|first| position < first) {
                turn.wake();
            }
            self.panes.add(summary, position, sample);
        }
        let mut start = last_start.min(first_open.saturating_sub(sliding.step));
        while start + sliding.size > sample.time && !turn.refuses(start, start + sliding.size) {
            let place = self.closed.enter(summary, start, start + sliding.size);
            summary.add(self.closed.change(place), sample);
            start -= sliding.step;
            turn.wake();
        }
    }

    /// Gives the venue time at which the next window closes.
    pub fn on_time(&mut self, sliding: &Sliding, turn: &mut Turn) -> Option<i64> {
        let limit = turn.progress.due_until(turn.patience(), turn.clock);
        let next_end = loop {
            match sliding.pending(&self.panes, turn.progress.frontier) {
                Some(start) if start + sliding.size <= limit => {
                    sliding.enter(start, &mut self.panes, &mut self.closed, turn.summary());
                    turn.progress.frontier = Some(start + sliding.size);
                }
                next => break next.map(|start| start + sliding.size),
            }
        };
        self.closed.publish(i64::MAX, turn);
        if let Some(last) = self.closed.forget(turn) {
            turn.progress.known_from = last.start + 1;
        }
        next_end.map(|end| turn.progress.closing_time(turn.patience(), end))
    }

    /// The open windows stay open, as a later run may bring them more rows.
    pub fn flush(&mut self, sliding: &Sliding, turn: &mut Turn) {
        let (mut panes, mut frontier) = (self.panes.clone(), turn.progress.frontier);
        while let Some(start) = sliding.pending(&panes, frontier) {
            sliding.enter(start, &mut panes, &mut self.closed, turn.summary());
            frontier = Some(start + sliding.size);
        }
        self.closed.flush(turn);
    }
}
