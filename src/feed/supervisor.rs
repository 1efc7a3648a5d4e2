//! Decides which connections to open and which requests to make, within each venue's limits.

use std::collections::{HashMap, VecDeque};

use super::Feed;
use super::backoff::Backoff;
use super::budget::Budget;
use crate::market::{MINUTE, Request, SECOND};
use crate::venue::RestCall;

/// No stream announces a new tick or a halt.
const METADATA_EVERY: i64 = MINUTE;

/// Of each venue. Few, so that a `Retry-After` finds little already on its way.
const MAX_UNDER_WAY: usize = 4;

const LONGEST_AFTER_FAILURE: i64 = 30 * SECOND;

/// When tries succeed and do not last.
const LONGEST_AFTER_SUCCESS: i64 = 5 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Metadata,
    Connect {
        socket: usize,
    },
    /// `opening` tells which of the socket's connections the snapshot is for.
    Snapshot {
        book: usize,
        opening: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub job: Job,
    /// A place in the feeds that the supervisor was made with.
    pub feed: usize,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: String,
    /// For how long the venue wants nothing more from us.
    pub retry_after: Option<i64>,
}

/// Supervises all the feeds of one venue, whose limits they share.
pub struct Supervisor {
    requests: Budget,
    connections: Budget,
    under_way: usize,
    metadata: Metadata,
    sockets: Vec<Socket>,
    books: Vec<Book>,
    book_by_id: HashMap<u64, usize>,
    /// The books that wait for a snapshot, longest first.
    waiting: VecDeque<usize>,
    random: fastrand::Rng,
}

struct Metadata {
    call: RestCall,
    backoff: Backoff,
    under_way: bool,
    tried: bool,
}

struct Socket {
    feed: usize,
    url: String,
    backoff: Backoff,
    /// It is open, or being opened.
    up: bool,
    openings: u32,
}

struct Book {
    socket: usize,
    call: RestCall,
    backoff: Backoff,
}

impl Supervisor {
    /// `feeds` is not empty, and all are of one venue. The first one's address serves the metadata.
    pub fn new(feeds: &[Feed], seed: u64) -> Self {
        let (venue, backoff) = (feeds[0].venue, Backoff::default());
        let (mut sockets, mut books, mut book_by_id) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, feed) in feeds.iter().enumerate() {
            for socket in venue.sockets(&feed.subscription) {
                for symbol in &socket.books {
                    book_by_id.insert(feed.instrument(symbol).id(), books.len());
                    books.push(Book {
                        socket: sockets.len(),
                        call: venue.snapshot_call(&feed.subscription, symbol),
                        backoff,
                    });
                }
                sockets.push(Socket { feed: index, url: socket.url, backoff, up: false, openings: 0 });
            }
        }
        Self {
            requests: Budget::half_of(venue.defaults().weight_per_minute),
            connections: Budget::half_of(venue.defaults().connections_per_minute),
            under_way: 0,
            metadata: Metadata {
                call: venue.metadata_call(&feeds[0].subscription),
                backoff,
                under_way: false,
                tried: false,
            },
            sockets,
            books,
            book_by_id,
            waiting: VecDeque::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Takes a request of the core's, if it is for this venue. It is tried until it succeeds or its socket closes.
    pub fn request(&mut self, Request::Snapshot(instrument): Request, now: i64) {
        if let Some(&book) = self.book_by_id.get(&instrument) {
            self.enqueue(book, now, LONGEST_AFTER_SUCCESS);
        }
    }

    fn enqueue(&mut self, book: usize, now: i64, longest: i64) {
        if self.sockets[self.books[book].socket].up && !self.waiting.contains(&book) {
            self.books[book].backoff.trouble(now, longest, &mut self.random);
            self.waiting.push_back(book);
        }
    }

    pub fn closed(&mut self, socket: usize, now: i64) {
        self.take_down(socket, now, LONGEST_AFTER_SUCCESS);
    }

    fn take_down(&mut self, index: usize, now: i64, longest: i64) {
        let socket = &mut self.sockets[index];
        (socket.up, socket.openings) = (false, socket.openings + 1);
        socket.backoff.trouble(now, longest, &mut self.random);
        self.waiting.retain(|&book| self.books[book].socket != index);
    }

    /// The next thing to do now, if any. Each task must be answered with [`Self::finished`].
    pub fn next_task(&mut self, now: i64) -> Option<Task> {
        if self.under_way >= MAX_UNDER_WAY {
            return None;
        }
        let task = self.metadata_task(now).or_else(|| self.connect_task(now)).or_else(|| self.snapshot_task(now))?;
        self.under_way += 1;
        Some(task)
    }

    fn metadata_task(&mut self, now: i64) -> Option<Task> {
        let metadata = &mut self.metadata;
        let ready =
            !metadata.under_way && now >= metadata.backoff.due && self.requests.try_spend(metadata.call.weight, now);
        metadata.under_way |= ready;
        ready.then(|| Task { job: Job::Metadata, feed: 0, url: metadata.call.url.clone() })
    }

    fn connect_task(&mut self, now: i64) -> Option<Task> {
        // Instruments are described before their first row, unless that has failed.
        let due =
            self.sockets.iter().enumerate().filter(|(_, it)| self.metadata.tried && !it.up && now >= it.backoff.due);
        let index = due.min_by_key(|(_, socket)| socket.backoff.due)?.0;
        let socket = &mut self.sockets[index];
        socket.up = self.connections.try_spend(1, now);
        socket.up.then(|| Task { job: Job::Connect { socket: index }, feed: socket.feed, url: socket.url.clone() })
    }

    fn snapshot_task(&mut self, now: i64) -> Option<Task> {
        let place = self.waiting.iter().position(|&book| now >= self.books[book].backoff.due)?;
        let Book { socket, call, .. } = &self.books[self.waiting[place]];
        let book = self.requests.try_spend(call.weight, now).then(|| self.waiting.remove(place))??;
        let Socket { feed, openings, .. } = self.sockets[*socket];
        Some(Task { job: Job::Snapshot { book, opening: openings }, feed, url: call.url.clone() })
    }

    /// Says whether the answer is still of use. A snapshot from before a reconnect would miss what happened between.
    pub fn finished(&mut self, job: Job, failure: Option<&Failure>, now: i64) -> bool {
        self.under_way -= 1;
        if let Some(wait) = failure.and_then(|failure| failure.retry_after) {
            let budget = if let Job::Connect { .. } = job { &mut self.connections } else { &mut self.requests };
            budget.close_until(now + wait);
        }
        match job {
            Job::Metadata => {
                (self.metadata.under_way, self.metadata.tried) = (false, true);
                match failure {
                    Some(_) => self.metadata.backoff.trouble(now, LONGEST_AFTER_FAILURE, &mut self.random),
                    None => self.metadata.backoff = Backoff::until(now + METADATA_EVERY),
                }
            }
            Job::Connect { socket } if failure.is_some() => self.take_down(socket, now, LONGEST_AFTER_FAILURE),
            Job::Snapshot { book, opening } if opening != self.sockets[self.books[book].socket].openings => {
                return false;
            }
            Job::Snapshot { book, .. } if failure.is_some() => self.enqueue(book, now, LONGEST_AFTER_FAILURE),
            Job::Connect { .. } | Job::Snapshot { .. } => {}
        }
        true
    }
}
