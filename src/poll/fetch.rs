//! Gets the bytes of one reply, from a server or a file.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use tungstenite::http::{Response, StatusCode};

use super::template::Placeholders;
use super::{Endpoint, Fault, MAX_REPLY_BYTES, Poll};
use crate::market::SECOND;
use crate::net::{Client, retry_after};
use crate::venue::{self, VENUES};

/// A file that has been left alone for this long is taken to be whole.
const REST: Duration = Duration::from_millis(250);

/// The same for one that may end in the middle of a line.
const LONG_REST: Duration = Duration::from_secs(2);

const FILE_TRIES: usize = 3;

/// What answers a poll's requests. The simulation has one without sockets.
pub trait Server {
    /// Whatever its status. The `timeout` covers the body too.
    fn get(&self, url: &str, headers: Vec<(&str, String)>, timeout: Duration) -> Answer;
}

type Answer = Result<Response<ureq::Body>, ureq::Error>;

impl Server for Client {
    fn get(&self, url: &str, headers: Vec<(&str, String)>, timeout: Duration) -> Answer {
        self.request(url, headers.into_iter(), timeout)
    }
}

/// `None` if the server has nothing new.
pub fn from_server(
    poll: &Poll,
    endpoint: &Endpoint,
    server: &dyn Server,
    values: &Placeholders,
) -> Result<Option<Content>, Fault> {
    let headers = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.header(values))).collect();
    let response = server.get(&endpoint.url.url(values), headers, Duration::from_nanos(poll.timeout as u64));
    let (head, body) = response.map_err(|cause| broken(poll, cause.into_io()))?.into_parts();
    if head.status == StatusCode::OK {
        let bytes = read_all(body.into_reader()).map_err(|cause| broken(poll, cause))??;
        return Ok(Some(Content { bytes, stamp: None }));
    } else if head.status == StatusCode::NO_CONTENT && !poll.is_standing() {
        return Ok(None);
    }
    let mut start = Vec::new();
    let _ = body.into_reader().take(1000).read_to_end(&mut start);
    let venue = venue::index_of(&poll.venue).map(|index| VENUES[usize::from(index)]);
    let retry_after = retry_after(head.status, &head.headers, false, venue);
    let remark = match retry_after {
        Some(wait) => format!(", waiting {} s", wait / SECOND),
        None if head.status.is_redirection() => ", and no redirect is followed".into(),
        None => String::new(),
    };
    let fault = Fault::failed(format!("HTTP {}{remark}", head.status)).quoting(String::from_utf8_lossy(&start));
    // These are what a server says to a symbol that it does not have.
    Err(Fault { retry_after, is_general: ![400, 404, 410, 422].contains(&head.status.as_u16()), ..fault })
}

fn broken(poll: &Poll, cause: std::io::Error) -> Fault {
    let cause = ureq::Error::from(cause);
    let is_slow = matches!(&cause, ureq::Error::Io(cause) if cause.kind() == std::io::ErrorKind::TimedOut);
    if is_slow || matches!(cause, ureq::Error::Timeout(_)) { too_slow(poll) } else { Fault::failed(cause) }
}

pub fn too_slow(poll: &Poll) -> Fault {
    Fault::failed(format!("no whole reply within {:#}", jiff::SignedDuration::from_nanos(poll.timeout)))
}

fn read_all(source: impl Read) -> std::io::Result<Result<Vec<u8>, Fault>> {
    let mut bytes = Vec::new();
    Ok(match source.take(MAX_REPLY_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_REPLY_BYTES => Ok(bytes),
        _ => Err(Fault::refused(format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20))),
    })
}

/// Changes whenever a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp([u64; 4]);

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self([file.ino(), file.len(), file.mtime() as u64, file.mtime_nsec() as u64])
    }
}

pub struct Content {
    pub bytes: Vec<u8>,
    /// Unless the file was written so lately that a change might not show.
    pub stamp: Option<Stamp>,
}

/// `None` if the file is still as `known`. One that `only_grows` is taken as it is; any other, once its writer has
/// left it alone.
pub fn from_file(path: &Path, known: Option<Stamp>, only_grows: bool) -> Result<Option<Content>, Fault> {
    let unreadable = |cause: &dyn std::fmt::Display| Fault {
        is_general: false,
        ..Fault::failed(format!("cannot read {}: {cause}", path.display()))
    };
    let io = |cause: std::io::Error| unreadable(&cause);
    for _ in 0..FILE_TRIES {
        // Opening a pipe would wait for its writer.
        if !path.metadata().map_err(io)?.is_file() {
            return Err(unreadable(&"it is not a regular file"));
        }
        let file = File::open(path).map_err(io)?;
        let before = file.metadata().map_err(io)?;
        if known == Some(Stamp::of(&before)) {
            return Ok(None);
        }
        let age = before.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let bytes = read_all(&file).map_err(io)??;
        if !only_grows {
            let is_closed = bytes.last().is_some_and(|byte| b"\n]}".contains(byte));
            std::thread::sleep(if is_closed { REST } else { LONG_REST }.saturating_sub(age));
        }
        // Through the handle, since a file that another has replaced meanwhile was whole.
        let after = file.metadata().map_err(io)?;
        if Stamp::of(&after) == Stamp::of(&before) || (only_grows && after.len() > before.len()) {
            return Ok(Some(Content { bytes, stamp: (age > LONG_REST).then(|| Stamp::of(&before)) }));
        }
    }
    Err(unreadable(&"it keeps changing; write another file and rename that"))
}
