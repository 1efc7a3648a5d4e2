//! Brings one file into the cache, whole and verified, or not at all.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use ring::digest::{Context, SHA256};
use ureq::Body;
use ureq::http::StatusCode;

use super::cache::Shelf;
use crate::config::ingest::{LONGEST_WAIT, Settings};
use crate::feed::{Backoff, LONGEST_AFTER_FAILURE};
use crate::market::SECOND;
use crate::net::Client;
use crate::research::Day;

/// The digits of a SHA-256, with which a `.CHECKSUM` starts.
const CHECKSUM_DIGITS: usize = 64;

pub enum Outcome {
    /// With its size.
    Fetched(u64),
    /// The server says that there is no such file.
    Absent,
    Failed(String),
}

enum Fault {
    Passing(String),
    Lasting(String),
}

pub struct Downloader<'a> {
    settings: &'a Settings,
    client: Client,
    started: Instant,
    /// The server wants no request before this, for any file.
    quiet_until: AtomicI64,
}

impl<'a> Downloader<'a> {
    pub fn new(settings: &'a Settings) -> anyhow::Result<Self> {
        let client = Client::for_downloads(&settings.extra_roots, settings.timeout)?;
        Ok(Self { settings, client, started: Instant::now(), quiet_until: AtomicI64::new(0) })
    }

    fn now(&self) -> i64 {
        self.started.elapsed().as_nanos() as i64
    }

    pub fn fetch(&self, shelf: &Shelf, day: Day) -> Outcome {
        let (mut backoff, mut random, mut tries) = (Backoff::default(), fastrand::Rng::new(), 0);
        loop {
            tries += 1;
            match self.attempt(shelf, day, backoff.due) {
                Ok(outcome) => return outcome,
                Err(Fault::Lasting(reason)) => return Outcome::Failed(reason),
                Err(Fault::Passing(reason)) if tries > self.settings.retries => {
                    return Outcome::Failed(format!("{reason}, on try {tries} of {tries}"));
                }
                Err(Fault::Passing(_)) => backoff.trouble(self.now(), LONGEST_AFTER_FAILURE, &mut random),
            }
        }
    }

    fn attempt(&self, shelf: &Shelf, day: Day, due: i64) -> Result<Outcome, Fault> {
        let url = shelf.url(&self.settings.url, day);
        let checksum = self.get(&format!("{url}.CHECKSUM"), due)?.map(read_checksum).transpose()?;
        let (checksum, body) = match (checksum, self.get(&url, due)?) {
            (None, None) => return Ok(Outcome::Absent),
            (None, Some(_)) => return Err(Fault::Passing("it has no .CHECKSUM to be verified by".into())),
            (Some(_), None) => return Err(Fault::Passing("the server has its .CHECKSUM, but not the file".into())),
            (Some(checksum), Some(body)) => (checksum, body),
        };
        let mut file = shelf.partial().map_err(cannot_write)?;
        let (bytes, found) = self.copy(body, &mut file)?;
        if !found.eq_ignore_ascii_case(&checksum) {
            return Err(Fault::Passing("its SHA-256 is not the one in its .CHECKSUM".into()));
        }
        file.as_file().sync_all().and_then(|()| Ok(file.persist(shelf.path(day))?)).map_err(cannot_write)?;
        Ok(Outcome::Fetched(bytes))
    }

    /// Waits until it is `due`, and the server is willing. `None` if there is no such file.
    fn get(&self, url: &str, due: i64) -> Result<Option<Body>, Fault> {
        while let wait @ 1.. = due.max(self.quiet_until.load(Relaxed)) - self.now() {
            if wait > LONGEST_WAIT {
                return Err(Fault::Lasting("the server wants no request for more than 10 minutes".into()));
            }
            std::thread::sleep(Duration::from_nanos(wait as u64));
        }
        let (head, body) = self.client.respond(url).map_err(|failure| Fault::Passing(failure.reason))?.into_parts();
        let reason = format!("HTTP {}", head.status);
        match (head.status, head.headers.get("retry-after").and_then(|value| retry_after(value.to_str().ok()?))) {
            (StatusCode::OK, _) => Ok(Some(body)),
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (_, Some(wait)) => {
                self.quiet_until.fetch_max(self.now().saturating_add(wait), Relaxed);
                Err(Fault::Passing(reason))
            }
            (status, None) if matches!(status.as_u16(), 408 | 429 | 500..) => Err(Fault::Passing(reason)),
            (_, None) => Err(Fault::Lasting(reason)),
        }
    }

    /// Gives the size, and the SHA-256 in hexadecimal.
    fn copy(&self, body: Body, file: &mut impl Write) -> Result<(u64, String), Fault> {
        let (most, announced) = (self.settings.max_file_bytes, body.content_length().unwrap_or(0));
        let (mut reader, mut hash, mut bytes) = (body.into_reader(), Context::new(&SHA256), 0);
        let mut buffer = vec![0; 1 << 16];
        while announced.max(bytes) <= most {
            let count = reader.read(&mut buffer).map_err(broke_off)?;
            if count == 0 {
                return Ok((bytes, hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()));
            }
            hash.update(&buffer[..count]);
            file.write_all(&buffer[..count]).map_err(cannot_write)?;
            bytes += count as u64;
        }
        Err(Fault::Lasting(format!("it is larger than `max_file_size`, {}", ByteSize(most))))
    }
}

fn read_checksum(body: Body) -> Result<String, Fault> {
    let mut text = String::new();
    body.into_reader().take(1 << 10).read_to_string(&mut text).map_err(broke_off)?;
    let is_hash = |word: &&str| word.len() == CHECKSUM_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let hash = text.split_whitespace().next().filter(is_hash);
    hash.map(str::to_owned).ok_or(Fault::Passing("its .CHECKSUM holds no SHA-256".into()))
}

/// The header is a number of seconds, or a date.
fn retry_after(text: &str) -> Option<i64> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.as_second() - jiff::Timestamp::now().as_second())
    };
    text.trim().parse().ok().or_else(until_date).map(|seconds| seconds.saturating_mul(SECOND))
}

fn broke_off(cause: io::Error) -> Fault {
    Fault::Passing(format!("the download broke off: {cause}"))
}

fn cannot_write(cause: io::Error) -> Fault {
    Fault::Lasting(format!("cannot write to the cache: {cause}"))
}
