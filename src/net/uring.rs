//! The io_uring back end: one multishot receive for each socket, into a ring of buffers that the kernel picks from.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::io;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::Duration;

use io_uring::types::{BufRingEntry, CancelBuilder, Fd, RecvMsgOut, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode};
use memmap2::{MmapOptions, MmapRaw};

use super::{OnBytes, Poller, stamps};

const BUFFERS: u16 = 32;
const BUFFER_BYTES: usize = 16 << 10;
const GROUP: u16 = 0;

pub struct Uring {
    ring: IoUring,
    /// The kernel's list of free buffers: [`BUFFERS`] entries, page-aligned.
    free_list: MmapRaw,
    /// A buffer is the kernel's from when it is put on the free list until a completion names it.
    buffers: MmapRaw,
    free_tail: u16,
    sockets: Vec<(u32, TcpStream)>,
    /// Arming can receive at once, so it waits for the next poll, which passes that on.
    unarmed: VecDeque<u32>,
    /// The socket of each buffer that this poll has passed on.
    served: Vec<u32>,
    /// With timestamps, the layout of each buffer: a header and the stamp come before the data.
    stamped: Option<libc::msghdr>,
}

impl Uring {
    /// Needs Linux 6.1.
    pub fn new(stamped: bool) -> io::Result<Self> {
        // Receives then run only when this thread asks for them, and a flag in shared memory says when to ask.
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_cqsize(1024)
            .build(8)?;
        let map = |bytes| MmapOptions::new().len(bytes).populate().map_anon().map(MmapRaw::from);
        let free_list = map(usize::from(BUFFERS) * size_of::<BufRingEntry>())?;
        let buffers = map(usize::from(BUFFERS) * BUFFER_BYTES)?;
        // SAFETY: the list has room for `BUFFERS` entries, and `drop` unregisters it before it is unmapped.
        unsafe { ring.submitter().register_buf_ring_with_flags(free_list.as_ptr() as u64, BUFFERS, GROUP, 0)? };
        let mut uring = Self {
            ring,
            free_list,
            buffers,
            free_tail: 0,
            sockets: Vec::new(),
            unarmed: VecDeque::new(),
            served: Vec::with_capacity(BUFFERS.into()),
            stamped: stamped.then(stamps::header),
        };
        (0..BUFFERS).for_each(|buffer| uring.give_to_kernel(buffer));
        Ok(uring)
    }

    fn address_of(&self, buffer: u16) -> *const u8 {
        self.buffers.as_ptr().wrapping_add(usize::from(buffer % BUFFERS) * BUFFER_BYTES)
    }

    fn give_to_kernel(&mut self, buffer: u16) {
        let list = self.free_list.as_mut_ptr().cast::<BufRingEntry>();
        // SAFETY: the index is within the list, and the kernel does not read an entry before the tail has passed it.
        let entry = unsafe { &mut *list.add(usize::from(self.free_tail % BUFFERS)) };
        entry.set_addr(self.address_of(buffer) as u64);
        entry.set_len(BUFFER_BYTES as u32);
        entry.set_bid(buffer);
        self.free_tail = self.free_tail.wrapping_add(1);
        // SAFETY: `list` is the start of the registered list, and every entry before the tail is filled in.
        unsafe { BufRingEntry::publish_tail(list, self.free_tail) };
    }

    /// Starts a receive that completes again and again, if the socket is still ours.
    fn arm(&mut self, token: u32) -> io::Result<()> {
        let Some((_, socket)) = self.sockets.iter().find(|entry| entry.0 == token) else { return Ok(()) };
        let receive = match &self.stamped {
            Some(header) => opcode::RecvMsgMulti::new(Fd(socket.as_raw_fd()), header, GROUP).build(),
            None => opcode::RecvMulti::new(Fd(socket.as_raw_fd()), GROUP).build(),
        };
        // SAFETY: the request points at most at the header, which the kernel copies when it is submitted. That is at
        // once, while the socket is open.
        unsafe { self.ring.submission().push(&receive.user_data(token.into())) }.map_err(io::Error::other)?;
        self.ring.submit().map(drop)
    }

