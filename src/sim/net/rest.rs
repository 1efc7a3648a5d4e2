//! Answers a REST request, after waiting for its book if need be.

use std::net::SocketAddr;
use std::time::Duration;

use super::Service;
use super::http::Request;
use crate::sim::faults::SNAPSHOT_DELAY;
use crate::sim::hub::{BookRequest, Reply};
use crate::sim::source::wall_clock;
use crate::sim::venue::Response;

/// How often a waiting request looks whether its book has become known.
const BOOK_POLL: Duration = Duration::from_millis(2);

/// `None` leaves the request unanswered.
pub fn answer(request: &Request, peer: SocketAddr, service: &Service) -> Option<Response> {
    let response = match service.hub.request(&request.target, request.is_get, service.retry_after) {
        Reply::Ready(response) => Some(response),
        Reply::Book(book) => Some(wait_for_book(&book, service)),
        Reply::Never => None,
    };
    service.hub.log_request(peer, &request.target.0, response.as_ref().map_or(0, |response| response.status));
    response
}

fn wait_for_book(book: &BookRequest, Service { hub, player, .. }: &Service) -> Response {
    if book.is_late() {
        hub.sleep(SNAPSHOT_DELAY);
    }
    loop {
        let last_chance = hub.has_ended();
        match book.answer(&**player, wall_clock()) {
            Err(_) if !last_chance => hub.sleep(BOOK_POLL),
            Ok(response) | Err(response) => return response,
        }
    }
}
