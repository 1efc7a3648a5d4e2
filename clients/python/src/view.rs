use pyo3::prelude::*;
use tickwell_tables::Change;

use crate::errors::OrRaise;
use crate::reader::Selection;
use crate::rows::{Rows, Shaper};
use crate::source::{Shared, Wait};
use crate::tables::Tables;

#[pyclass(frozen, module = "tickwell._native")]
pub struct View(Shared<(tickwell_tables::View, Shaper)>);

#[pymethods]
impl View {
    #[new]
    fn new(tables: &Tables, selection: Selection) -> PyResult<Self> {
        let Selection { table, instruments, columns } = selection;
        let mut view = tables.0.view(&table).or_raise()?;
        view.only(&instruments);
        if let Some(columns) = columns {
            view = view.select(&columns).or_raise()?;
        }
        let shaper = Shaper::new(&tables.0, view.schema())?;
        Ok(Self(Shared::new((view, shaper))))
    }

    /// The rows added, modified, as those were before, and removed.
    fn poll(&self, py: Python) -> PyResult<Option<[Rows; 4]>> {
        self.0.with(py, |(view, shaper)| {
            let mut parts: [Vec<u64>; 4] = Default::default();
            let [added, modified, before, removed] = &mut parts;
            for change in view.poll().or_raise()? {
                match change {
                    Change::Added { row } => added.extend(row),
                    Change::Modified { previous, row } => {
                        modified.extend(row);
                        before.extend(previous);
                    }
                    Change::Removed { previous } => removed.extend(previous),
                }
            }
            Ok((view.changes().len() > 0).then(|| parts.map(|words| shaper.rows(view.schema(), words))))
        })
    }

    fn rows(&self, py: Python) -> PyResult<Rows> {
        self.0.with(py, |(view, shaper)| Ok(shaper.rows(view.schema(), view.rows().flatten().copied().collect())))
    }

    fn wait(&self, py: Python, wait: Wait) -> PyResult<bool> {
        self.0.with(py, |(view, _)| wait.on(|how, time| view.wait(how, time)))
    }
}
