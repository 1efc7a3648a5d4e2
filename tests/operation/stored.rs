//! What users have stored opens in every later release. If a change to the state breaks this, give the new field a
//! default or write a migration: the files in `tests/stored` are never made anew.

use std::path::{Path, PathBuf};

use tickwell_tables::rows::TRADES;

use crate::site::*;

#[test]
fn the_state_in_a_recording_of_version_1_gives_what_its_inputs_give() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/recording-1");
    let mut files: Vec<PathBuf> = dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort_by_key(|file| first_event_id(file));
    let (last, from) = (&files[files.len() - 1..], first_event_id(files.last().unwrap()).unwrap());
    let alone = replay(last);
    assert_equal(&alone, &select(&replay(&files), |_, row| row.int("event_id") >= from));

    let text = String::from_utf8(zstd::decode_all(&std::fs::read(&last[0]).unwrap()[..]).unwrap()).unwrap();
    assert_eq!(alone.of("binance-usdm", "SOLUSDT")[TRADES].len(), text.matches(r#""e":"trade""#).count());
    assert!(alone["cdm_trade_enriched_features"][0].num("mean").is_finite());
}
