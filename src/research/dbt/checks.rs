//! The data tests. Each states a promise of `docs/tables.md`, so that no store that tickwell wrote can fail it.

use tickwell_tables::rows;

use super::origin::Origin;
use crate::config::labels::definition::TABLE as LABELS;
use crate::research::store::View;
use crate::stream::Window;

/// One use of a generic test: dbt's `not_null`, or one of `templates/tests.sql`.
pub struct Check {
    pub name: String,
    pub test: &'static str,
    pub argument: (&'static str, String),
    /// The rows that it is about, unless all are.
    pub rows: Option<&'static str>,
}

const BEST_PRICES: [&str; 2] = ["best_bid_price", "best_ask_price"];
const BAR_PRICES: [&str; 4] = ["open", "high", "low", "close"];

pub fn of(view: &View, origin: &Origin) -> Vec<Check> {
    if view.is_part_of_another {
        return Vec::new();
    }
    let mut checks = Vec::from(["event_time", "recv_time", "event_id"].map(not_null));
    // Rows of one message can be alike in all else, but only one is its last. That makes a key for any table.
    let label = if view.table == LABELS { ", label_name" } else { "" };
    checks.push(unique("unique_message", &format!("recv_time, event_id{label}"), "last_in_message"));
    let bid_below_ask = || holds("bid_below_ask", "best_bid_price < best_ask_price");
    match origin {
        Origin::BuiltIn(rows::QUOTES) => checks.extend([positive(&BEST_PRICES), bid_below_ask()]),
        Origin::BuiltIn(rows::BOOKS) => {
            let levels = format!("list_bool_and([{} FOR price IN bid_price || ask_price])", is_positive("price"));
            checks.extend([positive(&BEST_PRICES), holds("positive_levels", &levels), bid_below_ask()]);
        }
        // The price of a row that clears a side is a bound, and no level.
        Origin::BuiltIn(rows::BOOK_CHANGES) => {
            checks
                .extend([not_null("price"), positive(&["price"])].map(|it| Check { rows: Some("action <> 1"), ..it }));
        }
        Origin::BuiltIn(rows::TRADES) => checks.extend([
            not_null("price"),
            not_null("size"),
            // Some files have no ids, and some count them anew each day.
            unique("unique_trade", "event_time, trade_id", "trade_id <> 0"),
            positive(&["price", BEST_PRICES[0], BEST_PRICES[1]]),
            holds("positive_size", &is_positive("size")),
            bid_below_ask(),
        ]),
        // Venues can cross each other.
        Origin::BuiltIn(rows::CONSOLIDATED_QUOTES) => checks.push(positive(&BEST_PRICES)),
        Origin::BuiltIn(rows::FUNDING) => checks.push(positive(&["mark_price", "index_price"])),
        Origin::BuiltIn(rows::LIQUIDATIONS) => checks.extend([not_null("price"), positive(&["price"])]),
        Origin::BuiltIn(LABELS) => checks.push(not_null("label_name")),
        Origin::Bars => {
            checks.extend(["open_time", "close_time"].into_iter().chain(BAR_PRICES).map(not_null));
            let within =
                holds("open_and_close_in_range", "low <= least(open, close) AND greatest(open, close) <= high");
            checks.extend([
                // Bars with a threshold can share their times, and a cold start repeats an interval as incomplete.
                unique("unique_time_bar", "open_time, close_time, revision", "complete AND threshold IS NULL"),
                positive(&BAR_PRICES),
                holds("high_at_least_low", "high >= low"),
                Check { rows: Some("high >= low"), ..within },
            ]);
        }
        Origin::Stream(query) if matches!(query.select.window(), Some(Window::Time(_))) && has_windows(view) => {
            checks.push(unique("unique_window", "window_start, window_end, revision", "complete"));
        }
        // The other columns are the user's, and a `price` among them may well be negative.
        _ => {}
    }
    checks
}

/// The configuration can be newer than the stored rows.
fn has_windows(view: &View) -> bool {
    ["window_start", "window_end", "revision", "complete"]
        .iter()
        .all(|name| view.columns.iter().any(|it| it.0 == *name))
}

fn not_null(column: &str) -> Check {
    Check { name: format!("{column}_not_null"), test: "not_null", argument: ("column_name", column.into()), rows: None }
}

/// Within each instrument.
fn unique(name: &str, key: &str, rows: &'static str) -> Check {
    let argument = ("key", format!("venue, symbol, {key}"));
    Check { name: name.into(), test: "tickwell_unique", argument, rows: Some(rows) }
}

fn holds(name: &str, condition: &str) -> Check {
    Check { name: name.into(), test: "tickwell_holds", argument: ("condition", condition.into()), rows: None }
}

fn positive(prices: &[&str]) -> Check {
    holds("positive_prices", &prices.iter().map(|price| is_positive(price)).collect::<Vec<_>>().join(" AND "))
}

/// To DuckDB, NaN is above every number.
fn is_positive(column: &str) -> String {
    format!("{column} > 0 AND isfinite({column})")
}
