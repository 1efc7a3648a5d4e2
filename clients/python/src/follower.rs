use pyo3::prelude::*;
use tickwell_tables::Step;

use crate::errors::{OrRaise, overrun, restarted};
use crate::reader::{Opened, Origin, Selection};
use crate::rows::Rows;
use crate::source::{Shared, Wait};
use crate::tables::Tables;

#[pyclass(frozen, module = "tickwell._native")]
pub struct Follower(Shared<State>);

struct State {
    follower: tickwell_tables::Follower,
    /// By reader, as is `staged`.
    opened: Vec<Opened>,
    /// The rows so far of the message that has not ended.
    staged: Vec<Vec<u64>>,
    /// The rows lost and not yet reported, by reader.
    missed: Vec<u64>,
}

#[pymethods]
impl Follower {
    #[new]
    fn new(tables: &Tables, selections: Vec<Selection>, origin: Origin) -> PyResult<Self> {
        let (staged, missed) = (vec![Vec::new(); selections.len()], vec![0; selections.len()]);
        let (readers, opened) = selections.into_iter().map(|it| it.open(tables, &origin)).collect::<PyResult<_>>()?;
        Ok(Self(Shared::new(State {
            follower: tickwell_tables::Follower::new(readers).or_raise()?,
            opened,
            staged,
            missed,
        })))
    }

    /// The next message's id, and its rows in each table.
    fn poll(&self, py: Python) -> PyResult<Option<(u64, Vec<Rows>)>> {
        self.0.with(py, |State { follower, opened, staged, missed }| {
            loop {
                if let Some(table) = missed.iter().position(|&count| count > 0) {
                    return Err(overrun(&opened[table].table, std::mem::take(&mut missed[table])));
                }
                match follower.poll().or_raise()? {
                    Step::Empty => return Ok(None),
                    Step::Row { table, row } => staged[table].extend(row),
                    Step::Missed { table, count } => {
                        missed[table] += count;
                        // The message that this cuts short is never given.
                        for ((missed, words), reader) in missed.iter_mut().zip(&mut *staged).zip(follower.readers()) {
                            *missed += (std::mem::take(words).len() / reader.schema().row_words) as u64;
                        }
                    }
                    Step::Restarted { table } => {
                        return Err(restarted(&opened[table].table, follower.readers()[table].last_restart()));
                    }
                    Step::MessageEnd { event_id } => {
                        let parts = opened.iter_mut().zip(follower.readers()).zip(staged);
                        let rows =
                            parts.map(|((it, reader), words)| it.shaper.rows(reader.schema(), std::mem::take(words)));
                        return Ok(Some((event_id, rows.collect())));
                    }
                }
            }
        })
    }

    fn wait(&self, py: Python, wait: Wait) -> PyResult<bool> {
        self.0.with(py, |State { follower, missed, .. }| {
            Ok(missed.iter().any(|&count| count > 0) || wait.on(|how, time| follower.wait(how, time))?)
        })
    }
}
