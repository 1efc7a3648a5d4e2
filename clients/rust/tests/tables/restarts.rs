use tempfile::tempdir;
use tickwell_tables::Poll::{Missed, Restarted, Row};
use tickwell_tables::rows::Quote;
use tickwell_tables::write::Folder;
use tickwell_tables::{Restart, Row as _, Start};

use crate::support::*;

#[test]
fn the_old_generation_is_drained_before_the_new_one_starts() {
    let dir = tempdir().unwrap();
    let mut old = Server::start(dir.path(), 2, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    old.publish(0, [1]);
    old.publish(1, [2]);
    drop(old);
    let mut new = Server::start(dir.path(), 1, 2);
    new.publish(0, 10..13);
    assert_eq!(latest(&mut reader, INSTRUMENT), Some(12), "latest does not wait for the log");
    assert_eq!(drain(&mut reader), [Row(1), Row(2), Restarted, Missed(1), Row(11), Row(12)]);
    assert_eq!(reader.last_restart(), Restart { new_run: true, new_columns: false });
}

#[test]
fn a_reader_that_only_polls_frees_the_old_generation() {
    let dir = tempdir().unwrap();
    let maps_old_file = || {
        let old_file = format!("{}/quotes.0.table (deleted)", dir.path().display());
        std::fs::read_to_string("/proc/self/maps").unwrap().contains(&old_file)
    };
    drop(Server::start(dir.path(), 1, 4));
    let mut reader = reader(dir.path(), Start::Newest);
    drop(Server::start(dir.path(), 1, 4));
    assert!(maps_old_file());
    assert_eq!(poll(&mut reader), Restarted);
    wait_until(|| !maps_old_file());
}

#[test]
fn shards_that_come_up_one_by_one_are_one_restart() {
    let dir = tempdir().unwrap();
    let mut old = Server::start(dir.path(), 2, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    old.publish(1, [1]);
    drop(old);
    let mut new = Server { folder: Folder::claim(dir.path()).unwrap(), shards: Vec::new(), tables: Vec::new() };
    let mut seen = Vec::new();
    for shard in 0..3 {
        new.add_shard(4);
        new.publish(shard, [10 + shard as u64]);
        seen.extend(drain(&mut reader));
    }
    assert_eq!(seen, [Row(1), Restarted, Row(10), Row(11), Row(12)]);
}

#[test]
fn the_rows_of_a_generation_that_was_never_seen_are_reported_missed() {
    let dir = tempdir().unwrap();
    Server::start(dir.path(), 1, 4).publish(0, 0..2);
    let mut reader = reader(dir.path(), Start::Newest);
    Server::start(dir.path(), 1, 4).publish(0, 10..19);
    Server::start(dir.path(), 1, 4).publish(0, [20]);
    assert_eq!(drain(&mut reader), [Restarted, Missed(9), Row(20)]);
}

#[test]
fn a_row_is_never_given_under_the_wrong_schema() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    server.tables.clear();
    let wider = wider();
    let mut table = server.folder.table(TABLE, 0, &wider, 4, 1).unwrap();
    table.publish(&[INSTRUMENT; 16], Some(0));

    assert_fails(reader.latest(INSTRUMENT), "its columns have changed");
    assert_eq!(*reader.schema(), Quote::schema());
    assert_eq!(reader.poll().unwrap(), Restarted);
    assert_eq!(*reader.schema(), wider);
    assert_eq!(reader.last_restart(), Restart { new_run: false, new_columns: true });
    assert_eq!(reader.poll().unwrap(), Row(&[INSTRUMENT; 16][..]));
    assert_eq!(reader.latest(INSTRUMENT).unwrap(), Some(&[INSTRUMENT; 16][..]));
}

#[test]
fn a_table_that_the_new_run_lacks_is_an_error_until_it_returns() {
    let dir = tempdir().unwrap();
    Server::start(dir.path(), 1, 4).publish(0, [1]);
    let mut reader = reader(dir.path(), Start::Oldest);
    let mut server = Server::start(dir.path(), 0, 4);
    assert_eq!(poll(&mut reader), Row(1));
    assert_fails(reader.poll(), "the table `quotes`: there is none");
    assert_fails(reader.latest(INSTRUMENT), "the table `quotes`: there is none");
    server.add_shard(4);
    server.publish(0, [2]);
    assert_eq!(drain(&mut reader), [Restarted, Row(2)]);
}

#[test]
fn a_folder_that_was_deleted_and_made_again_is_followed() {
    let parent = tempdir().unwrap();
    let dir = parent.path().join("tables");
    Server::start(&dir, 1, 4).publish(0, [1]);
    let mut reader = reader(&dir, Start::Oldest);
    std::fs::remove_dir_all(&dir).unwrap();
    assert_eq!(drain(&mut reader), [Row(1)]);

    let mut server = Server::start(&dir, 1, 4);
    server.publish(0, [2]);
    wait_until(|| poll(&mut reader) == Restarted);
    assert_eq!(drain(&mut reader), [Row(2)]);
    wait_until(|| {
        server.shards[0].beat();
        reader.latest(INSTRUMENT).is_ok_and(|row| row.map(number_of) == Some(2))
    });
}
