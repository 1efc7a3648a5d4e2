//! The SIMD cursor, the portable cursor and the tape must agree on every frame.

use fastrand::Rng;
use serde_json::Value;
use tickwell::capture::Kind;
use tickwell_tables::rows::{BOOKS, TRADES};

use crate::mutation::mutate;
use crate::support::binance::{BUY, SPOT, Script};
use crate::support::decoders::Decoders;
use crate::support::inputs::{BINANCE_CAPTURES, EVERY_PROTOCOL, Input, market, read, record, shared};
use crate::support::replay::Replay;

/// The same JSON with its keys shuffled, and `space` between its tokens.
fn respell(value: &Value, space: &str, random: &mut Rng) -> String {
    let comma = format!("{space},{space}");
    match value {
        Value::Object(object) => {
            let member = |(key, value)| format!("{key:?}{space}:{space}{}", respell(value, space, random));
            let mut members: Vec<_> = object.iter().map(member).collect();
            random.shuffle(&mut members);
            format!("{{{space}{}{space}}}", members.join(&comma))
        }
        Value::Array(items) => {
            format!(
                "[{space}{}]",
                items.iter().map(|item| respell(item, space, random)).collect::<Vec<_>>().join(&comma)
            )
        }
        other => other.to_string(),
    }
}

#[test]
fn the_order_of_keys_and_white_space_change_no_row() {
    EVERY_PROTOCOL.into_iter().for_each(assert_respelling_changes_no_row);
}

fn assert_respelling_changes_no_row(instrument: &str) {
    let ((original, _), mut random) = (record(&market(7, &[instrument], 5)), Rng::with_seed(1));
    let expected = Replay::all("", &original);
    assert!(!expected[BOOKS].is_empty() && !expected[TRADES].is_empty(), "{instrument}");
    for space in ["", " ", "\r\n\t"] {
        let (mut inputs, mut decoders) = (original.clone(), Decoders::new());
        for input in &mut inputs {
            if input.kind == Kind::Recv {
                input.payload = respell(&serde_json::from_str(&input.payload).unwrap(), space, &mut random);
            }
            decoders.assert_agree(input);
        }
        // Kraken's small numbers come back with exponents, which are for the tape.
        let is_compact = decoders.left_to_the_tape() == [0, 0];
        assert!(is_compact == space.is_empty() || instrument.starts_with("kraken"), "{instrument}");
        Replay::all("", &inputs).assert_same_as(&expected);
    }
}

#[test]
fn the_parsers_agree_on_mutated_frames() {
    let ((inputs, _), mut random, mut decoders) =
        (record(&market(7, &EVERY_PROTOCOL, 20)), Rng::with_seed(2), Decoders::new());
    for input in inputs.iter().filter(|input| input.payload.len() < 20_000).cycle().take(100_000) {
        let mut payload = mutate(&input.payload, &mut random);
        if random.bool() {
            payload = mutate(&payload, &mut random);
        }
        decoders.assert_agree(&Input { payload, ..input.clone() });
    }
}

#[test]
fn the_parsers_agree_on_every_truncation() {
    let (mut script, mut decoders) = (Script::with_book(SPOT, ""), Decoders::new());
    script.delta(101, "100.25:1 99.5:0.125", "101:0").quote(102, "100:1", "101:1").trade("100:1", BUY);
    for input in &script.inputs {
        for end in 0..=input.payload.len() {
            decoders.assert_agree(&Input { payload: input.payload[..end].into(), ..input.clone() });
        }
    }
}

#[test]
fn a_number_of_any_length_is_read_as_the_nearest_f64() {
    let (mut random, mut decoders) = (Rng::with_seed(3), Decoders::new());
    let mut script = Script::with_book(SPOT, "[book]\nlevels = 1");
    for id in 101..3000 {
        let (whole, padding) = (random.usize(1..=16), "0".repeat(random.usize(0..6)));
        let fraction = random.usize(0..=16 - whole);
        let mut digits = |count| (0..count).map(|_| random.digit(10)).collect::<String>();
        let size = format!("{}.{}1{padding}", digits(whole), digits(fraction));
        let size = if id % 5 == 0 { format!("1{}", digits(whole)) } else { size };
        script.delta(id, &format!("100:{size} 99:1 98:1 97:1"), "").trade(&format!("1:{size}"), BUY);
        let read = [script.last(BOOKS).num("bid_size"), script.last(TRADES).num("size")];
        assert_eq!(read, [size.parse::<f64>().unwrap(); 2], "{size}");
    }
    script.inputs.iter().for_each(|input| decoders.assert_agree(input));
    assert_eq!(decoders.left_to_the_tape(), [0, 0]);
}

#[test]
fn real_frames_stay_on_the_cursor() {
    let others = ["okx", "bybit-linear", "coinbase", "coinbase-exchange", "kraken-btc"]
        .map(|name| format!("captures/{name}.cap.gz"));
    for path in BINANCE_CAPTURES.into_iter().chain(others.iter().map(String::as_str)).filter_map(shared) {
        let mut decoders = Decoders::new();
        read(&path).iter().for_each(|input| decoders.assert_agree(input));
        assert_eq!(decoders.left_to_the_tape(), [0, 0], "{}", path.display());
    }
}
