//! `[book]` and `[tables]`

use super::section::Section;
use super::value::{boolean, duration, string, whole};
use crate::market::{MAX_INSTRUMENTS, MILLISECOND, SECOND};
use crate::pipeline::Plan;
use crate::state::{BookRules, VenueRules};

const MAX_LEVELS: usize = 5000;
const SPARE_INSTRUMENTS: usize = 256;

/// Deeper rows than this, on every change, would be most of the appliance's work.
const DEEP: usize = 200;

pub fn read_book(root: &Section, venues: Vec<VenueRules>) -> Plan {
    let mut rules = BookRules { levels: 10, interval: None, changes: None, snapshot_interval: 10 * SECOND };
    let mut incremental = false;
    if let Some(book) = root.section("book") {
        rules.levels = book.get("levels", whole(1..=MAX_LEVELS)).unwrap_or(rules.levels);
        rules.interval = book.get("interval", duration(10 * MILLISECOND));
        incremental = book.get("incremental", boolean).unwrap_or(false);
        rules.snapshot_interval = book.get("snapshot_interval", duration(SECOND)).unwrap_or(rules.snapshot_interval);
        if rules.levels > DEEP && !book.has("interval") {
            let message = format!("rows of more than {DEEP} levels on every change are slow; set `interval`");
            book.problems.warning(book.span_of("levels"), message);
        }
        book.finish();
    }
    let mut plan = Plan::new(venues, rules);
    if incremental {
        plan.add_book_changes();
    }
    plan
}

/// Sets the lengths of the logs, and gives `dir` and `spare_instruments`.
pub fn read_tables<'a>(root: &Section<'a>, plan: &mut Plan) -> (Option<&'a str>, usize) {
    let Some(section) = root.section("tables") else { return (None, SPARE_INSTRUMENTS) };
    let rows = whole(64..=1 << 30);
    let (dir, all) = (section.get("dir", string), section.get("rows", &rows));
    for table in &mut plan.tables {
        let own = section.section(&table.name).and_then(|own| {
            let length = own.get("rows", &rows);
            own.finish();
            length
        });
        table.log_rows = own.or(all).unwrap_or(table.log_rows);
    }
    let spare = section.get("spare_instruments", whole(0..=MAX_INSTRUMENTS));
    section.finish();
    (dir, spare.unwrap_or(SPARE_INSTRUMENTS))
}
