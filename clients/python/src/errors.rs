//! The reader's errors and notices as the exceptions of `tickwell._errors`.

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::{PyErr, PyResult};
use tickwell_tables::{Error, Poll, Restart};

mod class {
    pyo3::import_exception!(tickwell._errors, Error);
    pyo3::import_exception!(tickwell._errors, BadFile);
    pyo3::import_exception!(tickwell._errors, NotFound);
    pyo3::import_exception!(tickwell._errors, Overrun);
    pyo3::import_exception!(tickwell._errors, Restarted);
    pyo3::import_exception!(tickwell._errors, SchemaChanged);
    pyo3::import_exception!(tickwell._errors, WriterDead);
    pyo3::import_exception!(tickwell._errors, WriterHung);
}
pub use class::{WriterDead, WriterHung};

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        // The number picks the subclass, such as `PermissionError`.
        Error::Io { cause, .. } => PyOSError::new_err((cause.raw_os_error(), message)),
        Error::Foreign { .. } | Error::Version { .. } | Error::Truncated { .. } | Error::Corrupt { .. } => {
            class::BadFile::new_err(message)
        }
        Error::NoTables { .. } | Error::NoSuchTable { .. } | Error::NoSuchInstrument { .. } | Error::Column { .. } => {
            class::NotFound::new_err(message)
        }
        Error::BadName { .. }
        | Error::BadStart { .. }
        | Error::BadFollower { .. }
        | Error::AmbiguousInstrument { .. } => PyValueError::new_err(message),
        Error::WriterDead { .. } => WriterDead::new_err(message),
        Error::WriterHung { .. } => WriterHung::new_err(message),
        _ => class::Error::new_err(message),
    }
}

/// A look-up meets a new generation of `table` before the log does.
pub fn of_look_up(error: Error, table: &str) -> PyErr {
    match error {
        Error::Replaced { .. } => restarted(table, Restart::default()),
        Error::SchemaChanged { new_run, .. } => restarted(table, Restart { new_run, new_columns: true }),
        other => exception(other),
    }
}

pub fn overrun(table: &str, count: u64) -> PyErr {
    class::Overrun::new_err((table.to_owned(), count))
}

pub fn restarted(table: &str, Restart { new_run, new_columns }: Restart) -> PyErr {
    let arguments = (table.to_owned(), new_run);
    if new_columns { class::SchemaChanged::new_err(arguments) } else { class::Restarted::new_err(arguments) }
}

/// The row, if there is one. A loss or a restart is raised.
pub fn row_or_notice<R>(polled: Poll<R>, table: &str, restart: Restart) -> PyResult<Option<R>> {
    match polled {
        Poll::Row(row) => Ok(Some(row)),
        Poll::Empty => Ok(None),
        Poll::Missed(count) => Err(overrun(table, count)),
        Poll::Restarted => Err(restarted(table, restart)),
    }
}
