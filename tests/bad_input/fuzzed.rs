//! The fuzzer's targets on their seeds, on seeded damage to those, and on what the fuzzer has found.

use std::panic::catch_unwind;
use std::path::Path;

use fastrand::Rng;

use crate::targets::TARGETS;

const DAMAGED_INPUTS: usize = 500;

/// Overwrites a few bytes, or copies in a piece of another seed.
fn damaged(seeds: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let [mut bytes, other] = [(); 2].map(|()| random.choice(seeds).unwrap().clone());
    for _ in 0..random.u8(1..4) {
        let (place, piece) = (random.usize(..bytes.len()), &other[random.usize(..other.len())..]);
        match random.bool() {
            true => bytes[place] = random.u8(..128),
            false => drop(bytes.splice(place..place, piece.iter().copied().take(random.usize(..20)))),
        }
    }
    bytes
}

#[test]
fn no_target_fails_on_its_seeds_on_damage_to_them_or_on_a_past_finding() {
    for target in TARGETS {
        let (seeds, mut random) = ((target.seeds)(), Rng::with_seed(1));
        let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/findings").join(target.name).read_dir();
        let findings = findings.into_iter().flatten().map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
        let damaged = (0..DAMAGED_INPUTS).map(|_| damaged(&seeds, &mut random));
        for input in seeds.iter().cloned().chain(findings).chain(damaged) {
            assert!(catch_unwind(|| (target.run)(&input)).is_ok(), "{} fails on {}", target.name, input.escape_ascii());
        }
    }
}