    /// Lets the kernel run the receives that are ready.
    fn enter(&mut self, wait: Duration) -> io::Result<()> {
        let result = if !wait.is_zero() {
            self.ring.submitter().submit_with_args(1, &SubmitArgs::new().timespec(&Timespec::from(wait)))
        } else if self.ring.submission().taskrun() || self.ring.submission().cq_overflow() {
            // SAFETY: nothing is submitted, and no argument is passed.
            unsafe { self.ring.submitter().enter::<libc::sigset_t>(0, 0, io_uring::EnterFlags::GETEVENTS.bits(), None) }
        } else {
            Ok(0)
        };
        match result {
            Err(cause) if !matches!(cause.raw_os_error(), Some(libc::ETIME | libc::EINTR | libc::EBUSY)) => Err(cause),
            _ => Ok(()),
        }
    }
}

impl Poller for Uring {
    fn name(&self) -> &'static str {
        "io-uring"
    }

    fn add(&mut self, token: u32, socket: &TcpStream) -> io::Result<()> {
        if self.stamped.is_some() {
            stamps::enable(socket)?;
        }
        self.sockets.push((token, socket.try_clone()?));
        self.unarmed.push_back(token);
        Ok(())
    }

    fn remove(&mut self, token: u32) -> io::Result<()> {
        self.sockets.retain(|entry| entry.0 != token);
        match self.ring.submitter().register_sync_cancel(None, CancelBuilder::user_data(token.into())) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => Ok(()),
        }
    }

    fn poll(&mut self, wait: Duration, on_bytes: OnBytes) -> io::Result<()> {
        while let Some(token) = self.unarmed.pop_front() {
            self.arm(token)?;
        }
        self.enter(wait)?;
        self.served.clear();
        loop {
            let Some(completion) = self.ring.completion().next() else { return Ok(()) };
            let (token, result) = (completion.user_data() as u32, completion.result());
            let buffer = cqueue::buffer_select(completion.flags());
            match (buffer, result) {
                (Some(buffer), 1..) => {
                    self.served.push(token);
                    let len = (result as usize).min(BUFFER_BYTES);
                    // SAFETY: the completion has handed this buffer to us, and it is given back only after the call.
                    let bytes = unsafe { std::slice::from_raw_parts(self.address_of(buffer), len) };
                    match self.stamped.as_ref().map(|header| RecvMsgOut::parse(bytes, header)) {
                        None => on_bytes(token, Ok(bytes), None),
                        Some(Ok(read)) => on_bytes(token, Ok(read.payload_data()), stamps::waited(read.control_data())),
                        Some(Err(())) => on_bytes(token, Err(io::ErrorKind::InvalidData.into()), None),
                    }
                }
                (_, 0) => on_bytes(token, Ok(&[]), None),
                _ if [libc::ENOBUFS, libc::ECANCELED].contains(&-result) => {}
                _ => on_bytes(token, Err(io::Error::from_raw_os_error(-result)), None),
            }
            buffer.into_iter().for_each(|buffer| self.give_to_kernel(buffer));
            // Out of buffers, the kernel stops receiving and the data waits in the socket.
            if !cqueue::more(completion.flags()) && (result > 0 || result == -libc::ENOBUFS) {
                // One that got nothing goes first, so that a flood on another socket cannot starve it.
                if self.served.contains(&token) {
                    self.unarmed.push_back(token)
                } else {
                    self.unarmed.push_front(token)
                }
            }
        }
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        // Errors mean that there was nothing left to stop.
        let _ = self.ring.submitter().register_sync_cancel(None, CancelBuilder::any());
        let _ = self.ring.submitter().unregister_buf_ring(GROUP);
    }
}
