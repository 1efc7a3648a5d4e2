//! Plays captures and recordings to whatever runs the cores.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::files;
use super::header::{self, Start};
use super::track::Track;
use crate::capture::{CaptureError, Line, Merge, Reader};
use crate::config::Config;
use crate::market::MAX_INSTRUMENTS;
use crate::pipeline::{Change, Core, Plan, UnknownVenue};

/// Runs one core for each lane. A lane is a recorded shard, by its number, or lane 0 for plain captures.
pub trait Player {
    /// The lane starts, or starts again after a gap.
    fn begin(&mut self, lane: usize, beginning: Beginning) -> anyhow::Result<()>;
    /// An [`UnknownVenue`] is reported with the line.
    fn input(&mut self, lane: usize, line: &Line) -> anyhow::Result<()>;
    fn reload(&mut self, lane: usize, change: Change, recv_time: i64) -> anyhow::Result<()>;
    fn end(&mut self, lane: usize, how: Ending) -> anyhow::Result<()>;
}

/// Why a lane gets no more inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The appliance stopped cleanly, and published what was open.
    Stopped,
    /// There is no more input at all.
    Exhausted,
    /// What is open goes on: in a later run, or beyond the span.
    Left,
}

pub struct Beginning {
    pub core: Core,
    pub plan: Arc<Plan>,
    /// The most instruments that the core will have had.
    pub slots: usize,
}

/// Receive times. Inputs from before it are still played, as far as the state at its start depends on them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub from: i64,
    pub to: i64,
}

impl Span {
    pub const ALL: Self = Self { from: i64::MIN, to: i64::MAX };
}

pub enum Input {
    Captures(Vec<PathBuf>),
    /// In order of run and event id.
    Recordings(Vec<Recorded>),
}

pub struct Recorded {
    pub(super) path: PathBuf,
    pub(super) run: u64,
    pub(super) event_id: u64,
    pub(super) time: i64,
}

impl Input {
    /// A folder stands for the recordings in it.
    pub fn open(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let (mut captures, mut recordings) = (Vec::new(), Vec::new());
        for named in paths {
            for path in expand(named)? {
                match header::open(&path) {
                    Ok(Some((Start { run, event_id, time, .. }, _))) => {
                        recordings.push(Recorded { path, run, event_id, time })
                    }
                    Ok(None) if path == *named => captures.push(path),
                    Err(cause) if path == *named => return Err(cause.into()),
                    // One file must not cost the whole folder. If it is missed, the replay has a gap there.
                    _ => tracing::warn!("{} is damaged, and is left out", path.display()),
                }
            }
        }
        ensure!(!captures.is_empty() || !recordings.is_empty(), "there is no recording that can be read");
        if let Some((capture, recording)) = captures.first().zip(recordings.first()) {
            let (capture, recording) = (capture.display(), recording.path.display());
            bail!("{recording} is a recording and {capture} is a plain capture; replay them apart");
        }
        recordings.sort_by_key(|file| (file.run, file.event_id));
        recordings.dedup_by_key(|file| (file.run, file.event_id));
        let track = |file: &Recorded| (file.run, files::shard_of(file.event_id));
        recordings.chunk_by_mut(|a, b| track(a) == track(b)).for_each(date_by_first_input);
        Ok(if recordings.is_empty() { Self::Captures(captures) } else { Self::Recordings(recordings) })
    }

    /// One more than the highest shard's number.
    pub fn shards(&self) -> usize {
        let Self::Recordings(all) = self else { return 1 };
        all.iter().map(|file| files::shard_of(file.event_id)).max().unwrap_or(0) + 1
    }

    /// Inputs that can be played apart.
    pub fn into_shards(self) -> Vec<Self> {
        let Self::Recordings(all) = self else { return vec![self] };
        let mut shards = std::collections::BTreeMap::<_, Vec<_>>::new();
        all.into_iter().for_each(|file| shards.entry(files::shard_of(file.event_id)).or_default().push(file));
        shards.into_values().map(Self::Recordings).collect()
    }

    /// Recordings are played as they were configured, unless there is a `config`. Plain captures need one.
    pub fn play(&self, config: Option<&Config>, span: Span, player: &mut impl Player) -> anyhow::Result<()> {
        match self {
            Self::Captures(paths) => {
                play_captures(paths, config.context("a capture needs a configuration")?, span, player)
            }
            Self::Recordings(files) => play_recordings(files, config, span, player),
        }
    }

