//! The streams' part of the plan.

use std::fmt;
use std::ops::Range;

use jiff::SignedDuration;
use tickwell_tables::Schema;
use tickwell_tables::rows::Header;

use super::direct::Direct;
use super::projection::Projection;
use super::summary::Summary;
use crate::formula::Program;
use crate::market::InstrumentName;
use crate::state::TableId;
use crate::state::progress::Patience;

#[derive(Default)]
pub struct Queries {
    /// Each after the one that it reads.
    pub all: Vec<Query>,
    /// By table id: the streams that read it.
    readers: Vec<Vec<usize>>,
    /// By table id: the way of its first reader, if streams are all that its rows go to.
    shortcuts: Vec<Option<Direct>>,
    /// By stream.
    direct: Vec<Option<Direct>>,
}

pub struct Query {
    pub name: String,
    pub input: TableId,
    pub output: TableId,
    /// The stream whose table is its input.
    pub parent: Option<usize>,
    pub select: Select,
    pub settings: Settings,
    /// Equal under two plans if what has been gathered means the same.
    pub key: String,
    /// Likewise for the rows of the input.
    pub layout: u32,
    /// Its windows go by the starts of the input's intervals, and not by their ends.
    pub by_start: bool,
    /// Rows go missing when trades do.
    pub follows_trades: bool,
    /// Rows come long after their time, so their own times close the windows.
    pub is_polled: bool,
    /// The most that wait while it is paused or behind.
    pub retained_rows: usize,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub patience: Patience,
    /// The `grace` of an instrument whose trades or quotes are polled.
    pub polled_grace: i64,
    pub max_delay: Option<i64>,
    pub process_history: bool,
}

/// A compiled statement.
pub struct Select {
    pub schema: Schema,
    /// The statement, without regard to spacing and comments.
    pub canonical: String,
    /// The columns of the input that it uses.
    pub used: Vec<String>,
    pub tests: Vec<NameTest>,
    pub grouping: Option<Grouping>,
    pub(super) input: InputShape,
    pub(super) rows: Projection,
    /// For each selected word, its place among the values of the last projection.
    pub(super) cells: Vec<usize>,
}

pub(super) struct InputShape {
    pub words: usize,
    /// The words that it looks at, from the header's on. Their order does not depend on the layout.
    pub read: Vec<usize>,
    pub has_valid: bool,
    pub has_complete: bool,
    pub revision_word: Option<usize>,
    /// Of the time that windows go by. Without windows, that of a row's start.
    pub time_word: usize,
}

pub struct Grouping {
    pub window: Window,
    pub time_column: String,
    /// Where the statement names that.
    pub time_span: Range<usize>,
    pub(super) summary: Summary,
    pub(super) results: Projection,
}

#[derive(Clone, Copy)]
pub enum Window {
    Time(Sliding),
    Session {
        gap: i64,
    },
    Count(Sliding),
    /// These have places among a row's values.
    State(usize),
    Event {
        start: usize,
        end: usize,
    },
}

/// In nanoseconds or in rows. A window starts at each multiple of `step`.
#[derive(Clone, Copy)]
pub struct Sliding {
    pub size: i64,
    pub step: i64,
    /// The longest piece that no window's edge cuts.
    pub pane: i64,
}

/// Whether an instrument's venue, or else its symbol, is one of `names`.
#[derive(PartialEq)]
pub struct NameTest {
    pub is_of_venue: bool,
    pub names: Vec<String>,
}

/// Among an instrument's tests: the rows are about no instrument, so their `symbol` and `venue` are null.
pub(super) const NAMELESS: u64 = 1 << 63;

impl Settings {
    pub fn grace(&self, is_polled: bool) -> i64 {
        if is_polled { self.polled_grace } else { self.patience.grace }
    }
}

impl Queries {
    /// `is_alone`: the stage has no use for the rows of its input but to give them to streams.
    pub fn push(&mut self, query: Query, is_alone: bool) {
        let (stream, input, tables) = (self.all.len(), usize::from(query.input), usize::from(query.output) + 1);
        self.readers.resize_with(tables, Vec::new);
        self.shortcuts.resize_with(tables, || None);
        match &mut self.shortcuts[input] {
            Some(first) => first.is_last = false,
            none => *none = Direct::of(stream, &query).filter(|_| is_alone && self.readers[input].is_empty()),
        }
        self.readers[input].push(stream);
        self.direct.push(Direct::of(stream, &query));
        self.all.push(query);
    }

    #[inline]
    pub fn readers(&self, table: TableId) -> &[usize] {
        self.readers.get(usize::from(table)).map_or(&[], Vec::as_slice)
    }

    #[inline(always)]
    pub(super) fn shortcut(&self, table: TableId) -> Option<&Direct> {
        self.shortcuts.get(usize::from(table))?.as_ref()
    }

    #[inline(always)]
    pub(super) fn direct(&self, stream: usize) -> Option<&Direct> {
        self.direct[stream].as_ref()
    }

    /// The stream whose table this is.
    pub fn of_table(&self, table: TableId) -> Option<&Query> {
        self.all.iter().find(|query| query.output == table)
    }

    /// Those that read no other.
    pub fn roots(&self) -> impl Iterator<Item = (usize, &Query)> {
        self.all.iter().enumerate().filter(|(_, query)| query.parent.is_none())
    }
}

impl Select {
    pub fn window(&self) -> Option<Window> {
        self.grouping.as_ref().map(|grouping| grouping.window)
    }

    pub fn time_word(&self) -> usize {
        self.input.time_word
    }

    /// Without a window: the word of the input that a selected word is a copy of, if any.
    pub fn source_of(&self, word: usize) -> Option<usize> {
        let place = self.cells.get(word.checked_sub(Header::WORDS)?)?;
        Some(self.rows.copied[place.checked_sub(self.rows.computed)?])
    }

    /// What is computed for each row, and for each window.
    pub fn programs(&self) -> (&Program, Option<&Program>) {
        (&self.rows.program, self.grouping.as_ref().map(|grouping| &grouping.results.program))
    }

    /// A bit for each of its tests.
    pub(super) fn tests_of(&self, instrument: &InstrumentName) -> u64 {
        if instrument.symbol.is_empty() {
            return NAMELESS;
        }
        self.tests.iter().rfold(0, |bits, test| {
            bits << 1
                | u64::from(test.names.contains(if test.is_of_venue { &instrument.venue } else { &instrument.symbol }))
        })
    }
}

impl Grouping {
    /// What is kept of each pane or window.
    pub fn summary_bytes(&self) -> usize {
        self.summary.words * size_of::<u64>()
    }
}

impl Window {
    /// It closes on the clock, and a late row can revise it.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::Time(_) | Self::Session { .. })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = SignedDuration::from_nanos;
        match *self {
            Self::Time(Sliding { size, step, .. }) => write!(f, "windows of {:#}, every {:#}", span(size), span(step)),
            Self::Session { gap } => write!(f, "sessions that end after a silence of {:#}", span(gap)),
            Self::Count(Sliding { size, step, .. }) => write!(f, "windows of {size} rows, every {step}"),
            Self::State(_) => write!(f, "a window for each run of one state"),
            Self::Event { .. } => write!(f, "a window from each start to the next end"),
        }
    }
}
