use std::path::Path;

use tempfile::tempdir;
use tickwell_tables::rows::{self, BookChange, Header, flags};
use tickwell_tables::write::{Folder, ShardWriter, TableWriter};
use tickwell_tables::{Books, Poll, Row, Side, Tables};

use crate::support::*;

const NULL: f64 = f64::NAN;

/// An action, a side, a price and a size.
type Edit = (u64, i64, f64, f64);

const SNAPSHOT: [Edit; 6] = [
    (BookChange::CLEAR, 1, -1.0, NULL),
    (BookChange::SNAPSHOT, 1, 2.0, 20.0),
    (BookChange::SNAPSHOT, 1, -1.0, 10.0),
    (BookChange::CLEAR, -1, NULL, NULL),
    (BookChange::SNAPSHOT, -1, 3.0, 30.0),
    (BookChange::SNAPSHOT, -1, 10.0, 40.0),
];

struct Writer(ShardWriter, TableWriter);

impl Writer {
    fn start(dir: &Path) -> Self {
        let folder = Folder::claim(dir).unwrap();
        Self(folder.shard(0).unwrap(), folder.table(rows::BOOK_CHANGES, 0, &BookChange::schema(), 8, 0).unwrap())
    }

    fn write(&mut self, instrument: u64, edits: &[Edit], ends_message: bool) {
        for (index, &(action, side, price, size)) in edits.iter().enumerate() {
            let flags = if ends_message && index + 1 == edits.len() { flags::LAST_IN_MESSAGE } else { 0 };
            let header = Header { instrument, flags, ..Header::default() };
            self.1.publish(words(&BookChange { header, update_id: 0, action, side, price, size }), None);
        }
        self.0.beat();
    }
}

fn open(dir: &Path) -> Books {
    Tables::open(dir).unwrap().books(&[INSTRUMENT]).unwrap()
}

/// Polls until there is nothing more, and gives what the polls said and the book.
fn catch_up(books: &mut Books) -> (Vec<Poll<u64>>, String) {
    let polls = std::iter::repeat_with(|| books.poll().unwrap()).take_while(|polled| *polled != Poll::Empty).collect();
    let text = |side: &Side| side.levels().map(|level| format!("{}:{} ", level.price, level.size)).collect::<String>();
    (polls, books.last_known(INSTRUMENT).map_or(String::new(), |book| text(&book.bids) + "| " + &text(&book.asks)))
}

#[test]
fn a_late_reader_has_the_book_at_once_and_sees_only_whole_messages() {
    let dir = tempdir().unwrap();
    let mut writer = Writer::start(dir.path());
    writer.write(INSTRUMENT, &SNAPSHOT, true);
    writer.write(INSTRUMENT, &[(BookChange::SET, 1, 0.5, 5.0)], true);
    let mut books = open(dir.path());
    let book = books.last_known(INSTRUMENT).unwrap();
    assert_eq!((book.bids.depth(), book.bids.known_to(), book.asks.known_to()), (3, Some(-1.0), None));
    assert_eq!(catch_up(&mut books), (vec![Poll::Row(INSTRUMENT)], "2:20 0.5:5 -1:10 | 3:30 10:40 ".into()));

    writer.write(INSTRUMENT, &[(BookChange::SET, 1, 3.0, 1.0), (BookChange::SET, -1, 3.0, 0.0)], false);
    assert_eq!(catch_up(&mut books), (vec![], "2:20 0.5:5 -1:10 | 3:30 10:40 ".into()));
    writer.write(INSTRUMENT + 1, &SNAPSHOT, true);
    assert_eq!(catch_up(&mut books), (vec![Poll::Row(INSTRUMENT)], "3:1 2:20 0.5:5 -1:10 | 10:40 ".into()));
    assert!(books.last_known(INSTRUMENT + 1).is_none());
    drop(writer);
    assert_fails(books.book(INSTRUMENT), "its writer is dead");
}

#[test]
fn there_is_no_book_from_part_of_a_snapshot_after_an_invalid_row_or_after_a_loss() {
    let dir = tempdir().unwrap();
    let mut writer = Writer::start(dir.path());
    let change = (BookChange::SET, 1, 1.0, 1.0);
    writer.write(INSTRUMENT, &SNAPSHOT, true);
    writer.write(INSTRUMENT, &[change; 3], true);
    let mut books = open(dir.path());
    assert_eq!(catch_up(&mut books), (vec![], String::new()));

    let invalid = [(BookChange::CLEAR, 0, NULL, NULL)];
    for (edits, expected) in [(&invalid[..], Poll::Row(INSTRUMENT)), (&[change; 9], Poll::Missed(1))] {
        writer.write(INSTRUMENT, &SNAPSHOT, true);
        assert_eq!(catch_up(&mut books).1, "2:20 -1:10 | 3:30 10:40 ");
        writer.write(INSTRUMENT, edits, true);
        assert_eq!(catch_up(&mut books), (vec![expected], String::new()));
    }
}
