use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot claim {path}: it is in use by another writer")]
    InUse { path: PathBuf },
    #[error("cannot claim {dir}: {reason}")]
    UntrustedFolder { dir: PathBuf, reason: &'static str },
    #[error("cannot {action} {path}: it is not a tickwell file")]
    Foreign { action: &'static str, path: PathBuf },
    #[error("cannot read {path}: it has format version {found}, and this program reads version {supported}")]
    Version { path: PathBuf, found: u32, supported: u32 },
    #[error("cannot read {path}: it is truncated to {bytes} bytes")]
    Truncated { path: PathBuf, bytes: u64 },
    #[error("cannot read {path}: it is corrupt: {reason}")]
    Corrupt { path: PathBuf, reason: String },
    #[error("cannot create {path}: {reason}")]
    BadTable { path: PathBuf, reason: String },
    #[error("cannot use {name:?} as a table name in {dir}: it must be 1 to 200 letters, digits, `_` or `-`")]
    BadName { dir: PathBuf, name: String },
    #[error("cannot open the tables in {dir}: tickwell has not run there")]
    NoTables { dir: PathBuf },
    #[error("cannot read the table `{name}`: there is none in {dir}")]
    NoSuchTable { dir: PathBuf, name: String },
    #[error("cannot bind the column `{column}` of {path}: {reason}")]
    Column { path: PathBuf, column: String, reason: String },
    #[error("cannot read the latest row of {path}: its columns have changed; poll until `Restarted`")]
    SchemaChanged { path: PathBuf, new_run: bool },
    #[error("cannot read the latest row of {path}: its writer is dead")]
    WriterDead { path: PathBuf },
    #[error("cannot read the latest row of {path}: its writer is hung")]
    WriterHung { path: PathBuf },
    #[error("cannot read the latest row of {path}: it was being overwritten at every attempt")]
    Contended { path: PathBuf },
    #[error("cannot read the latest row of {path}: a new generation is about to take its place")]
    Replaced { path: PathBuf },
    #[error("cannot read {path} in this layout: {reason}")]
    BadLayout { path: PathBuf, reason: String },
    #[error("cannot start reading {path} there: {reason}")]
    BadStart { path: PathBuf, reason: String },
    #[error("cannot read {path} into {bytes} bytes: a row takes {row_bytes}")]
    SmallBuffer { path: PathBuf, bytes: usize, row_bytes: usize },
    #[error("cannot follow these tables together: {reason}")]
    BadFollower { reason: &'static str },
    #[error("cannot find the instrument `{name}` in {dir}")]
    NoSuchInstrument { dir: PathBuf, name: String },
    #[error("cannot find the instrument `{name}` in {dir}: it may be {}", .candidates.join(" or "))]
    AmbiguousInstrument { dir: PathBuf, name: String, candidates: Vec<String> },
}

impl Error {
    pub(crate) fn corrupt(path: &Path, reason: impl Into<String>) -> Self {
        Self::Corrupt { path: path.to_owned(), reason: reason.into() }
    }
}

pub(crate) trait IoContext<T> {
    /// Names the action that failed, and its path.
    fn during(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause })
    }
}

/// Turns a missing file into `None`: a writer may remove one at any time.
pub(crate) fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
