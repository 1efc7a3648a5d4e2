//! Sockets: a thread accepts, and each connection gets a thread of its own.

pub mod frame;
mod http;
mod rest;
pub mod tls;
mod transport;
mod websocket;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};

use super::hub::Hub;
use super::source::Player;
use transport::Transport;

/// The pause after a failed `accept`, which lets other connections free what it lacked.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// What every connection shares.
pub struct Service {
    pub hub: Arc<Hub>,
    pub player: Arc<dyn Player>,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub ping_interval: Duration,
    pub lifetime: Option<Duration>,
    pub retry_after: u32,
}

/// Sleeps until a non-blocking socket becomes ready or another thread calls.
struct Readiness {
    poll: Poll,
    events: Events,
    waker: Arc<Waker>,
}

impl Readiness {
    fn of(socket: &impl AsRawFd) -> io::Result<Self> {
        let poll = Poll::new()?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        poll.registry().register(&mut SourceFd(&socket.as_raw_fd()), Token(0), interest)?;
        let waker = Arc::new(Waker::new(poll.registry(), Token(1))?);
        Ok(Self { poll, events: Events::with_capacity(2), waker })
    }

    fn wait(&mut self, limit: Option<Duration>) -> io::Result<()> {
        match self.poll.poll(&mut self.events, limit) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            other => other,
        }
    }
}

pub struct Listener {
    socket: TcpListener,
    readiness: Readiness,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        Ok(Self { readiness: Readiness::of(&socket)?, socket })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Makes `serve` notice that the server is stopping.
    pub fn waker(&self) -> Arc<Waker> {
        Arc::clone(&self.readiness.waker)
    }

    /// Returns when the server has stopped and every connection has ended.
    pub fn serve(mut self, service: &Service) {
        let open = Mutex::new(HashMap::new());
        let open = || open.lock().expect("no holder of this lock panics");
        thread::scope(|scope| {
            while !service.hub.is_stopping() {
                let accepted = self.accept().and_then(|socket| {
                    let Some(socket) = socket.map(Arc::new) else { return Ok(()) };
                    let key = socket.as_raw_fd();
                    open().insert(key, Arc::clone(&socket));
                    let thread = thread::Builder::new().name("sim-connection".into()).spawn_scoped(scope, move || {
                        if let Err(error) = converse(socket, service) {
                            tracing::debug!("a sim connection ended: {error:#}");
                        }
                        open().remove(&key);
                    });
                    thread.map(drop).inspect_err(|_| drop(open().remove(&key)))
                });
                if let Err(error) = accepted {
                    tracing::warn!("sim cannot accept a connection: {error}");
                    service.hub.sleep(ACCEPT_RETRY);
                }
            }
            // Releases the threads that are blocked on their sockets.
            open().values().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        });
    }

    /// `None` follows a wait, after which the caller should look around and try again.
    fn accept(&mut self) -> io::Result<Option<TcpStream>> {
        match self.socket.accept() {
            Ok((socket, _)) => Ok(Some(socket)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.readiness.wait(None).map(|()| None),
            Err(error) => Err(error),
        }
    }
}

/// Answers requests until the client leaves or upgrades to WebSocket.
fn converse(socket: Arc<TcpStream>, service: &Service) -> anyhow::Result<()> {
    let peer = socket.peer_addr()?;
    let mut transport = Transport::new(socket, service.tls.clone())?;
    let mut unread = Vec::new();
    while let Some(request) = http::read_request(&mut transport, &mut unread)? {
        let response = match &request.websocket_key {
            None => rest::answer(&request, peer, service),
            Some(key) => match service.hub.handshake(&request.target) {
                Ok((dialect, session)) => return websocket::serve(transport, unread, key, dialect, session, service),
                Err(refusal) => Some(refusal),
            },
        };
        let Some(response) = response else { break };
        http::write_response(&response, request.keep_alive, &mut transport)?;
        if !request.keep_alive {
            break;
        }
    }
    Ok(transport.close()?)
}
