//! The `mio` back end.

use std::io::{self, ErrorKind, Read};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use super::{OnBytes, Poller, stamps};

const READ_BYTES: usize = 64 << 10;

/// A spinning thread with no more sockets than this just reads them in turn: one system call a message, not two.
const READ_WITHOUT_ASKING: usize = 2;

pub struct Epoll {
    poll: Poll,
    events: Events,
    sockets: Vec<Socket>,
    buffer: Vec<u8>,
    stamped: bool,
}

struct Socket {
    token: u32,
    stream: TcpStream,
    /// Events are edges, so readiness is remembered until a read shows the socket empty.
    readable: bool,
    /// No further event will come, so a short read does not end the reading.
    closing: bool,
}

impl Epoll {
    pub fn new(stamped: bool) -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            events: Events::with_capacity(256),
            sockets: Vec::new(),
            buffer: vec![0; READ_BYTES],
            stamped,
        })
    }

    fn wait(&mut self, wait: Duration) -> io::Result<()> {
        let wait = if self.sockets.iter().any(|socket| socket.readable) { Duration::ZERO } else { wait };
        match self.poll.poll(&mut self.events, Some(wait)) {
            Err(cause) if cause.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        for event in &self.events {
            if let Some(socket) = self.sockets.iter_mut().find(|socket| Token(socket.token as usize) == event.token()) {
                socket.readable = true;
                socket.closing |= event.is_read_closed() || event.is_error();
            }
        }
        Ok(())
    }
}

impl Poller for Epoll {
    fn name(&self) -> &'static str {
        "mio"
    }

    fn add(&mut self, token: u32, socket: &TcpStream) -> io::Result<()> {
        let stream = socket.try_clone()?;
        if self.stamped {
            stamps::enable(&stream)?;
        }
        self.poll.registry().register(&mut SourceFd(&stream.as_raw_fd()), Token(token as usize), Interest::READABLE)?;
        self.sockets.push(Socket { token, stream, readable: true, closing: false });
        Ok(())
    }

    fn remove(&mut self, token: u32) -> io::Result<()> {
        let mut removed = self.sockets.extract_if(.., |socket| socket.token == token);
        removed.try_for_each(|socket| self.poll.registry().deregister(&mut SourceFd(&socket.stream.as_raw_fd())))
    }

    fn poll(&mut self, wait: Duration, on_bytes: OnBytes) -> io::Result<()> {
        let read_all = wait.is_zero() && self.sockets.len() <= READ_WITHOUT_ASKING;
        if !read_all {
            self.wait(wait)?;
        }
        // One read each, so that a flood on one socket cannot starve the others.
        for socket in self.sockets.iter_mut().filter(|socket| read_all || socket.readable) {
            let read = if self.stamped {
                stamps::read(&socket.stream, &mut self.buffer)
            } else {
                socket.stream.read(&mut self.buffer).map(|len| (len, None))
            };
            match read {
                Ok((len, waited)) => {
                    socket.readable = len == READ_BYTES || socket.closing;
                    on_bytes(socket.token, Ok(&self.buffer[..len]), waited);
                }
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => socket.readable = false,
                Err(cause) => on_bytes(socket.token, Err(cause), None),
            }
        }
        Ok(())
    }
}
