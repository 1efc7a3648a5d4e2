//! Reads what the simulator needs from a capture: each frame's stream, and the book.

use serde::Deserialize;

use super::streams::parse_name;
use crate::sim::event::{Channel, Delta, Level, Snapshot};

/// Splits a combined stream's frame into its quoted name and its payload.
pub fn open_envelope(frame: &str) -> Option<(&str, &str)> {
    let (name, data) = frame.strip_prefix(r#"{"stream":"#)?.split_once(r#","data":"#)?;
    Some((name, data.strip_suffix('}').unwrap_or(data)))
}

pub fn classify(frame: &str) -> Option<(String, Channel)> {
    #[derive(Deserialize)]
    struct Bare {
        e: Option<String>,
        s: String,
    }
    if let Some((name, _)) = open_envelope(frame) {
        return parse_name(&serde_json::from_str::<String>(name).ok()?);
    }
    let Bare { e: kind, s: symbol } = serde_json::from_str(frame).ok()?;
    let channel = match kind.as_deref() {
        None => "bookTicker",
        Some("depthUpdate") => "depth",
        Some("markPriceUpdate") => "markPrice",
        Some(kind) => kind,
    };
    parse_name(&format!("{}@{channel}", symbol.to_lowercase()))
}

pub fn delta(frame: &str) -> Option<Delta> {
    #[derive(Deserialize)]
    struct Update {
        #[serde(rename = "U")]
        first: u64,
        u: u64,
        pu: Option<u64>,
        b: Vec<Level>,
        a: Vec<Level>,
    }
    let data = open_envelope(frame).map_or(frame, |(_, data)| data);
    let Update { first, u, pu, b, a } = serde_json::from_str(data).ok()?;
    let previous_id = pu.unwrap_or(first.saturating_sub(1));
    Some(Delta { previous_id, first_id: first, last_id: u, bids: b, asks: a, ..Delta::default() })
}

pub fn snapshot(body: &str) -> Option<Snapshot> {
    #[derive(Deserialize)]
    struct Depth {
        #[serde(rename = "lastUpdateId")]
        update_id: u64,
        bids: Vec<Level>,
        asks: Vec<Level>,
    }
    let Depth { update_id, bids, asks } = serde_json::from_str(body).ok()?;
    Some(Snapshot { update_id, bids, asks, ..Snapshot::default() })
}
