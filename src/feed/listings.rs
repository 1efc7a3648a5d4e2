//! Keeps the venue's list of instruments fresh, page by page. No stream announces a new tick or a halt.

use std::collections::BTreeMap;

use super::backoff::{Backoff, LONGEST_AFTER_FAILURE};
use super::budget::Budget;
use crate::market::{Listing, MINUTE};
use crate::venue::{Page, RestCall};

const REFRESH_EVERY: i64 = MINUTE;

/// A venue that pages without end is not believed.
const MAX_PAGES: usize = 1000;

#[derive(Default)]
pub struct Listings {
    symbols: Vec<String>,
    first_pages: Vec<RestCall>,
    /// Of the round under way: the calls still to make, the pages read, and what they had of our symbols.
    calls: Vec<RestCall>,
    pages: usize,
    gathered: BTreeMap<String, Listing>,
    under_way: bool,
    backoff: Backoff,
    /// From the last whole round.
    pub known: Option<BTreeMap<String, Listing>>,
    /// A round has ended since the symbols were set.
    pub is_current: bool,
    pub has_failed: bool,
}

impl Listings {
    /// Begins a round at once, whose result is passed on even if it is not new. No call may be under way.
    pub fn ask_for(&mut self, symbols: Vec<String>, first_pages: Vec<RestCall>) {
        let mut known = self.known.take();
        known.iter_mut().for_each(|known| known.retain(|symbol, _| symbols.contains(symbol)));
        *self = Self { symbols, calls: first_pages.clone(), first_pages, known, ..Self::default() };
    }

    /// Passes on the result of the next round even if it is not new.
    pub fn repeat(&mut self) {
        self.is_current = false;
    }

    /// The URL of the next page, if it is due and the budget allows it.
    pub fn next_url(&mut self, budget: &mut Budget, now: i64) -> Option<String> {
        let call = self.calls.last().filter(|_| !self.under_way && now >= self.backoff.due)?;
        self.under_way = budget.try_spend(call.weight, now);
        self.under_way.then(|| call.url.clone())
    }

    pub fn failed(&mut self, now: i64, random: &mut fastrand::Rng) {
        (self.under_way, self.has_failed) = (false, true);
        self.backoff.trouble(now, LONGEST_AFTER_FAILURE, random);
    }

    /// Says whether the page has ended a round that changed what is known.
    pub fn take(&mut self, mut page: Page, now: i64) -> bool {
        self.calls.pop();
        (self.under_way, self.pages) = (false, self.pages + 1);
        self.calls.extend(page.next.filter(|_| self.pages < MAX_PAGES));
        self.gathered.extend(self.symbols.iter().filter_map(|symbol| page.listings.remove_entry(symbol)));
        if !self.calls.is_empty() {
            return false;
        }
        (self.calls, self.pages, self.backoff) = (self.first_pages.clone(), 0, Backoff::until(now + REFRESH_EVERY));
        let gathered = Some(std::mem::take(&mut self.gathered));
        let was_current = std::mem::replace(&mut self.is_current, true);
        std::mem::replace(&mut self.known, gathered) != self.known || !was_current
    }

    /// Whether calls for it are worth making. A symbol that a reload has added is not on the list from before.
    pub fn may_have(&self, symbol: &str) -> bool {
        !self.is_current || self.has(symbol)
    }

    /// Until the list is known, every symbol is taken to be on it.
    pub fn has(&self, symbol: &str) -> bool {
        self.known.as_ref().is_none_or(|known| known.contains_key(symbol))
    }
}
