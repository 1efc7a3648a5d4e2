//! The polls in `status` and in the metrics.

use bytemuck::Zeroable;
use tickwell_tables::rows::{Header, Time};
use tickwell_tables::write::Folder;
use tickwell_tables::{Text, row};

use super::metrics::{Metric, flag};
use super::rounds::RoundWriter;
use super::rows::MonitorRow;
use crate::os::system_time;
use crate::poll::{Report, State};
use crate::report::text::{self, Grid};

row! {
    /// A poll. Counts are since the start. A round of one row without a name says that there are no more polls.
    PollStats {
        poll: Text<64>,
        /// `starting`, `running`, `loaded`, `failing`, `late` or `paused`.
        state: Text<16>,
        loads: u64,
        failures: u64,
        /// Those that were new.
        rows: u64,
        /// The latest time of any row.
        watermark: Time,
        /// When a load last succeeded.
        last_load: Time,
        /// The last, even if the poll has since recovered.
        error: Text<240>,
    }
}

impl MonitorRow for PollStats {
    const TABLE: &str = "poll_stats";
    const LOG_ROWS: usize = 256;
}

/// The writer of the table.
pub(super) struct PollBoard {
    table: RoundWriter<PollStats>,
    rows: Vec<PollStats>,
}

impl PollBoard {
    pub fn create(folder: &Folder) -> tickwell_tables::Result<Self> {
        Ok(Self { table: RoundWriter::create(folder)?, rows: Vec::new() })
    }

    /// A change of state is published at once, and the counts with each round.
    pub fn see(&mut self, reports: impl Iterator<Item = Report>) {
        let before = std::mem::replace(&mut self.rows, reports.map(PollStats::of).collect());
        let [old, new] = [&before, &self.rows].map(|rows| rows.iter().map(|row| (row.poll, row.state)));
        match (old.eq(new), self.rows.is_empty()) {
            (true, _) => {}
            (false, true) => self.table.publish(system_time(), [Zeroable::zeroed()]),
            (false, false) => self.publish(),
        }
    }

    pub fn publish(&mut self) {
        self.table.publish(system_time(), self.rows.iter().copied());
    }
}

impl PollStats {
    fn of(report: Report) -> Self {
        Self {
            header: Header::default(),
            poll: Text::new(&report.name),
            state: Text::new(report.state.name()),
            loads: report.loads,
            failures: report.failures,
            rows: report.rows,
            watermark: report.watermark.unwrap_or(0),
            last_load: report.last_load.unwrap_or(0),
            error: Text::new(&report.error),
        }
    }

    fn is(&self, state: State) -> bool {
        self.state.as_str() == state.name()
    }

    pub(super) fn problem(&self) -> Option<String> {
        (self.is(State::Failing) || self.is(State::Late)).then(|| format!("the poll {}", self.error))
    }
}

pub(super) const METRICS: &[Metric<PollStats>] = &[
    ("poll_failing", "1 if the last try of any of its requests failed.", |it| flag(it.is(State::Failing))),
    ("poll_paused", "1 if the poll is paused.", |it| flag(it.is(State::Paused))),
    ("poll_loads_total", "Loads that succeeded.", |it| it.loads as f64),
    ("poll_failures_total", "Loads that failed, or whose reply was refused.", |it| it.failures as f64),
    ("poll_rows_total", "New rows.", |it| it.rows as f64),
    ("poll_last_load_time_seconds", "When a load last succeeded.", |it| seconds(it.last_load)),
    ("poll_watermark_seconds", "The latest time of any row.", |it| seconds(it.watermark)),
];

fn seconds(time: Time) -> f64 {
    if time == 0 { f64::NAN } else { time as f64 / 1e9 }
}

pub(super) fn grid(polls: &[PollStats]) -> Grid {
    let rows = polls.iter().map(|it| {
        let [loads, failures, rows] = [it.loads, it.failures, it.rows].map(|count| count.to_string());
        let [watermark, last_load] =
            [it.watermark, it.last_load].map(|time| if time == 0 { "-".into() } else { text::time(time, "%F %T") });
        [it.poll.to_string(), it.state.to_string(), loads, failures, rows, watermark, last_load]
    });
    Grid::new(["poll", "state", ">loads", ">failures", ">rows", "watermark", "last load"], rows)
}
