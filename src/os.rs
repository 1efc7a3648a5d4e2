//! The time of day, small files and descriptors, for any module outside the core.

use std::io::{self, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Nanoseconds since the epoch.
pub fn system_time() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

/// For files that people write, such as the configuration.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    if std::fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_string(&mut text)? as u64 == MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(text)
}

/// Files that overlap in time are all open at once, and the usual soft limit of 1,024 is there only for `select`.
pub fn allow_many_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If it stays lower, the file that does not open says so.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
