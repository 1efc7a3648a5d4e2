//! One WebSocket connection: writes what the hub queues, reads commands, and keeps the client answering pings.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tungstenite::protocol::frame::CloseFrame;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Error, Message, WebSocket};

use super::transport::Transport;
use super::{Readiness, Service, http};
use crate::sim::hub::{Client, ClientId, Hub};
use crate::sim::source::wall_clock;
use crate::sim::venue::{Dialect, Session};

const MAX_COMMAND_BYTES: usize = 1 << 20;

/// How often heartbeats and deadlines are looked at.
const TICK: Duration = Duration::from_millis(25);

/// A pong may take this many ping intervals, and never has to beat a stall of the machine.
const PATIENCE_IN_PINGS: u32 = 3;
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

pub fn serve(
    transport: Transport,
    unread: Vec<u8>,
    key: &str,
    dialect: &'static dyn Dialect,
    session: Box<dyn Session>,
    service: &Service,
) -> anyhow::Result<()> {
    transport.socket().set_nonblocking(true)?;
    let readiness = Readiness::of(transport.socket())?;
    let hub = &*service.hub;
    let closes_at = service.lifetime.and_then(|age| wall_clock().checked_add(age.as_nanos().try_into().ok()?));
    let (waker, handshake) = (Some(Arc::clone(&readiness.waker)), http::upgrade_response(key).into());
    let client = hub.join(Client::new(dialect, session, waker, handshake, closes_at), transport.socket().peer_addr()?);
    let link = Link { transport, hub, client, outgoing: Vec::new(), written: 0 };
    let config = WebSocketConfig::default().read_buffer_size(4096).max_message_size(Some(MAX_COMMAND_BYTES));
    let socket = WebSocket::from_partially_read(link, unread, Role::Server, Some(config));
    let pings = Pings::every(if dialect.habits().sends_pings { service.ping_interval } else { Duration::MAX });
    let result = run(socket, readiness, pings, dialect);
    hub.leave(client);
    result
}

fn run(
    mut socket: WebSocket<Link>,
    mut readiness: Readiness,
    mut pings: Pings,
    dialect: &dyn Dialect,
) -> anyhow::Result<()> {
    let Link { hub, client, .. } = *socket.get_ref();
    let mut ticked = Instant::now();
    while hub.is_connected(client) {
        if ticked.elapsed() >= TICK {
            ticked = Instant::now();
            if let Some(reason) = hub.tick(client) {
                return close(socket, CloseCode::Away, reason);
            }
        }
        if let Some(payload) = pings.due() {
            socket.send(Message::Ping(payload.into()))?;
        }
        let wrote = socket.get_mut().write_next()?;
        match socket.read() {
            Ok(Message::Text(text)) => hub.command(client, &text),
            Ok(Message::Pong(payload)) if pings.answer(&payload) => hub.count_pong(),
            Ok(Message::Ping(_)) => socket.flush()?,
            Ok(_) => {}
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                // Judged only when nothing is left to read, lest the pong be there already.
                if pings.is_overdue() && !hub.is_frozen(client) {
                    hub.blame(dialect, "a ping went unanswered");
                    return close(socket, CloseCode::Policy, "Pong timeout");
                }
                if !wrote {
                    readiness.wait(Some(pings.time_to_next().min(TICK)))?;
                }
            }
            Err(Error::ConnectionClosed) => return Ok(socket.get_mut().close()?),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn close(mut socket: WebSocket<Link>, code: CloseCode, reason: &'static str) -> anyhow::Result<()> {
    socket.close(Some(CloseFrame { code, reason: reason.into() }))?;
    Ok(socket.get_mut().close()?)
}

/// The stream that tungstenite sees. What it writes joins the hub's queue, so frames never interleave.
struct Link<'a> {
    transport: Transport,
    hub: &'a Hub,
    client: ClientId,
    outgoing: Vec<u8>,
    written: usize,
}

impl Link<'_> {
    /// Finishes the current batch and collects the next. Returns false if there is none or the socket is full.
    fn write_next(&mut self) -> io::Result<bool> {
        match self.write_outgoing() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            other => other?,
        }
        self.hub.collect(self.client, &mut self.outgoing);
        self.written = 0;
        Ok(!self.outgoing.is_empty())
    }

    fn write_outgoing(&mut self) -> io::Result<()> {
        while self.written < self.outgoing.len() {
            self.written += self.transport.write(&self.outgoing[self.written..])?;
        }
        self.transport.flush()
    }

    /// Sends the close frame if the socket has room for all that is ahead of it.
    fn close(&mut self) -> io::Result<()> {
        self.write_next()?;
        self.write_outgoing()?;
        self.transport.close()
    }
}

impl Read for Link<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transport.read(buffer)
    }
}

impl Write for Link<'_> {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        self.hub.send(self.client, frames);
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Pings {
    interval: Duration,
    last_sent: Instant,
    count: u64,
    /// Payloads and when they were sent, oldest first.
    unanswered: VecDeque<(String, Instant)>,
}

impl Pings {
    fn every(interval: Duration) -> Self {
        Self { interval, last_sent: Instant::now(), count: 0, unanswered: VecDeque::new() }
    }

    fn time_to_next(&self) -> Duration {
        self.interval.saturating_sub(self.last_sent.elapsed())
    }

    /// The payload of a ping to send now. None follows an overdue one, which bounds the list on a frozen connection.
    fn due(&mut self) -> Option<String> {
        if !self.time_to_next().is_zero() {
            return None;
        }
        self.last_sent = Instant::now();
        if self.is_overdue() {
            return None;
        }
        self.count += 1;
        self.unanswered.push_back((self.count.to_string(), self.last_sent));
        Some(self.count.to_string())
    }

    /// Returns whether the pong matches a ping. It then answers the earlier ones too, as RFC 6455 allows.
    fn answer(&mut self, payload: &[u8]) -> bool {
        let position = self.unanswered.iter().position(|ping| ping.0.as_bytes() == payload);
        position.map(|position| self.unanswered.drain(..=position)).is_some()
    }

    fn is_overdue(&self) -> bool {
        let patience = self.interval.saturating_mul(PATIENCE_IN_PINGS).max(LEAST_PATIENCE);
        self.unanswered.front().is_some_and(|ping| ping.1.elapsed() >= patience)
    }
}
