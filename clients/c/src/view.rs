use std::ffi::{c_char, c_void};
use std::ptr;

use crate::arguments::{array, handle, required, text, waiting};
use crate::layout::{Layout, schema};
use crate::status::{Status, close, guard, open};
use crate::tables::Tables;

/// The latest row of each instrument in one table, as changes since the last look.
pub struct View {
    view: tickwell_tables::View,
    changes: Vec<Change>,
}

/// Both rows are in the view's layout.
#[repr(C)]
pub struct Change {
    /// Null if the row was added.
    pub previous: *const c_void,
    /// Null if it was removed.
    pub row: *const c_void,
}

/// A view of these instruments, or of all if `count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_view_open(
    tables: Option<&Tables>,
    table: *const c_char,
    layout: Option<&Layout>,
    instruments: *const u64,
    count: usize,
) -> Option<Box<View>> {
    open(|| {
        // SAFETY: the caller's promise.
        let (table, layout, only) =
            unsafe { (text(table, "table")?, schema(layout)?, array(instruments, count, "instruments")?) };
        let mut view = handle(tables)?.0.view(table)?.bind(layout)?;
        view.only(only);
        Ok(View { view, changes: Vec::new() })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tickwell_view_close(view: Option<Box<View>>) {
    close(view);
}

/// The changes since the last poll, which last until the next. `count` is 0 unless it returns `TICKWELL_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_view_poll(
    view: Option<&mut View>,
    changes: Option<&mut *const Change>,
    count: Option<&mut usize>,
) -> Status {
    let address = |row: Option<&[u64]>| row.map_or(ptr::null(), |row| row.as_ptr().cast());
    guard(|| {
        let (first, count) = (required(changes, "changes")?, required(count, "count")?);
        *count = 0;
        let View { view, changes } = handle(view)?;
        changes.clear();
        let parts = view.poll()?.map(tickwell_tables::Change::into_parts);
        changes.extend(parts.map(|(previous, row)| Change { previous: address(previous), row: address(row) }));
        (*first, *count) = (changes.as_ptr(), changes.len());
        Ok(if changes.is_empty() { Status::TickwellEmpty } else { Status::TickwellOk })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tickwell_view_wait(view: Option<&mut View>, how: u32, timeout_ns: i64) -> Status {
    guard(|| {
        let view = handle(view)?;
        waiting(how, timeout_ns, |how, timeout| view.view.wait(how, timeout))
    })
}
