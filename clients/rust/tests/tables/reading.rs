use tempfile::tempdir;
use tickwell_tables::Poll::{Empty, Missed, Row};
use tickwell_tables::{Start, Tables, WriterState};

use crate::support::*;

#[test]
fn oldest_starts_with_what_the_log_holds_and_newest_with_what_comes_next() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 3);
    server.publish(0, 0..6);
    let (mut oldest, mut newest) = (reader(dir.path(), Start::Oldest), reader(dir.path(), Start::Newest));
    assert_eq!(drain(&mut oldest), [Row(2), Row(3), Row(4), Row(5)]);
    server.publish(0, [6]);
    assert_eq!(drain(&mut newest), [Row(6)]);
    assert_eq!(newest.rows_written(), 7);
}

#[test]
fn an_overtaken_reader_gets_the_exact_count_and_all_that_remains() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 2);
    let mut reader = reader(dir.path(), Start::Newest);
    server.publish(0, 0..11);
    assert_eq!(drain(&mut reader), [Missed(9), Row(9), Row(10)]);
}

#[test]
fn a_reader_overtaken_while_it_handles_a_miss_still_gets_rows() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 8);
    let mut reader = reader(dir.path(), Start::Newest);
    server.publish(0, 0..10);
    assert_eq!(poll(&mut reader), Missed(2));
    server.publish(0, [10]);
    assert_eq!(poll(&mut reader), Missed(5));
    server.publish(0, [11]);
    assert_eq!(poll(&mut reader), Row(7));
}

#[test]
fn a_busy_shard_does_not_starve_another() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 8);
    server.publish(0, 0..4);
    server.publish(1, 100..102);
    let mut reader = reader(dir.path(), Start::Oldest);
    assert_eq!(drain(&mut reader), [Row(0), Row(100), Row(1), Row(101), Row(2), Row(3)]);
    assert_eq!(reader.rows_written(), 6);
}

#[test]
fn latest_gives_each_instrument_its_own_row() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 2);
    let mut reader = reader(dir.path(), Start::Newest);
    server.publish(0, 0..5);
    server.publish(1, [100]);
    server.tables[0].publish(&row(INSTRUMENT, 99), None);
    assert_eq!(latest(&mut reader, INSTRUMENT), Some(4));
    assert_eq!(latest(&mut reader, INSTRUMENT + 1), Some(100));
    assert_eq!(latest(&mut reader, 0), None, "a vacant slot is not instrument 0");

    server.tables[0].publish(&row(55, 6), Some(1));
    assert_eq!(latest(&mut reader, INSTRUMENT), None, "its slot has gone to another instrument");
    assert_eq!(latest(&mut reader, 55), Some(6));
}

#[test]
fn a_dead_shard_has_no_current_rows_while_the_others_do() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 2);
    server.publish(0, [1]);
    server.publish(1, [2]);
    let (tables, mut reader) = (Tables::open(dir.path()).unwrap(), reader(dir.path(), Start::Newest));
    assert_eq!((tables.writer(), latest(&mut reader, INSTRUMENT + 1)), (WriterState::Alive, Some(2)));

    server.shards.pop();
    assert_eq!(tables.writer(), WriterState::Dead);
    assert_fails(reader.latest(INSTRUMENT + 1), "quotes.1.table: its writer is dead");
    assert_eq!(reader.last_known(INSTRUMENT + 1).unwrap().map(number_of), Some(2));
    assert_eq!(latest(&mut reader, INSTRUMENT), Some(1));

    server.tables.clear();
    assert_fails(reader.latest(INSTRUMENT), "its writer is dead");
}

#[test]
fn a_writer_without_a_heartbeat_is_hung_until_it_beats_again() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 2);
    server.publish(0, [1]);
    let (tables, mut reader) = (Tables::open(dir.path()).unwrap(), reader(dir.path(), Start::Newest));
    wait_until(|| tables.writer() == WriterState::Hung);
    assert_fails(reader.latest(INSTRUMENT), "its writer is hung");
    assert_eq!(reader.last_known(INSTRUMENT).unwrap().map(number_of), Some(1));
    server.shards[0].beat();
    assert_eq!((tables.writer(), latest(&mut reader, INSTRUMENT)), (WriterState::Alive, Some(1)));
}

#[test]
fn a_filter_passes_over_other_instruments_but_not_over_a_loss() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    reader.only(&[30, 10]);
    for (number, instrument) in (0..).zip([10, 20, 20, 10, 20, 30]) {
        server.tables[0].publish(&row(instrument, number), None);
    }
    assert_eq!(drain(&mut reader), [Missed(2), Row(3), Row(5)]);
}

#[test]
fn a_chunk_ends_where_the_buffer_is_full_or_rows_were_lost() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 2, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    assert_fails(reader.read_chunk(&mut [0; 14]), "into 112 bytes: a row takes 120");
    let mut chunk = || {
        let mut buffer = [0; 3 * 15 + 14];
        let polled = reader.read_chunk(&mut buffer).unwrap();
        polled.map(|count| buffer.chunks(15).take(count).map(number_of).collect::<Vec<_>>())
    };
    server.publish(0, 0..4);
    server.publish(1, 100..106);
    assert_eq!(chunk(), Row(vec![0, 1, 2]));
    assert_eq!(chunk(), Missed(2));
    assert_eq!(chunk(), Row(vec![3, 102, 103]));
    assert_eq!(chunk(), Row(vec![104, 105]));
    assert_eq!(chunk(), Empty);
}
