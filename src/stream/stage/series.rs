//! What one stream keeps of one instrument, and what it makes of each kind of row.

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Header, flags};

use super::echoes::Echoes;
use crate::market::{InstrumentName, MAX_TIME};
use crate::state::progress::Progress;
use crate::stream::direct::Direct;
use crate::stream::note::{Note, Stretch};
use crate::stream::projection::Slate;
use crate::stream::summary::Sample;
use crate::stream::window::{Harvest, Turn, Windows};
use crate::stream::{Query, Window};

#[derive(Clone, Serialize, Deserialize)]
pub struct Series {
    pub tests: u64,
    progress: Progress,
    windows: Option<Windows>,
    pub echoes: Echoes,
    /// It has had a row, and so has no use for one that is repeated.
    #[serde(default)]
    has_begun: bool,
}

/// A stream's room to work in.
#[derive(Serialize, Deserialize)]
pub struct Bench {
    slate: Slate,
    pub harvest: Harvest,
}

impl Bench {
    pub fn new(query: &Query) -> Self {
        Self { slate: query.select.rows.new_slate(), harvest: Harvest::new(&query.select) }
    }
}

impl Series {
    pub fn new(Query { select, .. }: &Query, instrument: &InstrumentName) -> Self {
        let mut progress = Progress::default();
        // The first window of any other kind began before its first row.
        if !matches!(select.window(), Some(Window::Count(_))) {
            progress.restarted();
        }
        let windows = select.grouping.as_ref().map(|grouping| Windows::new(select, grouping));
        Self { tests: select.tests_of(instrument), progress, windows, echoes: Echoes::default(), has_begun: false }
    }

    /// Says whether it has dealt with the row, which then leaves nothing on the bench.
    #[inline(always)]
    pub fn take_directly(&mut self, direct: &Direct, row: &[u64]) -> bool {
        let (Some(Windows::Time(windows)), false) = (&mut self.windows, self.progress.disconnected) else {
            return false;
        };
        let Some(partial) = windows.panes.last_for(Header::of(row).event_time, direct.pane) else { return false };
        direct.take(partial, row)
    }

    /// Says whether it has left anything on the bench to be handed on.
    #[inline(always)]
    pub fn take(&mut self, query: &Query, bench: &mut Bench, row: &[u64], clock: i64) -> bool {
        let (select, input, header) = (&query.select, &query.select.input, Header::of(row));
        let is_unusual = self.progress.disconnected
            | (header.flags & (flags::BACKFILLED | flags::REPEATED) != 0)
            | (input.has_valid & (header.valid == 0))
            | (input.has_complete & (header.complete == 0))
            | input.revision_word.is_some_and(|word| row[word] > 0);
        let is_kept = select.rows.apply(&mut bench.slate, row, self.tests);
        let counts = !is_unusual || self.admit(query, bench, row, is_kept);
        self.has_begun = true;
        if !(counts && is_kept) {
            return is_unusual;
        }
        let (Some(grouping), Some(windows)) = (&select.grouping, &mut self.windows) else {
            let Bench { slate, harvest, .. } = bench;
            harvest.rows.extend_from_slice(&row[..Header::WORDS]);
            harvest.rows.extend(select.cells.iter().map(|&place| slate.values[place]));
            return true;
        };
        let sample = Sample { time: row[input.time_word] as i64, values: &bench.slate.values };
        if let Some(partial) = windows.partial_for(&grouping.window, sample.time, &self.progress) {
            grouping.summary.add(partial, &sample);
            return is_unusual;
        }
        // A row whose time is null is in no window.
        if (1..MAX_TIME).contains(&sample.time) {
            let (progress, harvest) = (&mut self.progress, &mut bench.harvest);
            windows.add(&sample, &mut Turn { query, grouping, progress, harvest, tests: self.tests, clock });
        }
        is_unusual || !bench.harvest.is_empty()
    }

    /// Takes note of what the row says about the others, and says whether it counts itself.
    #[cold]
    fn admit(&mut self, query: &Query, bench: &mut Bench, row: &[u64], is_kept: bool) -> bool {
        let (input, window, header) = (&query.select.input, query.select.window(), Header::of(row));
        let (time, is_revised) = (row[input.time_word] as i64, input.revision_word.is_some_and(|word| row[word] > 0));
        if input.has_valid && header.valid == 0 {
            self.note(query, bench, Note::Restarted);
            return window.is_none();
        }
        if header.has(flags::REPEATED) && self.has_begun && window.is_some() {
            return false;
        }
        if header.has(flags::BACKFILLED) {
            return window.is_none_or(Window::is_timed);
        }
        let itself = Stretch::of_row(time, header.event_time);
        if is_revised {
            self.note(query, bench, Note::Revised(itself));
            return false;
        }
        self.note(query, bench, Note::Seen(time));
        if input.has_complete && header.complete == 0 {
            match window {
                // It will be in a window, which will say so. Between two event windows it would be in none.
                Some(window) if is_kept && !matches!(window, Window::Event { .. }) => _ = self.lose(bench, [time; 2]),
                _ => self.note(query, bench, Note::Lost(itself)),
            }
        }
        true
    }

    pub fn note(&mut self, query: &Query, bench: &mut Bench, mut note: Note) {
        match note {
            Note::Seen(_) if !self.progress.disconnected => return,
            Note::Seen(time) => {
                self.progress.arrive(time);
                self.progress.has_restarted = false;
            }
            Note::Lost(rows) | Note::Revised(rows) => {
                if let Some(window) = query.select.window() {
                    let times = rows.times(query.by_start);
                    let is_shown = self.lose(bench, times);
                    bench.harvest.hides_revision |= !is_shown && matches!(note, Note::Revised(_));
                    note = Note::Lost(Stretch::of_windows(window, times));
                }
            }
            Note::Disconnected => self.progress.disconnected = true,
            Note::Restarted => self.progress.restarted(),
            Note::End => _ = self.with_windows(query, bench, 0, Windows::flush),
        }
        bench.harvest.notes.push(note);
    }

    /// Says whether rows that have been published will show it.
    fn lose(&mut self, bench: &mut Bench, [from, to]: [i64; 2]) -> bool {
        self.progress.doubt(to);
        bench.harvest.wakes = true;
        self.windows.as_mut().is_some_and(|windows| windows.lose(from, to))
    }

    /// Gives the venue time at which it is to be called again.
    pub fn on_time(&mut self, query: &Query, bench: &mut Bench, clock: i64, held: i64, is_polled: bool) -> i64 {
        let spared = query.settings.patience.grace - query.settings.grace(is_polled);
        self.progress.held = if query.follows_trades { held } else { 0 } - spared;
        self.with_windows(query, bench, clock, Windows::on_time).flatten().unwrap_or(i64::MAX)
    }

    fn with_windows<T>(
        &mut self,
        query: &Query,
        Bench { harvest, .. }: &mut Bench,
        clock: i64,
        work: impl FnOnce(&mut Windows, &mut Turn) -> T,
    ) -> Option<T> {
        let (grouping, windows) = query.select.grouping.as_ref().zip(self.windows.as_mut())?;
        Some(work(
            windows,
            &mut Turn { query, grouping, progress: &mut self.progress, harvest, tests: self.tests, clock },
        ))
    }
}
