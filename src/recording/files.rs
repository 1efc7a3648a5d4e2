//! The files of a recordings folder: their names, and the budget that they share.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use tickwell_tables::rows::Header;

const SUFFIX: &str = ".cap.zst";
pub const DRAFT_SUFFIX: &str = ".draft";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";

pub struct Entry {
    pub path: PathBuf,
    pub first_event_id: u64,
    bytes: u64,
    modified: SystemTime,
}

pub fn shard_of(event_id: u64) -> usize {
    Header { event_id, ..Header::default() }.shard().into()
}

/// As in `20270102T111301Z-0-28108021576562500.cap.zst`: the time, the shard, and the first event.
pub fn name(time: i64, first_event_id: u64) -> String {
    let time = crate::market::timestamp(time).strftime(TIME_FORMAT);
    format!("{time}-{}-{first_event_id}{SUFFIX}", shard_of(first_event_id))
}

fn first_event_id(name: &str) -> Option<u64> {
    let [time, shard, id] = name.strip_suffix(SUFFIX)?.split('-').collect::<Vec<_>>().try_into().ok()?;
    jiff::civil::DateTime::strptime(TIME_FORMAT, time).ok()?;
    id.parse().ok().filter(|&id| shard.parse() == Ok(shard_of(id)))
}

/// The files that have a name like ours with `ending` after it, each shard's oldest first. No others are ever touched.
fn list_ending(dir: &Path, ending: &str) -> io::Result<Vec<Entry>> {
    let entry = |entry: fs::DirEntry| {
        let first_event_id = first_event_id(entry.file_name().to_str()?.strip_suffix(ending)?)?;
        let metadata = entry.metadata().ok()?;
        Some(Entry { path: entry.path(), first_event_id, bytes: metadata.len(), modified: metadata.modified().ok()? })
    };
    let mut entries: Vec<_> = fs::read_dir(dir)?.flatten().filter_map(entry).collect();
    // Below the shard, an event id rises from run to run, even if the clock has stepped back.
    entries.sort_by_key(|entry| entry.first_event_id << 8);
    Ok(entries)
}

pub fn list(dir: &Path) -> io::Result<Vec<Entry>> {
    list_ending(dir, "")
}

pub fn remove_drafts(dir: &Path) -> io::Result<()> {
    list_ending(dir, DRAFT_SUFFIX)?.iter().try_for_each(|entry| fs::remove_file(&entry.path))
}

/// Deletes the oldest files until the rest take at most `bytes`. The newest of each of the `shards` stays.
pub fn prune(dir: &Path, bytes: u64, shards: usize) -> io::Result<()> {
    let mut entries = list(dir)?;
    let newest = |shard| entries.iter().map(|entry| entry.first_event_id).rfind(|&id| shard_of(id) == shard);
    let kept: Vec<_> = (0..shards).filter_map(newest).collect();
    let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
    // Event ids count each shard's own inputs, so they say nothing about age across shards.
    entries.sort_by_key(|entry| entry.modified);
    for entry in &entries {
        if total > bytes && !kept.contains(&entry.first_event_id) {
            total -= entry.bytes;
            match fs::remove_file(&entry.path) {
                // Another shard may have been quicker.
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
                _ => {}
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_oldest_files_go_whichever_shard_has_counted_further() {
        let dir = tempfile::tempdir().unwrap();
        // In the order of their writing. Shard 1 is the busier.
        let ids = [1 << 56 | 1000, 10, 1 << 56 | 2000, 11, 1 << 56 | 3000, 12];
        for (id, second) in ids.into_iter().zip(0..) {
            let file = fs::File::create(dir.path().join(name(0, id))).unwrap();
            file.set_len(100)
                .and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)))
                .unwrap();
        }
        let left = |bytes| {
            prune(dir.path(), bytes, 2).unwrap();
            list(dir.path()).unwrap().iter().map(|entry| entry.first_event_id).collect::<Vec<_>>()
        };
        assert_eq!(left(400), [ids[3], ids[5], ids[2], ids[4]]);
        assert_eq!(left(0), [ids[5], ids[4]]);
    }
}
