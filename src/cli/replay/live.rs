//! Replay into shared tables, paced, so that a strategy runs unchanged on the past.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tickwell_tables::write::Folder;

use crate::capture::Merge;
use crate::cli::stop_on_signal;
use crate::config::{Config, Shard};
use crate::market::MAX_INSTRUMENTS;
use crate::monitor::Monitor;
use crate::runtime::FeedStage;

/// Of wall time. Readers take a writer without a heartbeat for hung.
const BEAT_EVERY: Duration = Duration::from_millis(10);

pub fn replay(mut input: Merge, config: &Config, dir: &Path, speed: f64) -> anyhow::Result<()> {
    let (stop, folder, wanted) = (stop_on_signal()?, Folder::claim(dir)?, config.wanted(None));
    let instruments = if config.feeds.is_empty() { MAX_INSTRUMENTS } else { wanted.len() };
    let (mut stage, mut outlets) = FeedStage::new(&config.plan, instruments, wanted, &folder, 0, &Shard::UNPINNED)?;
    let (mut monitor, counter) = (Monitor::new(&folder, dir, 1)?, quanta::Clock::new());
    folder.remove_stale()?;
    let (started, mut first_time) = (Instant::now(), None);
    let mut last_beat = started;
    while !stop.load(Ordering::Relaxed)
        && let Some(line) = input.next_line()?
    {
        let due = Duration::from_secs_f64(
            (line.recv_time - *first_time.get_or_insert(line.recv_time)).max(0) as f64 / 1e9 / speed,
        );
        loop {
            if last_beat.elapsed() >= BEAT_EVERY {
                last_beat = Instant::now();
                // Ticks would close bars at moments that differ from run to run, so time stands still between lines.
                stage.beat();
                monitor.visit();
            }
            match due.checked_sub(started.elapsed()).filter(|_| !stop.load(Ordering::Relaxed)) {
                Some(wait) => std::thread::sleep(wait.min(BEAT_EVERY)),
                None => break,
            }
        }
        if let Err(cause) = stage.input(&line, counter.raw()) {
            return Err(input.error(cause.to_string()).into());
        }
        // Nobody can answer a request in replay.
        while outlets.requests.pop().is_ok() {}
        monitor.take(0, &mut outlets.samples, &outlets.meters);
    }
    stage.end();
    monitor.finish()
}
