//! What a file or a poll may call a venue or a symbol.

use super::shown;
use crate::market::{GROUP_VENUE, MAX_SYMBOL_BYTES};

/// What the `venue` column of `instruments` holds.
const MAX_VENUE_BYTES: usize = 24;

pub fn check_venue(name: &str) -> Result<(), String> {
    if name == GROUP_VENUE || name.contains(':') {
        return Err(format!("a venue cannot be called `{GROUP_VENUE}`, nor have a colon in its name"));
    }
    check_name("venue", name, MAX_VENUE_BYTES)
}

pub fn check_symbol(name: &str) -> Result<(), String> {
    check_name("symbol", name, MAX_SYMBOL_BYTES)
}

fn check_name(what: &str, name: &str, most: usize) -> Result<(), String> {
    match (1..=most).contains(&name.len()) && !name.contains(char::is_control) {
        true => Ok(()),
        false => Err(format!("a {what} is 1 to {most} printable bytes, and {} is not", shown(name.as_bytes()))),
    }
}
