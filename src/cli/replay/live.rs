//! Replay into shared tables, paced, so that a strategy runs unchanged on the past.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use tickwell_tables::write::Folder;

use super::Playable;
use crate::capture::Line;
use crate::cli::stop_on_signal;
use crate::config::Shard;
use crate::market::Message;
use crate::monitor::Monitor;
use crate::pipeline::{Change, Output, Plan};
use crate::recording::{Beginning, Ending, Player, Span};
use crate::research::history::Listener;
use crate::runtime::{FeedStage, Outlets, Reloading, TablePlace};

/// Of wall time. Readers take a writer without a heartbeat for hung.
const BEAT_EVERY: Duration = Duration::from_millis(10);

struct Replay<'a> {
    lanes: HashMap<usize, Lane>,
    /// Its new tables are shown once no shard is left on the old plan.
    reloading: Option<(Reloading, usize)>,
    folder: Folder,
    dir: &'a Path,
    shards: usize,
    monitor: Option<Monitor>,
    pace: Pace,
    last_beat: Instant,
    counter: quanta::Clock,
    stop: Arc<AtomicBool>,
}

struct Lane {
    stage: FeedStage,
    outlets: Outlets,
    plan: Arc<Plan>,
    slots: usize,
}

struct Pace {
    speed: f64,
    /// What comes before this is played at once.
    from: i64,
    /// The first time that was paced, and when.
    origin: Option<(i64, Instant)>,
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
struct Interrupted;

pub fn replay(input: &Playable, span: Span, dir: &Path, speed: f64) -> anyhow::Result<()> {
    let (stop, folder) = (stop_on_signal()?, Folder::claim(dir)?);
    let mut replay = Replay {
        lanes: HashMap::new(),
        reloading: None,
        dir,
        shards: if let Playable::Captured(input, _) = input { input.shards() } else { 1 },
        monitor: None,
        folder,
        pace: Pace { speed, from: span.from, origin: None },
        last_beat: Instant::now(),
        counter: quanta::Clock::new(),
        stop,
    };
    input.play(span, &mut replay).or_else(|error| error.downcast::<Interrupted>().map(drop))?;
    replay.lanes.into_values().for_each(|lane| lane.stage.end());
    replay.monitor.map_or(Ok(()), Monitor::finish)
}

impl Replay<'_> {
    fn give(
        &mut self,
        lane: usize,
        time: i64,
        input: impl FnOnce(&mut FeedStage, u64) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.wait_for(time)?;
        let Lane { stage, outlets, .. } = self.lanes.get_mut(&lane).context("the lane has not begun")?;
        input(stage, self.counter.raw())?;
        // Nobody can answer a request in replay.
        while outlets.requests.pop().is_ok() {}
        self.monitor.iter_mut().for_each(|monitor| monitor.take(lane, &mut outlets.samples, &outlets.meters));
        Ok(())
    }

    fn wait_for(&mut self, time: i64) -> Result<(), Interrupted> {
        loop {
            if self.stop.load(Ordering::Relaxed) {
                return Err(Interrupted);
            }
            if self.last_beat.elapsed() >= BEAT_EVERY {
                self.last_beat = Instant::now();
                // Ticks would close bars at moments that differ from run to run, so time stands still between lines.
                self.lanes.values_mut().for_each(|lane| lane.stage.beat());
                self.monitor.iter_mut().for_each(Monitor::visit);
            }
            let Some(wait) = self.pace.wait_for(time) else { return Ok(()) };
            std::thread::sleep(wait.min(BEAT_EVERY));
        }
    }
}

impl Pace {
    fn wait_for(&mut self, time: i64) -> Option<Duration> {
        let is_paced = time >= self.from && self.speed.is_finite();
        let (first, began) = *is_paced.then(|| self.origin.get_or_insert_with(|| (time, Instant::now())))?;
        Duration::from_secs_f64((time - first).max(0) as f64 / 1e9 / self.speed).checked_sub(began.elapsed())
    }
}

impl Listener for Replay<'_> {
    fn hear(&mut self, message: &Message, _: &mut Output) -> anyhow::Result<()> {
        self.give(0, message.envelope.recv_time, |stage, read_at| {
            stage.take(message, read_at);
            Ok(())
        })
    }
}

impl Player for Replay<'_> {
    fn begin(&mut self, lane: usize, Beginning { core, plan, slots }: Beginning) -> anyhow::Result<()> {
        // The tables of both are made anew, and the counts start again.
        drop((self.lanes.remove(&lane), self.monitor.take()));
        self.monitor = Some(Monitor::new(&self.folder, self.dir, self.shards)?);
        let (shard, folder) = (lane as u8, &self.folder);
        let place = TablePlace { folder, shard, slots };
        let (stage, outlets) = FeedStage::of_core(core, &plan, folder.shard(shard)?, place, &Shard::UNPINNED)?;
        self.lanes.insert(lane, Lane { stage, outlets, plan, slots });
        Ok(folder.remove_stale()?)
    }

    fn input(&mut self, lane: usize, line: &Line) -> anyhow::Result<()> {
        self.give(lane, line.recv_time, |stage, read_at| Ok(stage.input(line, read_at)?))
    }

    fn reload(&mut self, lane: usize, change: Change, recv_time: i64) -> anyhow::Result<()> {
        let Lane { stage, plan, slots, .. } = self.lanes.get_mut(&lane).context("the lane has not begun")?;
        let old = std::mem::replace(plan, change.plan.clone());
        let (reloading, done) = self.reloading.get_or_insert_with(|| (Reloading::new(&old), 0));
        let reload =
            reloading.prepare(TablePlace { folder: &self.folder, shard: lane as u8, slots: *slots }, change)?;
        let beats = reload.beats;
        stage.reload(reload, None, recv_time, self.counter.raw());
        (0..beats).for_each(|_| stage.beat());
        *done += 1;
        let finished = self.reloading.take_if(|(_, done)| *done >= self.lanes.len());
        finished.map_or(Ok(()), |(reloading, _)| reloading.publish(&self.folder).map(drop))
    }

    fn end(&mut self, lane: usize, how: Ending) -> anyhow::Result<()> {
        self.lanes.remove(&lane).filter(|_| how != Ending::Left).into_iter().for_each(|lane| lane.stage.end());
        if self.lanes.is_empty() {
            // The time between two runs is not waited out.
            self.pace.origin = None;
        }
        Ok(())
    }
}
