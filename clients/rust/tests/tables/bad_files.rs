use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};
use tickwell_tables::Poll::{Missed, Row};
use tickwell_tables::{Reader, Result, Start, Tables};

use crate::support::*;

const HEAD: u64 = 256;
const SLOTS: u64 = 4096;
const SLOT_BYTES: u64 = 128;
/// The second latest slot, after four log slots.
const LATEST: u64 = SLOTS + 5 * SLOT_BYTES;

/// What a dead writer left: rows 0 to 3, which fill the log.
struct Remains {
    dir: TempDir,
    path: PathBuf,
}

impl Remains {
    fn new() -> Self {
        let dir = tempdir().unwrap();
        Server::start(dir.path(), 1, 4).publish(0, 0..4);
        Self { path: dir.path().join("quotes.0.table"), dir }
    }

    fn patch(&self, offset: u64, words: &[u64]) -> &Self {
        File::options()
            .write(true)
            .open(&self.path)
            .unwrap()
            .write_all_at(bytemuck::cast_slice(words), offset)
            .unwrap();
        self
    }

    fn read(&self) -> Result<Reader> {
        Tables::open(self.dir.path())?.reader(TABLE, Start::Sequence(0))
    }
}

#[test]
fn a_folder_without_tables_is_named() {
    let dir = tempdir().unwrap();
    assert_fails(Tables::open(dir.path()), &format!("{}: tickwell has not run there", dir.path().display()));
}

#[test]
fn a_truncated_file_is_an_error() {
    let remains = Remains::new();
    let bytes = fs::read(&remains.path).unwrap();
    for len in [0, 8, 63, 600, 4096, bytes.len() - 1] {
        fs::write(&remains.path, &bytes[..len]).unwrap();
        assert_fails(remains.read(), &format!("quotes.0.table: it is truncated to {len} bytes"));
    }
}

#[test]
fn a_foreign_newer_or_misnamed_file_is_an_error() {
    assert_fails(Remains::new().patch(0, &[1]).read(), "quotes.0.table: it is not a tickwell file");
    assert_fails(Remains::new().patch(8, &[2 | 3 << 32]).read(), "format version 2, and this program reads version 1");
    let remains = Remains::new();
    fs::copy(remains.dir.path().join("0.shard"), &remains.path).unwrap();
    assert_fails(remains.read(), "different kinds");
}

#[test]
fn damage_to_any_byte_of_the_header_or_a_column_is_an_error() {
    let remains = Remains::new();
    let bytes = fs::read(&remains.path).unwrap();
    for offset in (0..72).chain(512..640) {
        let mut damaged = bytes.clone();
        damaged[offset] ^= 0x10;
        fs::write(&remains.path, damaged).unwrap();
        assert_fails(remains.read(), "quotes.0.table");
    }
}

#[test]
fn impossible_row_numbers_are_errors() {
    for head in [5, u64::MAX] {
        assert_fails(Remains::new().patch(HEAD, &[head]).read(), "its row count is ahead of its log");
    }
    for stamp in [4, 1000, u64::MAX] {
        let remains = Remains::new();
        let mut reader = remains.read().unwrap();
        remains.patch(SLOTS, &[stamp]);
        assert_fails(reader.poll(), "an impossible number");
    }
}

#[test]
fn a_damaged_file_does_not_keep_the_next_writer_from_starting() {
    let remains = Remains::new();
    remains.patch(24, &[0; 5]);
    Server::start(remains.dir.path(), 1, 4).publish(0, [9]);
    assert_eq!(drain(&mut remains.read().unwrap()), [Row(9)]);
}

#[test]
fn a_log_slot_left_half_written_is_reported_missed() {
    let remains = Remains::new();
    let mut reader = remains.patch(SLOTS, &[9, INSTRUMENT, 4]).read().unwrap();
    assert_eq!(drain(&mut reader), [Missed(1), Row(1), Row(2), Row(3)]);
    assert_eq!(reader.rows_written(), 4);
}

#[test]
fn a_latest_slot_left_half_written_is_read_from_the_log() {
    let remains = Remains::new();
    let mut reader = remains.patch(LATEST, &[7, INSTRUMENT, 999]).patch(HEAD, &[3]).read().unwrap();
    assert_eq!(reader.last_known(INSTRUMENT).unwrap().map(number_of), Some(3));
    assert_eq!(reader.rows_written(), 4);

    remains.patch(LATEST, &[u64::MAX]);
    assert_fails(reader.last_known(INSTRUMENT), "at every attempt");
}
