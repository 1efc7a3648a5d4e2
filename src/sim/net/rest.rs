//! Answers REST requests from the catalog and the source's books and trades.

use std::net::SocketAddr;
use std::time::Duration;

use super::Service;
use super::http::Request;
use crate::sim::event::Snapshot;
use crate::sim::faults::{Fault, SNAPSHOT_DELAY};
use crate::sim::source::wall_clock;
use crate::sim::venue::{Dialect, Query, Refusal, Response};

/// How often a waiting request looks whether its book has become known.
const BOOK_POLL: Duration = Duration::from_millis(2);

/// `None` leaves the request unanswered.
pub fn answer(request: &Request, peer: SocketAddr, service: &Service) -> Option<Response> {
    let Service { hub, .. } = service;
    let response = match hub.catalog.dialects().find_map(|dialect| Some((dialect, dialect.query(&request.target)?))) {
        None => Some(Response::bare(404)),
        Some(_) if !request.is_get => Some(Response::bare(405)),
        Some((dialect, Err(refusal))) => {
            hub.blame(dialect, &format!("{} was answered with {}", request.target.0, refusal.body));
            Some(refusal)
        }
        Some((dialect, Ok(query))) => {
            hub.charge(dialect, &query);
            respond(dialect, query, service).unwrap_or_else(|refusal| {
                let retry_after = matches!(refusal, Refusal::Throttled).then_some(service.retry_after);
                Some(Response { retry_after, ..dialect.refuse(refusal) })
            })
        }
    };
    hub.log_request(peer, &request.target.0, response.as_ref().map_or(0, |response| response.status));
    response
}

fn respond(dialect: &dyn Dialect, query: Query, service: &Service) -> Result<Option<Response>, Refusal> {
    let Service { hub, player, .. } = service;
    let find = |symbol: &str| hub.catalog.find(dialect, symbol).ok_or(Refusal::UnknownSymbol);
    let body = match (hub.take_fault(&[Fault::Throttle, Fault::HttpError]), query) {
        (Some(Fault::Throttle), _) => return Err(Refusal::Throttled),
        (Some(_), _) => return Err(Refusal::Unavailable),
        (None, Query::Listings { part }) => hub.catalog.describe(dialect, &part, wall_clock()),
        (None, Query::Trades { symbol, tape, write }) => write(&symbol, &player.history(find(&symbol)?, &tape)),
        (None, Query::Snapshot { symbol, limit }) => {
            let market = find(&symbol)?;
            let fault = hub.take_fault(&[Fault::StaleSnapshot, Fault::SnapshotLate, Fault::SnapshotNever]);
            match fault {
                Some(Fault::SnapshotNever) => return Ok(None),
                Some(Fault::SnapshotLate) => hub.sleep(SNAPSHOT_DELAY),
                _ => {}
            }
            let snapshot = wait_for_book(market, limit, fault == Some(Fault::StaleSnapshot), service);
            let (books, snapshot) = dialect.rest_books().zip(snapshot).ok_or(Refusal::Unavailable)?;
            books.snapshot_body(&snapshot, wall_clock())
        }
    };
    Ok(Some(Response::new(200, body)))
}

fn wait_for_book(market: usize, limit: usize, stale: bool, Service { hub, player, .. }: &Service) -> Option<Snapshot> {
    loop {
        let last_chance = hub.has_ended();
        let snapshot = if stale { player.first_snapshot(market, limit) } else { player.snapshot(market, limit) };
        if snapshot.is_some() || last_chance {
            return snapshot;
        }
        hub.sleep(BOOK_POLL);
    }
}
