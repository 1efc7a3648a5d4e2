//! The running appliance's rows on their way into the Parquet store. `docs/store.md` describes it.
//!
//! ```text
//! shared tables ─► copier: reads them as any reader does, into a draft ─► committer: takes the store's lock
//! ```
//!
//! Neither thread has a way to hold up another. While the committer waits the draft grows, and while the copier waits
//! the tables' logs run on. Whatever is lost by that goes in the [`Ledger`].

mod committer;
mod copier;
mod intake;
mod journal;
mod ledger;
mod parts;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::config::Config;
use crate::monitor::rows::ArchiveStats;
use crate::os::system_time;
use crate::research::store::Effort;
pub use intake::{Intake, check};
use ledger::Ledger;
pub use parts::Parts;

/// For how long a start or a reload waits for the store.
const START_PATIENCE: Duration = Duration::from_secs(5);

/// The last commit syncs a file for each table and instrument.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

const EFFORT: Effort = Effort { buffer_bytes: 8 << 20, in_parallel: false };

/// The cold thread's view of the archive.
pub struct Archiver {
    pub intake: Intake,
    ledger: Arc<Ledger>,
    /// One message when the journal has been tried. It closes when all has been committed.
    progress: mpsc::Receiver<()>,
}

impl Archiver {
    /// Call it before any row is published, and [`Intake::follow`] once the tables are there.
    pub fn start(config: &Config, tables_dir: &Path) -> anyhow::Result<Option<Self>> {
        let Some(parts) = Parts::new(config, tables_dir, Box::new(system_time))? else { return Ok(None) };
        let (Parts { intake, ledger, copier, committer, queue }, (tried, progress)) = (parts, mpsc::channel());
        std::thread::Builder::new().name("archive-commit".into()).spawn(move || committer.run(queue, tried))?;
        std::thread::Builder::new().name("archive-copy".into()).spawn(move || copier.run())?;
        let _ = progress.recv_timeout(START_PATIENCE);
        Ok(Some(Self { intake, ledger, progress }))
    }

    pub fn stats(&self) -> ArchiveStats {
        self.ledger.stats()
    }

    /// Waits for the rest to be committed. The shards must have ended, and every other [`Intake`] be about to go.
    pub fn finish(self) -> ArchiveStats {
        drop(self.intake);
        let ended = std::iter::repeat_with(|| self.progress.recv_timeout(STOP_PATIENCE)).find_map(Result::err);
        if ended == Some(mpsc::RecvTimeoutError::Timeout) {
            self.ledger.lose(self.ledger.stored_until(), None, "the store did not answer before the stop".into());
        }
        self.ledger.stats()
    }
}
