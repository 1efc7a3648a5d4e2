//! What the tables need from the kernel. All of the crate's `unsafe` is here.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering, fence};

use memmap2::{Advice, MmapOptions, MmapRaw};

/// A whole file, shared with other processes as atomic words.
pub struct Mapping(MmapRaw);

impl Mapping {
    /// Only relaxed loads are defined on these words.
    pub fn read_only(file: &File) -> io::Result<Self> {
        MmapOptions::new().map_raw_read_only(file).map(Self)
    }

    pub fn writable(file: &File) -> io::Result<Self> {
        MmapOptions::new().map_raw(file).map(Self)
    }

    #[inline]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, this long, and lives as long as `self`. Any bits are a valid
        // `AtomicU64`, which others may change under a shared reference. Writers never truncate a published file.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }

    /// An acquiring load that is also defined on read-only pages.
    #[inline]
    pub fn load(&self, word: usize) -> u64 {
        let value = self.words()[word].load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        value
    }

    #[inline]
    pub fn store(&self, word: usize, value: u64) {
        self.words()[word].store(value, Ordering::Release);
    }

    /// Sleeps until a [`Mapping::wake`] for one of `topics`, a signal, or `deadline_ns` on the monotonic clock.
    /// It returns at once unless the low half of `word` is `expected`.
    pub fn sleep(&self, word: usize, expected: u32, topics: u32, deadline_ns: u64) {
        let deadline =
            libc::timespec { tv_sec: (deadline_ns / 1_000_000_000) as _, tv_nsec: (deadline_ns % 1_000_000_000) as _ };
        self.futex(word, libc::FUTEX_WAIT_BITSET, expected, Some(&deadline), topics);
    }

    /// Returns whether anyone was sleeping on `word` for one of `topics`.
    pub fn wake(&self, word: usize, topics: u32) -> bool {
        self.futex(word, libc::FUTEX_WAKE_BITSET, i32::MAX as u32, None, topics) > 0
    }

    fn futex(&self, word: usize, operation: i32, value: u32, deadline: Option<&libc::timespec>, topics: u32) -> i64 {
        let (address, deadline) = (self.words()[word].as_ptr(), deadline.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: both operations only read the aligned word and the deadline, which outlive the call.
        unsafe { libc::syscall(libc::SYS_futex, address, operation, value, deadline, ptr::null::<u32>(), topics) }
    }

    /// Takes a reader's page faults now rather than between rows.
    pub fn prefault(&self) {
        // Kernels before 5.14 refuse, which costs only time.
        let _ = self.0.advise(Advice::PopulateRead);
    }
}

/// Asks for the cache line of `place`, and does not wait for it.
#[inline(always)]
pub fn prefetch_line<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which takes any address and changes nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}

/// The same for a line that is to be written. If another core has read it, a store would wait for that to give it up.
#[inline(always)]
pub fn prefetch_to_write<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction takes any address and changes nothing, and processors that lack it pass over it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) place.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}

#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    (0..size_of_val(items).div_ceil(64)).for_each(|line| prefetch_line(items.as_ptr().wrapping_byte_add(64 * line)));
}

/// Gives `file` real memory, so that no later store can fail with SIGBUS.
pub fn reserve(file: &File, bytes: u64) -> io::Result<()> {
    let bytes = bytes.try_into().map_err(|_| io::ErrorKind::FileTooLarge)?;
    loop {
        // SAFETY: the call takes no pointers, and `file` keeps the descriptor open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes) } {
            0 => return Ok(()),
            libc::EINTR => {}
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
}

/// An exclusive open-file-description lock. The kernel releases it when the process dies.
pub struct Lock(File);

impl Lock {
    /// `None` if someone else holds it.
    pub fn try_take(file: &File) -> io::Result<Option<Self>> {
        let file = file.try_clone()?;
        match lock_command(&file, libc::F_OFD_SETLK, libc::F_WRLCK) {
            Ok(_) => Ok(Some(Self(file))),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Asks without taking the lock, so that a reader never stands in a writer's way.
    pub fn is_held(file: &File) -> io::Result<bool> {
        Ok(lock_command(file, libc::F_OFD_GETLK, libc::F_RDLCK)? != libc::F_UNLCK)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a mapping or a child between fork and exec shares the description.
        let _ = lock_command(&self.0, libc::F_OFD_SETLK, libc::F_UNLCK);
    }
}

/// Applies `command` to the whole file, and returns the lock type that the kernel answers with.
fn lock_command(file: &File, command: libc::c_int, lock_type: libc::c_int) -> io::Result<libc::c_int> {
    let mut lock =
        libc::flock { l_type: lock_type as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the lock commands take a pointer to one `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type.into()),
    }
}

pub fn effective_user() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// The clock of heartbeats, which all processes share.
pub fn monotonic_ns() -> u64 {
    clock_ns(libc::CLOCK_MONOTONIC)
}

/// Good to a few milliseconds, and cheap enough for a spinning loop.
pub fn coarse_monotonic_ns() -> u64 {
    clock_ns(libc::CLOCK_MONOTONIC_COARSE)
}

pub fn wall_clock_ns() -> u64 {
    clock_ns(libc::CLOCK_REALTIME)
}

fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid `timespec` to write to. Every Linux has the three clocks above.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
