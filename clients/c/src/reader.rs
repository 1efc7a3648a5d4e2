use std::ffi::{c_char, c_void};

use crate::arguments::{self, array, choice, handle, invalid, required, text, waiting};
use crate::layout::{Layout, schema};
use crate::status::{Outcome, Status, close, guard, open};
use crate::tables::Tables;

/// Reads one table, over all its shards.
pub struct Reader(pub tickwell_tables::Reader);

#[repr(C)]
pub enum Start {
    TickwellOldest = 0,
    /// With the rows published from now on.
    TickwellNewest = 1,
    /// At the sequence number `at`, in a table of one shard.
    TickwellAtSequence = 2,
    /// At the first row whose `recv_time` is `at` or later.
    TickwellAtTime = 3,
}

impl Reader {
    #[inline]
    unsafe fn rows<'a>(&self, start: *mut c_void, row_size: usize, count: usize) -> Outcome<&'a mut [u64]> {
        // SAFETY: the caller's promise is the same.
        unsafe { arguments::rows(start, row_size, count, self.0.schema().row_words) }
    }

    #[inline]
    fn poll(&mut self, row: &mut [u64]) -> Outcome {
        let polled = self.0.poll()?.map(|found| row.copy_from_slice(found));
        Ok(Status::of_poll(polled, || self.0.last_restart()))
    }
}

/// `start` is a `tickwell_start`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_reader_open(
    tables: Option<&Tables>,
    table: *const c_char,
    layout: Option<&Layout>,
    start: u32,
    at: i64,
) -> Option<Box<Reader>> {
    use tickwell_tables::Start::{Newest, Oldest, Sequence, Time};
    let starts = [
        (Start::TickwellOldest as u32, Oldest),
        (Start::TickwellNewest as u32, Newest),
        (Start::TickwellAtSequence as u32, Sequence(at as u64)),
        (Start::TickwellAtTime as u32, Time(at)),
    ];
    open(|| {
        // SAFETY: the caller's promise.
        let (table, layout) = unsafe { (text(table, "table")?, schema(layout)?) };
        let mut reader = handle(tables)?.0.reader(table, choice(start, starts, "tickwell_start")?)?;
        reader.bind(layout)?;
        Ok(Reader(reader))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tickwell_reader_close(reader: Option<Box<Reader>>) {
    close(reader);
}

/// From now on the log gives only these instruments' rows, or all if `count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_reader_only(
    reader: Option<&mut Reader>,
    instruments: *const u64,
    count: usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        handle(reader)?.0.only(unsafe { array(instruments, count, "instruments") }?);
        Ok(Status::TickwellOk)
    })
}

/// Copies the next row. It never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_reader_poll(
    reader: Option<&mut Reader>,
    row: *mut c_void,
    row_size: usize,
) -> Status {
    guard(|| {
        let reader = handle(reader)?;
        // SAFETY: the caller's promise.
        reader.poll(unsafe { reader.rows(row, row_size, 1) }?)
    })
}

/// Copies as many rows as are there, up to `capacity`. `count` is 0 unless it returns `TICKWELL_OK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_reader_read_chunk(
    reader: Option<&mut Reader>,
    rows: *mut c_void,
    row_size: usize,
    capacity: usize,
    count: Option<&mut usize>,
) -> Status {
    guard(|| {
        let count = required(count, "count")?;
        *count = 0;
        let reader = handle(reader)?;
        // SAFETY: the caller's promise.
        let polled = reader.0.read_chunk(unsafe { reader.rows(rows, row_size, capacity) }?)?;
        Ok(Status::of_poll(polled.map(|found| *count = found), || reader.0.last_restart()))
    })
}

/// `TICKWELL_OK` once there is something to poll. `how` is a `tickwell_wait`. It takes no row.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_reader_wait(reader: Option<&mut Reader>, how: u32, timeout_ns: i64) -> Status {
    guard(|| {
        let reader = handle(reader)?;
        waiting(how, timeout_ns, |how, timeout| reader.0.wait(how, timeout))
    })
}

/// Waits, and then polls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_reader_next(
    reader: Option<&mut Reader>,
    row: *mut c_void,
    row_size: usize,
    how: u32,
    timeout_ns: i64,
) -> Status {
    guard(|| {
        let reader = handle(reader)?;
        // SAFETY: the caller's promise.
        let row = unsafe { reader.rows(row, row_size, 1) }?;
        loop {
            let polled = reader.poll(row)?;
            if polled != Status::TickwellEmpty {
                return Ok(polled);
            }
            let waited = waiting(how, timeout_ns, |how, timeout| reader.0.wait(how, timeout))?;
            if waited != Status::TickwellOk {
                return Ok(waited);
            }
        }
    })
}

type LookUp = fn(&mut tickwell_tables::Reader, u64) -> tickwell_tables::Result<Option<&[u64]>>;

unsafe fn look_up(how: LookUp, reader: Option<&mut Reader>, instrument: u64, row: *mut c_void, size: usize) -> Status {
    guard(|| {
        let reader = handle(reader)?;
        // SAFETY: the caller's promise.
        let row = unsafe { reader.rows(row, size, 1) }?;
        row.copy_from_slice(how(&mut reader.0, instrument)?.ok_or(Status::TickwellEmpty)?);
        Ok(Status::TickwellOk)
    })
}

/// Copies the instrument's current row, unless it has none, its writer is dead or hung, or a reload is under way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_reader_latest(
    reader: Option<&mut Reader>,
    instrument: u64,
    row: *mut c_void,
    row_size: usize,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { look_up(tickwell_tables::Reader::latest, reader, instrument, row, row_size) }
}

/// The same whatever the writer's state: for tools, not for trading.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_reader_last_known(
    reader: Option<&mut Reader>,
    instrument: u64,
    row: *mut c_void,
    row_size: usize,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { look_up(tickwell_tables::Reader::last_known, reader, instrument, row, row_size) }
}

/// The sequence number of the next row of one shard.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_reader_sequence(reader: Option<&Reader>, shard: u8, sequence: Option<&mut u64>) -> Status {
    guard(|| {
        let found = handle(reader)?.0.sequences().find(|found| found.0 == shard);
        *required(sequence, "sequence")? = found.ok_or_else(|| invalid(format_args!("there is no shard {shard}")))?.1;
        Ok(Status::TickwellOk)
    })
}

/// Goes on from there. Rows that the log has lost since are reported as missed.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_reader_seek(reader: Option<&mut Reader>, shard: u8, sequence: u64) -> Status {
    guard(|| Ok(handle(reader)?.0.seek(shard, sequence).map(|()| Status::TickwellOk)?))
}
