//! Pins the bytes that `docs/table-format.md` promises. Moving any of them needs a new format version.

use std::fs;

use bytemuck::pod_read_unaligned;
use tempfile::tempdir;
use tickwell_tables::rows::{Bar, Book, BookChange, FeedEvent, Header, Instrument, InstrumentStatus, Quote, Trade};
use tickwell_tables::write::Folder;
use tickwell_tables::{Row, Tables};

use crate::support::*;

fn words<const N: usize>(bytes: &[u8], offset: usize) -> [u64; N] {
    pod_read_unaligned(&bytes[offset..][..N * 8])
}

fn halves<const N: usize>(bytes: &[u8], offset: usize) -> [u32; N] {
    pod_read_unaligned(&bytes[offset..][..N * 4])
}

#[test]
fn the_files_are_as_documented() {
    let dir = tempdir().unwrap();
    Server::start(dir.path(), 1, 4).publish(0, 0..9);
    let mut server = Server::start(dir.path(), 1, 4);
    server.publish(0, 0..2);
    server.shards[0].set_visible(77);
    let [folder, shard, table] =
        ["tickwell.lock", "0.shard", "quotes.0.table"].map(|name| fs::read(dir.path().join(name)).unwrap());

    let [run] = words(&folder, 16);
    for (file, role, len) in [(&folder, 1, 4096), (&shard, 2, 4096), (&table, 3, 8192)] {
        assert_eq!(
            (&file[..8], halves(file, 8), words(file, 16), file.len()),
            (&b"TICKWELL"[..], [1, role], [run], len)
        );
    }
    assert_eq!(words(&folder, 128), [run + 3, 1], "changes, ready");
    assert_ne!(words(&shard, 128), [0], "heartbeat");
    assert_eq!(words(&shard, 256), [77, 0], "visible, previous");

    assert_eq!(words(&table, 24), [run + 1, 9, 4, 2], "generation, rows before, log rows, instruments");
    assert_eq!(halves(&table, 56), [15, 20], "row words, columns");
    assert_eq!((words(&table, 128), words(&table, 256)), ([0], [2]), "closed, head");
    let lagging = 512 + 7 * 128;
    assert_eq!((&table[lagging..][..8], halves(&table, lagging + 108)), (&b"lagging\0"[..], [6, 4, 40, 0, 1]));
    for slot in [4096 + 128, 4096 + 5 * 128] {
        assert_eq!((words(&table, slot), words(&table, slot + 8)), ([4], row(INSTRUMENT, 1)));
    }
}

#[test]
fn every_kind_of_column_reads_back() {
    let dir = tempdir().unwrap();
    let folder = Folder::claim(dir.path()).unwrap();
    for schema in [Book::schema_with_levels(20), Book::schema_with_levels(1), Trade::schema(), Instrument::schema()] {
        folder.table(TABLE, 0, &schema, 1, 0).unwrap();
        assert_eq!(Tables::open(dir.path()).unwrap().schema(TABLE).unwrap(), schema);
    }
}

#[test]
fn the_rows_keep_their_sizes() {
    let sizes = [
        size_of::<Header>(),
        size_of::<Instrument>(),
        size_of::<InstrumentStatus>(),
        size_of::<FeedEvent>(),
        size_of::<Quote>(),
        size_of::<Book>(),
        size_of::<BookChange>(),
        size_of::<Trade>(),
        size_of::<Bar>(),
    ];
    assert_eq!(sizes, [48, 304, 56, 312, 120, 112, 88, 232, 168]);
}

#[test]
fn the_common_columns_keep_their_offsets() {
    let schema = Book::schema();
    let names = ["instrument", "event_time", "recv_time", "event_id", "publish_time", "lagging", "valid", "complete"];
    assert_eq!(names.map(|name| schema.column(name).unwrap().offset), [0, 8, 16, 24, 32, 40, 44, 45]);
}
