//! Sockets, TLS, WebSocket and HTTP. [`Client`] blocks, and is for cold threads; the rest never does.

mod client;
mod connection;
mod dial;
mod epoll;
mod frames;
mod refusal;
mod stamps;
mod uring;
mod url;

use std::io;
use std::net::TcpStream;
use std::time::Duration;

pub use client::{Client, read_certificates};
pub use connection::Connection;
pub use frames::{Deframer, Incoming};
pub use refusal::retry_after;
pub use url::{host_of, origin_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Mio,
    IoUring,
}

impl Backend {
    /// It measures faster with one or two sockets and about the same with more, and every kernel allows it.
    pub const DEFAULT: Self = Self::Mio;
}

/// Takes a socket's token and what was read from it. No bytes mean that the peer has closed it. Last comes
/// the number of nanoseconds that they waited in the kernel, if that is known.
pub type OnBytes<'a> = &'a mut dyn FnMut(u32, io::Result<&[u8]>, Option<u32>);

/// Reads from many non-blocking sockets. It belongs to the thread that made it.
pub trait Poller {
    fn name(&self) -> &'static str;
    /// `token` is never used again for another socket.
    fn add(&mut self, token: u32, socket: &TcpStream) -> io::Result<()>;
    fn remove(&mut self, token: u32) -> io::Result<()>;
    /// Passes on what has arrived, after waiting up to `wait` for anything to. Every byte taken from the kernel is
    /// passed on before it returns.
    fn poll(&mut self, wait: Duration, on_bytes: OnBytes) -> io::Result<()>;
}

pub fn poller(backend: Backend, kernel_timestamps: bool) -> io::Result<Box<dyn Poller>> {
    Ok(match backend {
        Backend::Mio => Box::new(epoll::Epoll::new(kernel_timestamps)?),
        Backend::IoUring => Box::new(uring::Uring::new(kernel_timestamps)?),
    })
}
