//! Seeded damage to frames, and what whole damaged captures may not do.

use fastrand::Rng;
use tickwell::config::DEFAULTS;

use crate::support::inputs::{EVERY_PROTOCOL, market, record};
use crate::support::replay::Replay;

const PIECES: [&str; 30] = [
    "",
    "\"",
    "\\",
    ",",
    ":",
    "{",
    "}",
    "[",
    "]",
    " ",
    "\t",
    ".",
    "-",
    "0",
    "9",
    "e",
    "E5",
    "e-18",
    "00000000",
    "é",
    "\0",
    "\u{7f}",
    "null",
    "true",
    "\\u0031",
    "99999999",
    "99999999999999999",
    "18446744073709551615",
    "[]",
    "1.",
];

/// Cuts the text short, changes a digit, or replaces a few bytes.
pub fn mutate(text: &str, random: &mut Rng) -> String {
    let start = text.floor_char_boundary(random.usize(..=text.len()));
    let (head, tail) = text.split_at(start);
    match random.u8(..8) {
        0 => head.to_owned(),
        1..4 => format!("{head}{}", tail.replacen(|c: char| c.is_ascii_digit(), &random.digit(10).to_string(), 1)),
        _ => format!(
            "{head}{}{}",
            PIECES[random.usize(..PIECES.len())],
            &tail[tail.floor_char_boundary(random.usize(..4))..]
        ),
    }
}

#[test]
fn a_damaged_capture_never_panics_or_gives_an_impossible_row() {
    let originals: Vec<_> = EVERY_PROTOCOL.chunks(2).map(|pair| record(&market(3, pair, 3)).0).collect();
    let config = DEFAULTS.replace("# incremental", "incremental").replace("\"10s\"", "5");
    for seed in 0..400 {
        let (mut random, mut inputs) = (Rng::with_seed(seed), originals[seed as usize / 100].clone());
        for _ in 0..1 << random.u32(2..10) {
            let [one, other] = [(); 2].map(|()| random.usize(..inputs.len()));
            match random.u8(..16) {
                0 => inputs.swap(one, other),
                1 => inputs[one] = inputs[other].clone(),
                2 => inputs[one].kind = inputs[other].kind,
                3 => inputs[one].venue = inputs[other].venue.clone(),
                4 if seed % 4 == 0 => inputs[one].recv_time = random.i64(0..7_000_000_000_000_000_000),
                _ => inputs[one].payload = mutate(&inputs[one].payload, &mut random),
            }
        }
        let outcome = std::panic::catch_unwind(|| Replay::all(&config, &inputs).assert_possible());
        assert!(outcome.is_ok(), "seed {seed}");
    }
}
