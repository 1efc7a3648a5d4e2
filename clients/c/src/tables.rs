use std::ffi::c_char;

use tickwell_tables::{Unsafe, Waited, WriterState};

use crate::arguments::{handle, invalid, output, path, required, text};
use crate::layout::{Column, Layout};
use crate::status::{Status, close, guard, open};

/// A folder of tables. Threads may share it; every other handle is for one thread at a time.
pub struct Tables(pub tickwell_tables::Tables);

/// Like every function that returns a handle, it returns null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_open(dir: *const c_char) -> Option<Box<Tables>> {
    // SAFETY: the caller's promise.
    open(|| Ok(Tables(tickwell_tables::Tables::open(unsafe { path(dir, "dir") }?)?)))
}

/// What was opened from it stays usable. Closing null does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_close(tables: Option<Box<Tables>>) {
    close(tables);
}

/// `TICKWELL_OK`, `TICKWELL_WRITER_HUNG` or `TICKWELL_WRITER_DEAD`, for the worst shard. It makes system calls.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_writer(tables: Option<&Tables>) -> Status {
    guard(|| {
        Ok(match handle(tables)?.0.writer() {
            WriterState::Alive => Status::TickwellOk,
            WriterState::Hung => Waited::WriterHung.into(),
            WriterState::Dead => Waited::WriterDead.into(),
        })
    })
}

/// The id of `venue:symbol`, or of a bare symbol that only one venue has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_find(
    tables: Option<&Tables>,
    name: *const c_char,
    instrument: Option<&mut u64>,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        *required(instrument, "instrument")? = handle(tables)?.0.find(unsafe { text(name, "name") }?)?;
        Ok(Status::TickwellOk)
    })
}

/// `TICKWELL_OK` only if the instrument's writer is alive, its book valid, its venue trading it and its feed on time.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_safe_to_act(tables: Option<&Tables>, instrument: u64) -> Status {
    guard(|| {
        let Err(reason) = handle(tables)?.0.safe_to_act(instrument) else { return Ok(Status::TickwellOk) };
        let status = match reason {
            Unsafe::WriterDead => Status::TickwellWriterDead,
            Unsafe::WriterHung => Status::TickwellWriterHung,
            Unsafe::Unreadable(_) => Status::TickwellError,
            _ => Status::TickwellUnsafe,
        };
        Ok(status.saying(reason))
    })
}

/// The table's own layout, with its columns in `columns`. If they do not fit, it fails and sets `column_count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_describe(
    tables: Option<&Tables>,
    table: *const c_char,
    columns: *mut Column,
    capacity: usize,
    layout: Option<&mut Layout>,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let (table, places) = unsafe { (text(table, "table")?, output(columns, capacity, "columns")?) };
        let (schema, layout) = (handle(tables)?.0.schema(table)?, required(layout, "layout")?);
        let column_count = schema.columns.len();
        *layout = Layout { columns: std::ptr::null(), column_count, row_size: schema.row_words * 8 };
        if column_count > capacity {
            return Err(invalid(format_args!(
                "`{table}` has {column_count} columns, and there is room for {capacity}"
            )));
        }
        places.iter_mut().zip(&schema.columns).for_each(|(place, column)| *place = Column::new(column));
        layout.columns = columns;
        Ok(Status::TickwellOk)
    })
}

/// A price or size as a whole number of 10^-`decimals`. It fails for null, more decimals, or over 15 digits.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_units(value: f64, decimals: u64, units: Option<&mut i64>) -> Status {
    guard(|| {
        *required(units, "units")? = tickwell_tables::units(value, decimals).ok_or_else(|| {
            invalid(format_args!("{value} is not a number of {decimals} decimals and up to 15 digits"))
        })?;
        Ok(Status::TickwellOk)
    })
}
