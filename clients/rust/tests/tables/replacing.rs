//! Tables that are replaced or removed while their writer runs.

use std::fs;

use tempfile::tempdir;
use tickwell_tables::Poll::{Restarted, Row};
use tickwell_tables::rows::Quote;
use tickwell_tables::{Error, Restart, Row as _, Start, Tables, Wait};

use crate::support::*;

#[test]
fn shards_that_switch_at_different_moments_lose_no_row() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    let [(next_0, prepared_0), (next_1, prepared_1)] =
        [0, 1].map(|shard| server.folder.prepare(TABLE, shard, &Quote::schema(), 8, 2).unwrap());
    server.publish(0, [0]);
    let old_0 = server.tables[0].switch_to(next_0);
    server.publish(0, [1]);
    server.publish(1, [100]);
    assert_eq!(drain(&mut reader), [Row(0), Row(100)]);
    assert_fails(reader.latest(INSTRUMENT), "a new generation is about to take its place");

    server.publish(1, [101]);
    drop((old_0, server.tables[1].switch_to(next_1)));
    server.publish(1, [102]);
    server.folder.publish([prepared_0, prepared_1]).unwrap();
    assert_eq!(drain(&mut reader), [Row(101), Restarted, Row(1), Row(102)]);
    assert_eq!(reader.last_restart(), Restart { new_run: false, new_columns: false });
    assert_eq!(reader.sequences().collect::<Vec<_>>(), [(0, 2), (1, 3)]);
    assert_eq!(latest(&mut reader, INSTRUMENT), Some(1));
}

#[test]
fn a_generation_that_is_dropped_or_refused_leaves_no_trace() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    let prepare = || server.folder.prepare(TABLE, 0, &wider(), 4, 2);
    let first = prepare().unwrap();
    assert!(matches!(prepare(), Err(Error::InUse { .. })), "one at a time");
    drop(first);
    assert!(matches!(server.folder.publish([prepare().unwrap().1]), Err(Error::InUse { .. })), "the old writer lives");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 3);
    server.publish(0, [1]);
    assert_eq!(drain(&mut reader), [Row(1)]);
}

#[test]
fn a_removed_table_is_read_to_its_end() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    let mut view = Tables::open(dir.path()).unwrap().view(TABLE).unwrap();
    server.publish(1, [1]);
    assert!(matches!(server.folder.remove_table(TABLE), Err(Error::InUse { .. })));
    server.tables.clear();
    server.folder.remove_table(TABLE).unwrap();
    assert!(Tables::open(dir.path()).unwrap().names().unwrap().is_empty());
    assert_eq!(poll(&mut reader), Row(1));
    assert_fails(reader.poll(), "the table `quotes`: there is none");
    assert_fails(reader.wait(Wait::Block, PATIENCE), "the table `quotes`: there is none");
    assert_fails(view.poll().map(drop), "the table `quotes`: there is none");
    assert_fails(view.wait(Wait::Block, PATIENCE), "the table `quotes`: there is none");
}
