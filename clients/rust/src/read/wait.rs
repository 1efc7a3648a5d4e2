//! Waiting for something to read.

use std::thread;
use std::time::Duration;

use super::WriterState;
use super::watch::FolderFile;
use crate::error::Result;
use crate::sys;

/// Looks between two readings of the clock: some tens of microseconds.
const SPINS: u32 = 16_384;
const FIRST_SLEEP_NS: u64 = 16_000;
const LONGEST_SLEEP_NS: u64 = 1_000_000;
/// A killed writer wakes no one, so a blocked reader looks this often. A failure is repeated no more often.
const CHECK_INTERVAL_NS: u64 = 100_000_000;

/// How to pass the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The fastest, and it takes a whole core.
    Spin,
    /// Spins briefly, and then sleeps for longer and longer, up to a millisecond.
    Backoff,
    /// Sleeps until the server wakes it.
    Block,
}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    /// Poll now. Rarely, the poll is empty all the same.
    Ready,
    /// The writer is alive, and has written nothing.
    TimedOut,
    /// All is read, and the writer's heartbeat has stopped.
    WriterHung,
    /// All is read, and the writer is gone. Waiting again finds the next one.
    WriterDead,
}

/// What can be waited for.
pub trait Source {
    fn is_ready(&mut self) -> bool;
    fn writer(&mut self) -> Result<WriterState>;
    /// Where to sleep, and for which topics.
    fn bell(&self) -> (&FolderFile, u32);
}

#[inline]
pub fn wait(source: &mut impl Source, how: Wait, timeout: Duration) -> Result<Waited> {
    if source.is_ready() {
        return Ok(Waited::Ready);
    }
    let start_ns = sys::monotonic_ns();
    let deadline_ns = start_ns.saturating_add(timeout.as_nanos().try_into().unwrap_or(u64::MAX));
    let (mut was_alive, mut sleep_ns) = (false, 0);
    loop {
        // In this order, neither a wake nor a dying writer's last row can slip past.
        let (writer, rings) = (source.writer()?, source.bell().0.rings());
        if source.is_ready() {
            return Ok(Waited::Ready);
        }
        let now_ns = sys::monotonic_ns();
        // A failure that is no news waits, so that a loop around this call does not spin.
        let tell = was_alive || now_ns >= deadline_ns.min(start_ns + CHECK_INTERVAL_NS);
        match writer {
            WriterState::Alive if now_ns >= deadline_ns => return Ok(Waited::TimedOut),
            WriterState::Hung if tell => return Ok(Waited::WriterHung),
            WriterState::Dead if tell => return Ok(Waited::WriterDead),
            _ => was_alive = writer == WriterState::Alive,
        }
        if how == Wait::Block {
            let (folder, topics) = source.bell();
            folder.sleep(rings, topics, deadline_ns.min(now_ns + CHECK_INTERVAL_NS));
        } else if how == Wait::Backoff && sleep_ns > 0 {
            thread::sleep(Duration::from_nanos(sleep_ns.min(deadline_ns - now_ns)));
        } else if spin(source) {
            return Ok(Waited::Ready);
        }
        sleep_ns = (2 * sleep_ns).clamp(FIRST_SLEEP_NS, LONGEST_SLEEP_NS);
    }
}

/// Without a pause between looks, which would delay the one that finds the row.
#[inline]
fn spin(source: &mut impl Source) -> bool {
    (0..SPINS).any(|_| source.is_ready())
}
