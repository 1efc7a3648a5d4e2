//! Reads what the simulator needs from a capture: each frame's channel, the pairs' precisions and the depth.

use serde_json::Value;

use super::INSTRUMENT;
use crate::sim::decimal::Decimal;
use crate::sim::event::{Channel, WHOLE_BOOK};
use crate::sim::venue::Note;

pub fn classify(frame: &str) -> Option<(String, Channel)> {
    let frame: Value = serde_json::from_str(frame).ok()?;
    let channel = match frame["channel"].as_str()? {
        "book" => Channel::Depth(WHOLE_BOOK),
        "trade" => Channel::Fills,
        "ticker" => Channel::Quotes,
        _ => return None,
    };
    Some((frame["data"][0]["symbol"].as_str()?.to_owned(), channel))
}

pub fn note(frame: &str) -> Option<Note> {
    let frame: Value = serde_json::from_str(frame).ok()?;
    if let Some(levels) = frame["result"]["depth"].as_u64() {
        return Some(Note::Depth(levels as usize));
    }
    let steps = |pair: &Value| {
        let step = |key: &str| Some(Decimal::new(1, pair[key].as_u64().filter(|&places| places <= 18)? as usize));
        Some((pair["symbol"].as_str()?.to_owned(), (step("price_precision")?, step("qty_precision")?)))
    };
    Some(Note::Listings {
        part: INSTRUMENT,
        steps: frame["data"]["pairs"].as_array()?.iter().filter_map(steps).collect(),
    })
}
