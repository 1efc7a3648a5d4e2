//! The appliance's record of its inputs: writing it, playing it, and resuming from it. `docs/recording.md` describes it.
//!
//! ```text
//! feed thread ─ ring ─► shadow thread: a second core, zstd ─ queue ─► disk thread
//! ```
//!
//! The shadow core takes the same inputs as the live one, so it can save the live state at any moment without the hot
//! path knowing. It never waits for the disk, so it stays exact however the disk behaves.

mod disk;
mod files;
mod header;
mod play;
mod resume;
mod retained;
mod shadow;
mod tap;
mod track;

use std::fs::File;
use std::os::unix::fs::DirBuilderExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};

use crate::config::{Config, Record};
use crate::market::Request;
use crate::monitor::RecorderReport;
use crate::pipeline::{Core, Plan};
pub use header::Setup;
pub use play::{Beginning, Ending, Input, Player, Span, holds_recordings};
pub use resume::{go_past_published, resume};
pub use retained::{history, recall_history};
pub use tap::{Inputs, Tap, tap};

/// For how long a start or a stop waits for the disk.
const DISK_PATIENCE: Duration = Duration::from_secs(5);

/// New books spend the live feeds' budgets, and can themselves overflow a ring that is too small.
const REFRESH_AT_MOST_EVERY: Duration = Duration::from_secs(60);

/// What a shard's three threads tell each other and the cold thread.
#[derive(Default)]
struct Gauges {
    ring_bytes: AtomicU64,
    /// Compressed, and waiting for the disk.
    queued_bytes: AtomicU64,
    bytes_written: AtomicU64,
    inputs_dropped: AtomicU64,
    /// The ring has no room, so the shadow is missing inputs.
    is_overflowing: AtomicBool,
    /// How often the shadow has gone on after such a gap.
    gaps: AtomicU64,
    /// The first event id of the last file that could not be written.
    failed_file: AtomicU64,
    disk_error: Mutex<Option<String>>,
}

impl Gauges {
    fn disk_error(&self) -> MutexGuard<'_, Option<String>> {
        self.disk_error.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A recordings folder with this process as its only writer.
pub struct Shelf {
    record: Record,
    shards: usize,
    _lock: File,
}

impl Shelf {
    pub fn claim(record: &Record, shards: usize) -> anyhow::Result<Arc<Self>> {
        let claim = || {
            std::fs::DirBuilder::new().recursive(true).mode(0o750).create(&record.dir)?;
            rustix::fs::access(&record.dir, rustix::fs::Access::WRITE_OK)?;
            let lock = File::open(&record.dir)?;
            lock.try_lock().map_err(|_| anyhow!("another process is recording there"))?;
            files::remove_drafts(&record.dir)?;
            anyhow::Ok(lock)
        };
        let lock = claim().with_context(|| format!("cannot record in {}", record.dir.display()))?;
        Ok(Arc::new(Self { record: record.clone(), shards, _lock: lock }))
    }

    /// Starts recording a shard of `run` that begins as `core`. It returns once that is on the disk, if the disk works.
    pub fn start(
        self: &Arc<Self>,
        run: u64,
        config: &Config,
        shard: usize,
        core: &Core,
    ) -> anyhow::Result<(Tap, Recorder)> {
        let gauges = Arc::<Gauges>::default();
        let (tap, inputs) = tap::ring(self.record.buffer_bytes as usize, gauges.clone());
        let (disk, progress) = disk::spawn(self.clone(), shard, gauges.clone())?;
        let setup = (Setup::of(config, shard), config.plan.clone());
        let requests = shadow::spawn(shard, run, Core::restore(&core.save()?)?, setup, inputs, disk, &self.record)?;
        let _ = progress.recv_timeout(DISK_PATIENCE);
        let ring_capacity_bytes = self.record.buffer_bytes;
        Ok((tap, Recorder { gauges, progress, requests, ring_capacity_bytes, told: (None, 0, 0), refreshed: None }))
    }
}

/// A setup, and its compiled plan.
pub type Planned = (Setup, Arc<Plan>);

/// The cold thread's view of one shard's recording.
pub struct Recorder {
    gauges: Arc<Gauges>,
    /// One message when the first file has been tried. It closes when all has been written.
    progress: mpsc::Receiver<()>,
    /// What the shadow asks for once it has missed inputs, and so differs from the live core.
    pub requests: mpsc::Receiver<Request>,
    ring_capacity_bytes: u64,
    /// As of the last news: the error, the inputs dropped before it began, and the gaps.
    told: (Option<String>, u64, u64),
    refreshed: Option<Instant>,
}

pub enum News {
    Failing(String),
    Recovered { missing_inputs: u64 },
}

impl Recorder {
    pub fn report(&self) -> RecorderReport {
        let Gauges { ring_bytes, bytes_written, inputs_dropped, is_overflowing, .. } = &*self.gauges;
        let overflow = is_overflowing.load(Relaxed).then(|| "inputs come faster than they can be recorded".to_owned());
        RecorderReport {
            ring_bytes: ring_bytes.load(Relaxed),
            ring_capacity_bytes: self.ring_capacity_bytes,
            bytes_written: bytes_written.load(Relaxed),
            inputs_dropped: inputs_dropped.load(Relaxed),
            error: self.gauges.disk_error().clone().or(overflow),
        }
    }

    /// What has changed since the last call.
    pub fn news(&mut self) -> Option<News> {
        let RecorderReport { error, inputs_dropped, .. } = self.report();
        if error.is_some() {
            return (std::mem::replace(&mut self.told.0, error.clone()) != error).then_some(error?).map(News::Failing);
        }
        let missing_inputs = inputs_dropped - std::mem::replace(&mut self.told.1, inputs_dropped);
        (self.told.0.take().is_some() || missing_inputs > 0).then_some(News::Recovered { missing_inputs })
    }

    /// Whether to get the shadow the books that it has lost.
    pub fn needs_books(&mut self) -> bool {
        let gaps = self.gauges.gaps.load(Relaxed);
        let is_due = gaps != self.told.2 && self.refreshed.is_none_or(|at| at.elapsed() >= REFRESH_AT_MOST_EVERY);
        if is_due {
            (self.told.2, self.refreshed) = (gaps, Some(Instant::now()));
        }
        is_due
    }

    /// Waits for the rest to be written. The [`Tap`] must have been dropped.
    pub fn finish(&self) {
        let ended = std::iter::repeat_with(|| self.progress.recv_timeout(DISK_PATIENCE)).find_map(Result::err);
        if let Some(error) = self.report().error {
            tracing::warn!("the end of the recording is missing: {error}");
        } else if ended == Some(mpsc::RecvTimeoutError::Timeout) {
            tracing::warn!("the end of the recording is missing: the disk does not answer");
        }
    }
}
