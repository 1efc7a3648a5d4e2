use std::collections::BTreeMap;
use std::time::Duration;

use bytemuck::Zeroable;
use tempfile::tempdir;
use tickwell_tables::Change::{self, Added, Modified, Removed};
use tickwell_tables::rows::{self, Header, Instrument, Quote};
use tickwell_tables::{Row, Tables, Text, View, Wait, Waited};

use crate::support::*;

fn tick(server: &Server, view: &mut View) -> Vec<Change<u64>> {
    server.shards.iter().for_each(|shard| shard.beat());
    view.poll().unwrap().map(|change| change.map(|row| number_of(&row[..15]))).collect()
}

#[test]
fn each_poll_gives_the_net_change_with_the_row_that_was_given_before() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 2);
    server.publish(0, [1, 2]);
    let mut view = Tables::open(dir.path()).unwrap().view(TABLE).unwrap();
    assert_eq!(tick(&server, &mut view), [Added { row: 2 }]);
    assert_eq!(tick(&server, &mut view), []);
    assert_ne!(view.wait(Wait::Block, Duration::ZERO).unwrap(), Waited::Ready);
    server.publish(0, 3..50);
    server.publish(1, [100]);
    assert_eq!(view.wait(Wait::Block, Duration::ZERO).unwrap(), Waited::Ready);
    assert_eq!(tick(&server, &mut view), [Modified { previous: 2, row: 49 }, Added { row: 100 }]);
    view.only(&[INSTRUMENT]);
    assert_eq!(tick(&server, &mut view), [Removed { previous: 100 }]);
}

#[test]
fn the_row_of_a_removed_instrument_is_removed() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 2);
    let mut instruments = server.folder.table(rows::INSTRUMENTS, 0, &Instrument::schema(), 2, 4).unwrap();
    let mut view = Tables::open(dir.path()).unwrap().view(TABLE).unwrap();
    server.publish(0, [1]);
    for (state, expected) in [("trading", Added { row: 1 }), ("removed", Removed { previous: 1 })] {
        let header = Header { instrument: INSTRUMENT, ..Header::default() };
        instruments.publish(words(&Instrument { header, state: Text::new(state), ..Instrument::zeroed() }), Some(3));
        assert_eq!(view.wait(Wait::Block, Duration::ZERO).unwrap(), Waited::Ready);
        assert_eq!(tick(&server, &mut view), [expected]);
    }
}

#[test]
fn a_dead_writer_is_an_error_and_its_successor_a_change() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 2);
    let mut view = Tables::open(dir.path()).unwrap().view(TABLE).unwrap();
    server.publish(0, [1]);
    server.publish(1, [100]);
    tick(&server, &mut view);
    server.publish(0, [2]);
    drop(server);
    assert_fails(view.poll(), "its writer is dead");
    let mut server = Server::start(dir.path(), 1, 2);
    server.publish(0, [3]);
    assert_eq!(tick(&server, &mut view), [Modified { previous: 1, row: 3 }, Removed { previous: 100 }]);

    server.tables.clear();
    server.folder.remove_table(TABLE).unwrap();
    assert_eq!(tick(&server, &mut view), [Removed { previous: 3 }]);
    assert_fails(view.poll(), "there is none");
}

#[test]
fn new_columns_remove_and_add_every_row_unless_the_view_is_typed() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 2);
    let tables = Tables::open(dir.path()).unwrap();
    let (mut view, mut typed) = (tables.view(TABLE).unwrap(), tables.typed_view::<Quote>(TABLE).unwrap());
    server.publish(0, [1]);
    tick(&server, &mut view);
    assert_eq!(typed.poll().unwrap().len(), 1);

    server.tables.clear();
    let mut table = server.folder.table(TABLE, 0, &wider(), 2, 1).unwrap();
    table.publish(&[&row(INSTRUMENT, 2)[..], &[0]].concat(), Some(0));
    assert_eq!((tick(&server, &mut view), view.schema()), (vec![Removed { previous: 1 }], &Quote::schema()));
    assert_eq!((tick(&server, &mut view), view.schema()), (vec![Added { row: 2 }], &wider()));
    let changes: Vec<_> = typed.poll().unwrap().map(|change| change.map(|quote| number_of(words(&quote)))).collect();
    assert_eq!(changes, [Modified { previous: 1, row: 2 }]);
}

#[test]
fn a_sum_kept_from_the_changes_equals_the_sum_of_the_latest_rows() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 2);
    let mut view = Tables::open(dir.path()).unwrap().view(TABLE).unwrap();
    let (mut random, mut slots, mut sum) = (fastrand::Rng::with_seed(2), BTreeMap::new(), 0);
    for _ in 0..2000 {
        for _ in 0..random.u8(0..4) {
            // Instruments take each other's slots.
            let (instrument, number) = (random.u64(1..=6), random.u64(0..5));
            server.tables[0].publish(&row(instrument, number), Some(instrument as u32 % 2));
            slots.insert(instrument % 2, number);
        }
        for (previous, row) in tick(&server, &mut view).into_iter().map(Change::into_parts) {
            sum = sum + row.unwrap_or(0) - previous.unwrap_or(0);
        }
        assert_eq!((sum, view.rows().count()), (slots.values().sum(), slots.len()));
    }
}
