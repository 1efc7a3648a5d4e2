//! Checking what C passes in.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;
use std::time::Duration;

use tickwell_tables::Waited;

use crate::status::{Outcome, Status, last_message};

/// As a timeout. A negative one has already passed.
#[expect(dead_code, reason = "it is for the header, and 292 years need no case of their own")]
pub const FOREVER: i64 = i64::MAX;

#[repr(C)]
pub enum Wait {
    /// The fastest, and it takes a whole core.
    TickwellSpin = 0,
    /// Spins briefly, and then sleeps for longer and longer, up to a millisecond.
    TickwellBackoff = 1,
    /// Sleeps until the server wakes it.
    TickwellBlock = 2,
}

/// Calls `wait` with what C has asked for.
#[inline]
pub fn waiting(
    how: u32,
    timeout_ns: i64,
    wait: impl FnOnce(tickwell_tables::Wait, Duration) -> tickwell_tables::Result<Waited>,
) -> Outcome {
    use tickwell_tables::Wait::{Backoff, Block, Spin};
    let ways = [
        (Wait::TickwellSpin as u32, Spin),
        (Wait::TickwellBackoff as u32, Backoff),
        (Wait::TickwellBlock as u32, Block),
    ];
    let timeout = Duration::from_nanos(timeout_ns.try_into().unwrap_or(0));
    Ok(wait(choice(how, ways, "tickwell_wait")?, timeout)?.into())
}

/// Enumerations come in as numbers, since C lets any number pass for one.
pub fn choice<T>(code: u32, choices: impl IntoIterator<Item = (u32, T)>, name: &str) -> Outcome<T> {
    let found = choices.into_iter().find(|choice| choice.0 == code);
    found.map(|choice| choice.1).ok_or_else(|| invalid(format_args!("{code} is not a {name}")))
}

pub fn invalid(message: impl ToString) -> Status {
    Status::TickwellError.saying(message)
}

/// A null handle comes from an open that failed, so its message is kept: only the last call of a chain needs a check.
#[inline]
pub fn handle<T>(handle: Option<T>) -> Outcome<T> {
    handle.ok_or_else(|| if last_message().is_empty() { invalid("the handle is null") } else { Status::TickwellError })
}

#[inline]
pub fn required<T>(pointer: Option<T>, name: &str) -> Outcome<T> {
    pointer.ok_or_else(|| invalid(format_args!("`{name}` is null")))
}

unsafe fn c_text<'a>(text: *const c_char, name: &str) -> Outcome<&'a CStr> {
    // SAFETY: the caller passes null or a terminated string.
    required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }), name)
}

pub unsafe fn text<'a>(text: *const c_char, name: &str) -> Outcome<&'a str> {
    // SAFETY: the caller's promise is the same.
    unsafe { c_text(text, name) }?.to_str().map_err(|_| invalid(format_args!("`{name}` is not UTF-8")))
}

pub unsafe fn path<'a>(text: *const c_char, name: &str) -> Outcome<&'a Path> {
    // SAFETY: the caller's promise is the same.
    Ok(OsStr::from_bytes(unsafe { c_text(text, name) }?.to_bytes()).as_ref())
}

#[inline]
fn check_array<T>(start: *const T, len: usize, name: &str) -> Outcome<()> {
    if start.is_null() || !start.is_aligned() || len > isize::MAX as usize / size_of::<T>() {
        return Err(invalid(format_args!("`{name}` is null, misaligned or impossibly long")));
    }
    Ok(())
}

pub unsafe fn array<'a, T>(start: *const T, len: usize, name: &str) -> Outcome<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: the pointer is checked, and the caller promises the length.
    check_array(start, len, name).map(|()| unsafe { slice::from_raw_parts(start, len) })
}

/// An array that the call fills.
#[inline]
pub unsafe fn output<'a, T>(start: *mut T, len: usize, name: &str) -> Outcome<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    // SAFETY: the pointer is checked, and the caller promises the length and that no one else uses the memory.
    check_array(start, len, name).map(|()| unsafe { slice::from_raw_parts_mut(start, len) })
}

/// Room for `count` rows of `row_words`, which the caller believes to be `row_size` bytes.
#[inline]
pub unsafe fn rows<'a>(start: *mut c_void, row_size: usize, count: usize, row_words: usize) -> Outcome<&'a mut [u64]> {
    if row_size != row_words * 8 {
        return Err(invalid(format_args!("a row of this layout takes {} bytes, not {row_size}", row_words * 8)));
    }
    // SAFETY: the caller promises `count` times `row_size` bytes.
    unsafe { output(start.cast(), count.saturating_mul(row_words), "row") }
}
