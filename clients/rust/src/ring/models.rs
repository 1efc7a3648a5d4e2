//! The slot protocol under `loom`, which tries the interleavings and the stale loads that the memory model allows.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use loom::sync::atomic::{AtomicU64, fence};

use super::{Fetch, Geometry, Latest, Ring, Word};

impl Word for AtomicU64 {
    fn load(&self, order: Ordering) -> u64 {
        self.load(order)
    }

    fn store(&self, value: u64, order: Ordering) {
        self.store(value, order);
    }

    fn fence(order: Ordering) {
        fence(order);
    }
}

const ROWS: u64 = 2;

/// One log slot and one latest slot, so that the second row overwrites the first.
const GEOMETRY: Geometry =
    Geometry { head: 0, first_slot: 1, slot_words: 3, row_words: 2, log_rows: 1, instruments: 1 };

fn row(sequence: u64) -> [u64; 2] {
    [10 + sequence, 20 + sequence]
}

fn ring(words: &[AtomicU64]) -> Ring<'_, AtomicU64> {
    Ring { words, geometry: &GEOMETRY }
}

/// Runs `read` against a writer of `rows` rows.
fn model(rows: u64, latest: Option<usize>, read: fn(&Ring<AtomicU64>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let words: Arc<[AtomicU64]> = (0..7).map(|_| AtomicU64::new(0)).collect();
        let shared = Arc::clone(&words);
        let reader = loom::thread::spawn(move || read(&ring(&shared)));
        for sequence in 0..rows {
            ring(&words).publish(sequence, &row(sequence), latest);
        }
        reader.join().unwrap();
    });
}

#[test]
fn a_log_row_is_whole_or_reported_missed() {
    model(ROWS, None, |ring| {
        let (mut next, mut copy) = (0, [0; 2]);
        for _ in 0..ROWS {
            match ring.fetch(next, &mut copy) {
                Fetch::Copied => {
                    assert_eq!(copy, row(next));
                    next += 1;
                }
                Fetch::Overtaken { oldest } => {
                    assert_eq!((next, oldest), (0, 1), "only the first row is ever overwritten");
                    next = oldest;
                }
                Fetch::NotYet => {}
                Fetch::Corrupt => panic!("a sound log was taken for corrupt"),
            }
        }
    });
}

#[test]
fn a_counted_row_is_never_still_to_come() {
    model(ROWS, None, |ring| {
        if let Some(last) = ring.rows_written().checked_sub(1) {
            assert_ne!(ring.fetch(last, &mut [0; 2]), Fetch::NotYet);
        }
    });
}

#[test]
fn a_row_that_was_read_is_counted() {
    model(ROWS, None, |ring| {
        if ring.fetch(1, &mut [0; 2]) == Fetch::Copied {
            assert_eq!(ring.rows_written(), 2);
        }
    });
}

#[test]
fn a_latest_row_is_whole() {
    model(ROWS, Some(0), |ring| {
        let mut copy = [0; 2];
        match ring.latest(0, &mut copy) {
            Latest::Copied => assert!(copy == row(0) || copy == row(1), "torn: {copy:?}"),
            Latest::Vacant => {}
            Latest::Contended => panic!("the reader depended on the writer's progress"),
        }
    });
}