    /// Calls `visit` with the inputs whose event ids are in `ids`.
    pub fn find(
        &self,
        ids: std::ops::RangeInclusive<u64>,
        mut visit: impl FnMut(u64, &Line) -> std::io::Result<()>,
    ) -> anyhow::Result<()> {
        // Says whether to read on.
        let mut offer = |id: &mut u64, line: &Line| {
            let first = std::mem::replace(id, *id + line.event_ids());
            if first < *id && first <= *ids.end() && *id > *ids.start() {
                visit(first, line)?;
            }
            anyhow::Ok(*id <= *ids.end())
        };
        match self {
            Self::Captures(paths) => {
                let (mut merge, mut id) = (Merge::open(paths)?, 1);
                while merge.next_line()?.map_or(Ok(false), |line| offer(&mut id, &line))? {}
            }
            Self::Recordings(all) => {
                let mut files: Vec<_> = all.iter().filter(|it| it.event_id <= *ids.end()).collect();
                files.sort_by_key(|file| file.event_id);
                for file in &files[files.iter().rposition(|it| it.event_id <= *ids.start()).unwrap_or(0)..] {
                    let ((_, mut reader), mut id) = (open(&file.path)?, file.event_id);
                    while reader.next_line()?.map_or(Ok(false), |line| offer(&mut id, &line))? {}
                }
            }
        }
        Ok(())
    }
}

/// A run that follows a Kafka topic can begin with inputs from before its own start.
fn date_by_first_input(track: &mut [Recorded]) {
    // Damage is reported when the file is played.
    let first_input = |file: &Recorded| {
        let (_, mut reader) = open(&file.path).ok()?;
        let (_, has_input) = header::read_state(&mut reader).ok()?;
        has_input.then(|| reader.line().ok().map(|line| line.recv_time))?
    };
    if let Some((place, time)) = track.iter().enumerate().find_map(|(place, file)| Some((place, first_input(file)?))) {
        track[..=place].iter_mut().for_each(|file| file.time = file.time.min(time));
    }
}

pub fn holds_recordings(dir: &Path) -> bool {
    files::list(dir).is_ok_and(|entries| !entries.is_empty())
}

fn expand(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = files::list(path).with_context(|| format!("cannot list {}", path.display()))?;
    ensure!(!entries.is_empty(), "the folder {} holds no recordings", path.display());
    Ok(entries.into_iter().map(|entry| entry.path).collect())
}

pub(super) fn open(path: &Path) -> anyhow::Result<(Start, Reader)> {
    header::open(path)?.with_context(|| format!("{} is no longer a recording", path.display()))
}

pub(super) fn with_place(error: anyhow::Error, place: impl FnOnce(String) -> CaptureError) -> anyhow::Error {
    if error.is::<UnknownVenue>() { place(error.to_string()).into() } else { error }
}

fn play_captures(paths: &[PathBuf], config: &Config, span: Span, player: &mut impl Player) -> anyhow::Result<()> {
    let mut merge = Merge::open(paths)?;
    // Nothing is polled, and an instrument that only a poll names may yet turn up in the input.
    let wanted: Vec<_> = config.wanted(None).into_iter().filter(|it| !it.polled).collect();
    let slots = if config.feeds.is_empty() { MAX_INSTRUMENTS } else { wanted.len() };
    player.begin(0, Beginning { core: Core::new(wanted), plan: config.plan.clone(), slots })?;
    while let Some(line) = merge.next_line()? {
        if line.recv_time > span.to {
            return player.end(0, Ending::Left);
        }
        if let Err(error) = player.input(0, &line) {
            return Err(with_place(error, |cause| merge.error(cause)));
        }
    }
    player.end(0, Ending::Exhausted)
}

/// Runs follow each other in order, even if the clock has stepped back between them.
fn play_recordings(
    all: &[Recorded],
    config: Option<&Config>,
    span: Span,
    player: &mut impl Player,
) -> anyhow::Result<()> {
    let mut runs = all.chunk_by(|a, b| a.run == b.run).peekable();
    while let Some(run) = runs.next() {
        let last_time = run.iter().map(|file| file.time).max().unwrap_or(0);
        if runs.peek().is_some_and(|next| (last_time..span.from).contains(&next[0].time)) {
            continue;
        }
        let shards = run.chunk_by(|a, b| files::shard_of(a.event_id) == files::shard_of(b.event_id));
        let needed = shards.map(|files| &files[files.iter().rposition(|file| file.time < span.from).unwrap_or(0)..]);
        let mut tracks: Vec<_> = needed.map(|files| Track::new(files, config)).collect();
        while let Some((place, track)) = tracks.iter_mut().enumerate().min_by_key(|(_, track)| track.time) {
            if track.time > span.to {
                tracks.remove(place).end(Ending::Left, player)?;
            } else if !track.step(player)? {
                let mut track = tracks.remove(place);
                if runs.peek().is_none() { track.end(Ending::Exhausted, player) } else { track.break_off(player) }?;
            }
        }
    }
    Ok(())
}
