//! Answers REST requests from the catalog and the source's books.

use std::time::Duration;

use super::Service;
use super::http::Request;
use crate::sim::event::Snapshot;
use crate::sim::faults::Fault;
use crate::sim::source::wall_clock;
use crate::sim::venue::{Dialect, Query, Refusal, Response};

/// How often a waiting request looks whether its book has become known.
const BOOK_POLL: Duration = Duration::from_millis(2);

pub fn answer(request: &Request, service: &Service) -> Response {
    let mut dialects = service.hub.catalog.dialects();
    let response = match dialects.find_map(|dialect| Some((dialect, dialect.query(&request.target)?))) {
        None => Response::bare(404),
        Some(_) if !request.is_get => Response::bare(405),
        Some((_, Err(refusal))) => refusal,
        Some((dialect, Ok(query))) => match body(dialect, query, service) {
            Ok(body) => Response { status: 200, body },
            Err(refusal) => dialect.refuse(refusal),
        },
    };
    service.hub.log_request(&request.target.0, response.status);
    response
}

fn body(dialect: &dyn Dialect, query: Query, service: &Service) -> Result<String, Refusal> {
    let catalog = &service.hub.catalog;
    match (service.hub.take_fault(&[Fault::Throttle, Fault::HttpError]), query) {
        (Some(Fault::Throttle), _) => Err(Refusal::Throttled),
        (Some(_), _) => Err(Refusal::Unavailable),
        (None, Query::Listings) => Ok(catalog.describe(dialect, wall_clock())),
        (None, Query::Snapshot { symbol, limit }) => {
            let market = catalog.find(dialect, &symbol).ok_or(Refusal::UnknownSymbol)?;
            let snapshot = wait_for_book(market, limit, service).ok_or(Refusal::Unavailable)?;
            Ok(dialect.snapshot_body(&snapshot, wall_clock()))
        }
    }
}

fn wait_for_book(market: usize, limit: usize, Service { hub, player, .. }: &Service) -> Option<Snapshot> {
    let stale = hub.take_fault(&[Fault::StaleSnapshot]).is_some();
    loop {
        let last_chance = hub.has_ended();
        let snapshot = if stale { player.first_snapshot(market, limit) } else { player.snapshot(market, limit) };
        if snapshot.is_some() || last_chance {
            return snapshot;
        }
        hub.sleep(BOOK_POLL);
    }
}
