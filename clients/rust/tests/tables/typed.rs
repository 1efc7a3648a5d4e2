use bytemuck::{Zeroable, cast};
use tempfile::tempdir;
use tickwell_tables::rows::Quote;
use tickwell_tables::write::Folder;
use tickwell_tables::{Column, Kind, Poll, Row, Schema, Start, Tables};

use crate::support::*;

fn column<'a>(schema: &'a mut Schema, name: &str) -> &'a mut Column {
    schema.columns.iter_mut().find(|column| column.name == name).unwrap()
}

#[test]
fn added_and_moved_columns_break_no_reader() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 4);
    let mut reader = Tables::open(dir.path()).unwrap().typed::<Quote>(TABLE, Start::Newest).unwrap();
    let expected: Quote = cast(row(INSTRUMENT, 3));
    server.publish(0, [3]);
    assert_eq!(reader.poll().unwrap(), Poll::Row(expected));

    let added = wider();
    let added_row = [&row(INSTRUMENT, 3)[..], &[999]].concat();
    let (mut moved, mut moved_row) = (added.clone(), added_row.clone());
    column(&mut moved, "extra").offset = 7 * 8;
    column(&mut moved, "best_bid_price").offset = 15 * 8;
    moved_row.swap(7, 15);

    for (schema, words) in [(added, added_row), (moved, moved_row)] {
        server.tables = Vec::new();
        server.tables.push(server.folder.table(TABLE, 0, &schema, 4, 1).unwrap());
        server.tables[0].publish(&words, Some(0));
        assert_eq!(reader.latest(INSTRUMENT).unwrap(), Some(expected));
        assert_eq!(reader.poll().unwrap(), Poll::Restarted);
        assert_eq!(reader.poll().unwrap(), Poll::Row(expected));
    }
}

#[test]
fn a_column_of_another_type_is_an_error() {
    let dir = tempdir().unwrap();
    let mut schema = Quote::schema();
    column(&mut schema, "spread").kind = Kind::I64;
    let _table = Folder::claim(dir.path()).unwrap().table(TABLE, 0, &schema, 4, 1).unwrap();
    assert_fails(Tables::open(dir.path()).unwrap().typed::<Quote>(TABLE, Start::Newest), "it is I64, not F64");
}

#[test]
fn a_column_lost_in_a_restart_is_an_error_until_it_returns() {
    let dir = tempdir().unwrap();
    drop(Server::start(dir.path(), 1, 4));
    let mut reader = Tables::open(dir.path()).unwrap().typed::<Quote>(TABLE, Start::Newest).unwrap();
    let mut schema = Quote::schema();
    column(&mut schema, "spread").name = "width".to_owned();
    let mut table = Folder::claim(dir.path()).unwrap().table(TABLE, 0, &schema, 4, 1).unwrap();
    table.publish(&cast::<Quote, [u64; 15]>(Quote::zeroed()), Some(0));
    assert_eq!(reader.poll().unwrap(), Poll::Restarted);
    assert_fails(reader.poll(), "cannot bind the column `spread`");
    assert_fails(reader.poll(), "cannot bind the column `spread`");
    assert_fails(reader.last_known(0), "cannot bind the column `spread`");

    drop(table);
    Server::start(dir.path(), 1, 4).publish(0, [2]);
    let polls = [(); 3].map(|()| reader.poll().unwrap());
    assert_eq!(polls, [Poll::Restarted, Poll::Missed(1), Poll::Row(cast(row(INSTRUMENT, 2)))]);
}

#[test]
fn selected_columns_follow_the_header_wherever_the_table_has_them() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    assert_fails(reader.select(&["sprad"]), "cannot bind the column `sprad`");
    reader.select(&["spread", "valid", "event_id", "update_id"]).unwrap();
    server.publish(0, [10]);
    assert_eq!(reader.poll().unwrap(), Poll::Row(&[INSTRUMENT, 10, 20, 30, 40, 50, 120, 60][..]));

    let mut moved = wider();
    column(&mut moved, "spread").offset = 15 * 8;
    server.tables.clear();
    let mut table = server.folder.table(TABLE, 0, &moved, 4, 1).unwrap();
    table.publish(&[&row(INSTRUMENT, 1)[..], &[0.25_f64.to_bits()]].concat(), None);
    assert_eq!(reader.poll().unwrap(), Poll::Restarted);
    let spread = reader.schema().column("spread").unwrap().clone();
    assert_eq!(reader.poll().unwrap().map(|row| spread.value(row, 0).to_f64()), Poll::Row(0.25));
}
