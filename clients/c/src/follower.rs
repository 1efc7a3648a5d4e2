use std::ffi::c_void;
use std::ptr;

use tickwell_tables::Step as Found;
use tickwell_tables::rows::Header;

use crate::arguments::{handle, output, required, waiting};
use crate::reader::Reader;
use crate::status::{Outcome, Status, close, guard, open};

/// Gives the rows of several tables a whole message at a time.
pub struct Follower(tickwell_tables::Follower);

#[repr(C)]
pub struct Step {
    /// The index of the reader that a row, a loss or a restart is about.
    pub table: usize,
    /// In that reader's layout, until the next call on the follower; null unless the status is `TICKWELL_OK`.
    pub row: *const c_void,
    /// The message of the row, or the one that has ended.
    pub event_id: u64,
}

/// Takes the readers over and sets them to null, even if it fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_follower_open(
    readers: *mut Option<Box<Reader>>,
    count: usize,
) -> Option<Box<Follower>> {
    open(|| {
        // SAFETY: the caller promises that many distinct readers, or nulls.
        let taken: Vec<_> = unsafe { output(readers, count, "readers") }?.iter_mut().map(Option::take).collect();
        let readers = taken.into_iter().map(|reader| Ok(handle(reader)?.0)).collect::<Outcome<_>>()?;
        Ok(Follower(tickwell_tables::Follower::new(readers)?))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tickwell_follower_close(follower: Option<Box<Follower>>) {
    close(follower);
}

/// As `tickwell_reader_poll`, with `TICKWELL_MESSAGE_END` after each message's rows.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_follower_poll(follower: Option<&mut Follower>, step: Option<&mut Step>) -> Status {
    guard(|| {
        let step = required(step, "step")?;
        *step = Step { table: 0, row: ptr::null(), event_id: 0 };
        let follower = &mut handle(follower)?.0;
        Ok(match follower.poll()? {
            Found::Row { table, row } => {
                *step = Step { table, row: row.as_ptr().cast(), event_id: Header::of(row).event_id };
                Status::TickwellOk
            }
            Found::MessageEnd { event_id } => {
                step.event_id = event_id;
                Status::TickwellMessageEnd
            }
            Found::Empty => Status::TickwellEmpty,
            Found::Missed { table, count } => {
                step.table = table;
                Status::missed(count)
            }
            Found::Restarted { table } => {
                step.table = table;
                Status::restarted(follower.readers()[table].last_restart())
            }
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tickwell_follower_wait(follower: Option<&mut Follower>, how: u32, timeout_ns: i64) -> Status {
    guard(|| {
        let follower = handle(follower)?;
        waiting(how, timeout_ns, |how, timeout| follower.0.wait(how, timeout))
    })
}
