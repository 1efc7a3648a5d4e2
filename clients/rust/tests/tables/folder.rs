use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;

use tempfile::tempdir;
use tickwell_tables::rows::{Quote, Trade};
use tickwell_tables::write::{Folder, TableWriter};
use tickwell_tables::{Column, Error, Kind, Row, Start, Tables};

use crate::support::*;

fn listing(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_second_writer_is_refused_while_any_part_of_the_first_lives() {
    let dir = tempdir().unwrap();
    let Server { folder, shards, tables } = Server::start(dir.path(), 1, 4);
    assert!(matches!(folder.shard(0), Err(Error::InUse { .. })));
    assert!(matches!(folder.table(TABLE, 0, &Quote::schema(), 4, 1), Err(Error::InUse { .. })));
    drop((folder, shards));
    assert!(matches!(Folder::claim(dir.path()), Err(Error::InUse { .. })));
    drop(tables);
    Folder::claim(dir.path()).unwrap();
}

#[test]
fn only_the_owner_writes_and_only_the_group_reads() {
    let parent = tempdir().unwrap();
    let dir = parent.path().join("tables");
    drop(Server::start(&dir, 1, 4));
    for name in [".", "tickwell.lock", "0.shard", "quotes.0.table"] {
        assert_eq!(dir.join(name).metadata().unwrap().mode() & 0o027, 0, "{name}");
    }
}

#[test]
fn a_folder_that_others_control_is_refused() {
    let dir = tempdir().unwrap();
    fs::set_permissions(dir.path(), Permissions::from_mode(0o1777)).unwrap();
    assert_fails(Folder::claim(dir.path()), "other users can write to it");

    // Root can give a folder away; for anyone else the root folder is already another's.
    let not_ours = tempdir().unwrap();
    let is_root = not_ours.path().metadata().unwrap().uid() == 0;
    if is_root {
        chown(not_ours.path(), Some(1), None).unwrap();
    }
    assert_fails(Folder::claim(if is_root { not_ours.path() } else { Path::new("/") }), "another user owns it");
}

#[test]
fn stale_files_are_removed_and_foreign_ones_are_left_alone() {
    let dir = tempdir().unwrap();
    drop(Server::start(dir.path(), 2, 4));
    fs::write(dir.path().join("quotes.0.table.tickwell-tmp"), "").unwrap();
    fs::write(dir.path().join("trades.0.table.tickwell-tmp"), "TICKWELL").unwrap();
    fs::write(dir.path().join("empty.0.table"), "").unwrap();
    fs::write(dir.path().join("mine.0.table"), "precious").unwrap();
    fs::copy(dir.path().join("quotes.1.table"), dir.path().join("backup")).unwrap();
    symlink("backup", dir.path().join("link.0.table")).unwrap();

    let server = Server::start(dir.path(), 1, 4);
    for name in ["empty", "link", "mine"] {
        assert_fails(server.folder.table(name, 0, &Quote::schema(), 4, 1), "it is not a tickwell file");
    }
    let kept =
        ["0.shard", "backup", "empty.0.table", "link.0.table", "mine.0.table", "quotes.0.table", "tickwell.lock"];
    assert_eq!(listing(dir.path()), kept);
    assert_eq!(fs::read(dir.path().join("mine.0.table")).unwrap(), b"precious");
}

#[test]
fn a_foreign_file_is_not_taken_for_the_lock() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("tickwell.lock"), "precious").unwrap();
    assert_fails(Folder::claim(dir.path()), "it is not a tickwell file");
    assert_eq!(fs::read(dir.path().join("tickwell.lock")).unwrap(), b"precious");
}

#[test]
fn the_last_visible_event_survives_runs_without_events() {
    let dir = tempdir().unwrap();
    let shard = || Folder::claim(dir.path()).unwrap().shard(3).unwrap();
    assert_eq!(shard().previous_event_id(), 0);
    shard().set_visible(42);
    assert_eq!(shard().previous_event_id(), 42);
    assert_eq!(shard().previous_event_id(), 42);
}

#[test]
fn a_table_name_cannot_leave_the_folder() {
    let dir = tempdir().unwrap();
    let server = Server::start(&dir.path().join("tables"), 2, 4);
    let tables = Tables::open(dir.path().join("tables")).unwrap();
    for name in ["", "..", "../quotes", "a/b", "quotes.0"] {
        assert_fails(server.folder.table(name, 0, &Quote::schema(), 4, 1), "as a table name");
        assert_fails(tables.reader(name, Start::Oldest), "as a table name");
    }
    assert_eq!(tables.names().unwrap(), [TABLE]);
}

#[test]
fn a_table_that_could_not_be_read_is_not_created() {
    let dir = tempdir().unwrap();
    let server = Server::start(dir.path(), 1, 4);
    assert_fails(server.folder.table(TABLE, 1, &Trade::schema(), 4, 1), "another shard of the table has different");
    assert_fails(server.folder.table("huge", 0, &Quote::schema(), usize::MAX, 1), "it is too large");
    for (name, offset, expected) in
        [("spread", 0, "two columns are named"), ("late", 113, "within the row"), (&"x".repeat(109), 0, "1 to 108")]
    {
        let mut schema = Quote::schema();
        schema.columns.push(Column::scalar(name, Kind::F64, offset));
        assert_fails(server.folder.table("bad", 0, &schema, 4, 1), expected);
    }
}

#[test]
fn memory_is_reserved_at_the_start() {
    let dir = tempdir().unwrap();
    drop(Server::start(dir.path(), 1, 1000));
    let file = dir.path().join("quotes.0.table").metadata().unwrap();
    assert_eq!(file.len(), TableWriter::bytes_needed(&Quote::schema(), 1000, 2));
    assert!(file.blocks() * 512 >= file.len());

    // Beyond any file offset, so this fails without filling the file system.
    let folder = Folder::claim(dir.path()).unwrap();
    assert_fails(folder.table("huge", 0, &Quote::schema(), 1 << 56, 1), "cannot reserve memory for");
    assert_eq!(listing(dir.path()), ["0.shard", "quotes.0.table", "tickwell.lock"]);
}
