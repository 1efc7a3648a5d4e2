//! What a call returns, and the boundary that no panic crosses.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tickwell_tables::{Error, Poll, Restart, Waited};

/// After any but `TICKWELL_OK`, `TICKWELL_EMPTY` and `TICKWELL_MESSAGE_END`, `tickwell_message` says more.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub enum Status {
    TickwellError = -1,
    TickwellOk = 0,
    /// There is nothing yet, or the time is up.
    TickwellEmpty = 1,
    /// `tickwell_missed` rows were lost before the reader got to them.
    TickwellMissed = 2,
    /// The rows that follow are from a new generation of the table.
    TickwellRestarted = 3,
    /// The same, and the table's columns have changed. The layout is bound to them again.
    TickwellSchemaChanged = 4,
    TickwellWriterHung = 5,
    TickwellWriterDead = 6,
    /// A follower has given all the rows of a message.
    TickwellMessageEnd = 7,
    /// The instrument has no status, an invalid book or a lagging feed, or is not trading.
    TickwellUnsafe = 8,
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
    static MISSED: Cell<u64> = const { Cell::new(0) };
}

/// Describes this thread's last failure or notice. The text lasts until its next.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// How many rows this thread's last `TICKWELL_MISSED` stood for.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_missed() -> u64 {
    MISSED.get()
}

pub fn last_message() -> String {
    MESSAGE.try_with(|message| message.borrow().to_string_lossy().into_owned()).unwrap_or_default()
}

/// `Err` ends a call early, with a status whose message has been noted.
pub type Outcome<T = Status> = Result<T, Status>;

impl Status {
    #[cold]
    pub fn saying(self, message: impl ToString) -> Self {
        let text = CString::new(message.to_string().replace('\0', " ")).unwrap_or_default();
        // A thread that is ending has nowhere to keep it.
        let _ = MESSAGE.try_with(|message| message.replace(text));
        self
    }

    pub fn missed(count: u64) -> Self {
        MISSED.set(count);
        Self::TickwellMissed.saying(format_args!("missed {count} rows"))
    }

    pub fn restarted(restart: Restart) -> Self {
        let what = if restart.new_run { "the writer restarted" } else { "the table was made anew" };
        if restart.new_columns {
            return Self::TickwellSchemaChanged.saying(format_args!("{what}, with other columns"));
        }
        Self::TickwellRestarted.saying(what)
    }

    #[inline]
    pub fn of_poll(polled: Poll<()>, restart: impl FnOnce() -> Restart) -> Self {
        match polled {
            Poll::Row(()) => Self::TickwellOk,
            Poll::Empty => Self::TickwellEmpty,
            Poll::Missed(count) => Self::missed(count),
            Poll::Restarted => Self::restarted(restart()),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::WriterDead { .. } => Self::TickwellWriterDead,
            Error::WriterHung { .. } => Self::TickwellWriterHung,
            Error::Replaced { .. } => Self::TickwellRestarted,
            Error::SchemaChanged { .. } => Self::TickwellSchemaChanged,
            _ => Self::TickwellError,
        }
        .saying(error)
    }
}

impl From<Waited> for Status {
    fn from(waited: Waited) -> Self {
        match waited {
            Waited::Ready => Self::TickwellOk,
            Waited::TimedOut => Self::TickwellEmpty,
            Waited::WriterHung => Self::TickwellWriterHung.saying("the writer is hung"),
            Waited::WriterDead => Self::TickwellWriterDead.saying("the writer is dead"),
        }
    }
}

#[inline]
fn catch<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Status::TickwellError.saying(format_args!("a fault in tickwell: {}", cause.unwrap_or("unknown"))))
    })
}

/// The body of a function that returns a status.
#[inline]
pub fn guard(call: impl FnOnce() -> Outcome) -> Status {
    catch(call).unwrap_or_else(|status| status)
}

/// The body of a function that returns a new handle, or null.
pub fn open<T>(call: impl FnOnce() -> Outcome<T>) -> Option<Box<T>> {
    catch(call).ok().map(Box::new)
}

pub fn close<T>(handle: T) {
    guard(|| {
        drop(handle);
        Ok(Status::TickwellOk)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_up_that_meets_a_new_generation_gives_a_notice() {
        assert_eq!(Status::from(Error::Replaced { path: "a".into() }), Status::TickwellRestarted);
        let changed = Error::SchemaChanged { path: "a".into(), new_run: false };
        assert_eq!(Status::from(changed), Status::TickwellSchemaChanged);
    }

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(guard(|| panic!("index {}", last_message().len())), Status::TickwellError);
        assert_eq!(last_message(), "a fault in tickwell: index 0");
        assert!(open::<()>(|| panic!("lost")).is_none());
        assert_eq!(last_message(), "a fault in tickwell: lost");
    }
}
