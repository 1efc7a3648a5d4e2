//! What readers, followers, views and books have in common.

use std::sync::Mutex;
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tickwell_tables::Waited;

use crate::errors::{OrRaise, WriterDead, WriterHung};

/// Something that one thread at a time works on, without the GIL.
pub struct Shared<T>(Mutex<T>);

impl<T: Send> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn with<R: Send>(&self, py: Python, work: impl FnOnce(&mut T) -> PyResult<R> + Send) -> PyResult<R> {
        py.detach(|| work(&mut *self.0.lock().map_err(|_| PyRuntimeError::new_err("an earlier call panicked"))?))
    }
}

/// How to wait, and for how long at most.
#[pyclass(frozen, from_py_object, module = "tickwell._native")]
#[derive(Clone, Copy)]
pub struct Wait(tickwell_tables::Wait, Duration);

#[pymethods]
impl Wait {
    #[new]
    fn new(how: &str, seconds: f64) -> PyResult<Self> {
        let how = match how {
            "block" => tickwell_tables::Wait::Block,
            "backoff" => tickwell_tables::Wait::Backoff,
            "spin" => tickwell_tables::Wait::Spin,
            _ => return Err(PyValueError::new_err(format!("`wait` is 'block', 'backoff' or 'spin', not {how:?}"))),
        };
        Ok(Self(how, Duration::try_from_secs_f64(seconds).map_err(|cause| PyValueError::new_err(cause.to_string()))?))
    }
}

impl Wait {
    /// Whether there is something to poll. A writer that has failed is raised.
    pub fn on(
        self,
        wait: impl FnOnce(tickwell_tables::Wait, Duration) -> tickwell_tables::Result<Waited>,
    ) -> PyResult<bool> {
        match wait(self.0, self.1).or_raise()? {
            Waited::Ready => Ok(true),
            Waited::TimedOut => Ok(false),
            Waited::WriterHung => Err(WriterHung::new_err("every row is read, and the writer is hung")),
            Waited::WriterDead => Err(WriterDead::new_err("every row is read, and the writer is dead")),
        }
    }
}
