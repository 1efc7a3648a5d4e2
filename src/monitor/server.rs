//! Serves the metrics over HTTP, on a thread of its own that only reads the tables.
//!
//! It works in turns with a sleep between them and never blocks on a client, so that no client can take more than a
//! fixed share of time, memory or file descriptors, or keep another waiting.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::Watcher;
use super::metrics::exposition;
use crate::report::latency::Report;

const TURN: Duration = Duration::from_millis(20);
const ACCEPTS_A_TURN: usize = 8;

/// One more pushes out the oldest.
const MAX_CLIENTS: usize = 32;
const MAX_REQUEST_BYTES: usize = 8 << 10;
const CLIENT_LIFETIME: Duration = Duration::from_secs(10);

/// The counters change no more often than this.
const PAGE_LIFETIME: Duration = Duration::from_secs(1);

/// It serves until it is dropped.
pub struct Server {
    /// As configured, so perhaps with port 0.
    pub address: SocketAddr,
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub fn start(address: SocketAddr, tables_dir: &Path) -> io::Result<Self> {
        let (listener, dir, (stop, stopped)) = (TcpListener::bind(address)?, tables_dir.to_owned(), mpsc::channel());
        listener.set_nonblocking(true)?;
        tracing::info!("serving metrics at http://{}/metrics", listener.local_addr()?);
        let thread = thread::Builder::new().name("metrics".into()).spawn(move || {
            let (mut clients, mut page) = (VecDeque::new(), Page { dir, watcher: None, last: None });
            while stopped.recv_timeout(TURN) == Err(RecvTimeoutError::Timeout) {
                clients.extend(listener.incoming().take(ACCEPTS_A_TURN).map_while(Result::ok).filter_map(Client::new));
                clients
                    .retain_mut(|client| client.serve(&mut page).is_err_and(|it| it.kind() == ErrorKind::WouldBlock));
                clients.drain(..clients.len().saturating_sub(MAX_CLIENTS));
            }
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }
}

impl Drop for Server {
    /// Waits for the thread, so that the port is free afterwards.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

struct Client {
    socket: TcpStream,
    came: Instant,
    request: Vec<u8>,
    /// With how much of it has been sent.
    response: Option<(Rc<[u8]>, usize)>,
}

impl Client {
    fn new(socket: TcpStream) -> Option<Self> {
        socket.set_nonblocking(true).ok()?;
        Some(Self { socket, came: Instant::now(), request: Vec::new(), response: None })
    }

    /// `WouldBlock` if there is more to do.
    fn serve(&mut self, page: &mut Page) -> io::Result<()> {
        if self.came.elapsed() > CLIENT_LIFETIME {
            return Err(ErrorKind::TimedOut.into());
        }
        let (response, sent) = match &mut self.response {
            Some(under_way) => under_way,
            none => {
                let room = (MAX_REQUEST_BYTES - self.request.len()) as u64;
                let read = (&self.socket).take(room).read_to_end(&mut self.request);
                match answer(&self.request, page) {
                    Some(response) => none.insert((response, 0)),
                    None => return read.map(drop),
                }
            }
        };
        while *sent < response.len() {
            *sent += self.socket.write(&response[*sent..])?;
        }
        Ok(())
    }
}

/// `None` while the request is unfinished.
fn answer(bytes: &[u8], page: &mut Page) -> Option<Rc<[u8]>> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    Some(match request.parse(bytes) {
        Ok(httparse::Status::Partial) => return None,
        Err(_) => response("400 Bad Request", "this is not HTTP\n"),
        Ok(_) if request.method != Some("GET") => response("501 Not Implemented", "only GET is served\n"),
        Ok(_) if request.path?.split('?').next() == Some("/metrics") => page.response(),
        Ok(_) => response("404 Not Found", "the metrics are at /metrics\n"),
    })
}

fn response(status: &str, body: &str) -> Rc<[u8]> {
    let headers = "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nConnection: close";
    format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into_bytes().into()
}

struct Page {
    dir: PathBuf,
    /// Opened on first use, since the server starts before the shards.
    watcher: Option<Watcher>,
    last: Option<(Instant, Rc<[u8]>)>,
}

impl Page {
    fn response(&mut self) -> Rc<[u8]> {
        if let Some((_, response)) = self.last.as_ref().filter(|(made, _)| made.elapsed() < PAGE_LIFETIME) {
            return response.clone();
        }
        let response = match self.metrics() {
            Ok(metrics) => response("200 OK", &metrics),
            Err(cause) => response("503 Service Unavailable", &format!("{cause}\n")),
        };
        self.last.insert((Instant::now(), response)).1.clone()
    }

    fn metrics(&mut self) -> tickwell_tables::Result<String> {
        let mut watcher = self.watcher.take().map_or_else(|| Watcher::open(&self.dir), Ok)?;
        let status = watcher.status()?;
        self.watcher = Some(watcher);
        Ok(exposition(&status, Report::since_start(&self.dir).ok().as_ref()))
    }
}
