//! The kernel's receive timestamps, which tell how long data waited before it was read.
#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The one control message that a socket is asked for.
#[repr(C)]
struct Stamp {
    header: libc::cmsghdr,
    time: libc::timespec,
}

/// Asks the kernel to note when each packet arrives.
pub fn enable(socket: &TcpStream) -> io::Result<()> {
    let on: libc::c_int = 1;
    let (value, len) = ((&raw const on).cast(), size_of_val(&on) as libc::socklen_t);
    // SAFETY: the option's value is an int, which outlives the call.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, value, len) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// A message header that points at nothing, and asks for room for a stamp.
pub fn header() -> libc::msghdr {
    // SAFETY: it is integers and raw pointers, for which zero is valid.
    let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
    header.msg_controllen = size_of::<Stamp>() as _;
    header
}

/// Reads like `read`, and also gives what [`waited`] does.
pub fn read(socket: &TcpStream, buffer: &mut [u8]) -> io::Result<(usize, Option<u32>)> {
    let mut control = [0_u64; size_of::<Stamp>() / 8];
    let mut data = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let mut header = header();
    (header.msg_iov, header.msg_iovlen, header.msg_control) = (&raw mut data, 1, control.as_mut_ptr().cast());
    // SAFETY: the header points at `buffer` and `control` with their lengths, and both outlive the call.
    let len = unsafe { libc::recvmsg(socket.as_raw_fd(), &raw mut header, 0) };
    let len = usize::try_from(len).map_err(|_| io::Error::last_os_error())?;
    Ok((len, waited(bytemuck::cast_slice(&control))))
}

/// Nanoseconds since the stamp in `control`. TCP gives that of the last packet in a read, so earlier ones may have
/// waited longer. `None` if there is no stamp, or if the system clock has stepped back since.
pub fn waited(control: &[u8]) -> Option<u32> {
    let control = control.get(..size_of::<Stamp>())?;
    let int = |at: usize| bytemuck::pod_read_unaligned::<libc::c_int>(&control[at..at + size_of::<libc::c_int>()]);
    let kind = (int(offset_of!(Stamp, header.cmsg_level)), int(offset_of!(Stamp, header.cmsg_type)));
    if kind != (libc::SOL_SOCKET, libc::SCM_TIMESTAMPNS) {
        return None;
    }
    let [seconds, nanoseconds]: [u64; 2] = bytemuck::pod_read_unaligned(&control[offset_of!(Stamp, time)..]);
    let waited = SystemTime::now().duration_since(UNIX_EPOCH + Duration::new(seconds, nanoseconds as u32)).ok()?;
    Some(waited.as_nanos().try_into().unwrap_or(u32::MAX))
}
