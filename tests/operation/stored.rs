//! What users have stored opens in every later release. If a change to the state breaks this, give the new field a
//! default or write a migration: the files in `tests/stored` are never made anew.

use std::path::{Path, PathBuf};

use tickwell_tables::rows::TRADES;

use crate::site::*;
use crate::support::rows::Published;

/// The last file of a stored recording, and its rows. Its state must give what the inputs of the files before it give.
fn from_last_state(name: &str) -> (PathBuf, Published) {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name);
    let mut files: Vec<PathBuf> = dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort_by_key(|file| first_event_id(file));
    let (last, from) = (&files[files.len() - 1..], first_event_id(files.last().unwrap()).unwrap());
    let alone = replay(last);
    assert_equal(&alone, &select(&replay(&files), |_, row| row.int("event_id") >= from));
    (last[0].clone(), alone)
}

#[test]
fn the_state_of_version_1_has_books_bars_and_features() {
    let (last, alone) = from_last_state("recording-1");
    let text = String::from_utf8(zstd::decode_all(&std::fs::read(last).unwrap()[..]).unwrap()).unwrap();
    assert_eq!(alone.of("binance-usdm", "SOLUSDT")[TRADES].len(), text.matches(r#""e":"trade""#).count());
    assert!(alone["cdm_trade_enriched_features"][0].num("mean").is_finite());
}

#[test]
fn the_state_of_version_1_has_every_kind_of_window() {
    let (_, alone) = from_last_state("streams-1");
    for stream in ["seconds", "longer", "bursts", "tens", "runs", "swings"] {
        assert!(!alone[stream].is_empty(), "{stream}");
    }
}
