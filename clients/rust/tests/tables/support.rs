use std::path::Path;
use std::time::{Duration, Instant};

use tickwell_tables::rows::Quote;
use tickwell_tables::write::{Folder, ShardWriter, TableWriter};
use tickwell_tables::{Poll, Reader, Result, Row, Schema, Start, Tables};

pub const TABLE: &str = "quotes";
pub const INSTRUMENT: u64 = 7;

/// Only there to turn a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A quote-sized row in which every word after the instrument depends on `number`, so that a torn one shows.
pub fn row(instrument: u64, number: u64) -> [u64; 15] {
    std::array::from_fn(|word| if word == 0 { instrument } else { number * word as u64 })
}

pub fn number_of(words: &[u64]) -> u64 {
    assert_eq!(words, row(words[0], words[1]), "a torn row");
    words[1]
}

/// A writer of [`TABLE`]. The instrument of shard n is [`INSTRUMENT`] + n.
pub struct Server {
    pub folder: Folder,
    pub shards: Vec<ShardWriter>,
    pub tables: Vec<TableWriter>,
}

impl Server {
    pub fn start(dir: &Path, shards: u8, log_rows: usize) -> Self {
        let mut server = Self { folder: Folder::claim(dir).unwrap(), shards: Vec::new(), tables: Vec::new() };
        (0..shards).for_each(|_| server.add_shard(log_rows));
        server.folder.remove_stale().unwrap();
        server
    }

    pub fn add_shard(&mut self, log_rows: usize) {
        let shard = self.shards.len() as u8;
        self.shards.push(self.folder.shard(shard).unwrap());
        self.tables.push(self.folder.table(TABLE, shard, &Quote::schema(), log_rows, 2).unwrap());
    }

    pub fn publish(&mut self, shard: usize, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            self.tables[shard].publish(&row(INSTRUMENT + shard as u64, number), Some(1));
        }
        self.shards[shard].beat();
    }
}

pub fn words<T: Row>(row: &T) -> &[u64] {
    bytemuck::cast_slice(std::slice::from_ref(row))
}

/// The quote's schema with one more column.
pub fn wider() -> Schema {
    let mut schema = Quote::schema();
    schema.push_f64("extra", None);
    schema
}

pub fn reader(dir: &Path, start: Start) -> Reader {
    Tables::open(dir).unwrap().reader(TABLE, start).unwrap()
}

/// The next poll, with a row's number in place of the row.
pub fn poll(reader: &mut Reader) -> Poll<u64> {
    reader.poll().unwrap().map(number_of)
}

pub fn drain(reader: &mut Reader) -> Vec<Poll<u64>> {
    std::iter::repeat_with(|| poll(reader)).take_while(|found| *found != Poll::Empty).collect()
}

pub fn latest(reader: &mut Reader, instrument: u64) -> Option<u64> {
    reader.latest(instrument).unwrap().map(number_of)
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, expected: &str) {
    let Err(error) = result else { panic!("no error, where {expected:?} was expected") };
    assert!(error.to_string().contains(expected), "\"{error}\" does not say {expected:?}");
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        std::thread::sleep(Duration::from_millis(1));
    }
}
