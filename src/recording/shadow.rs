//! The shadow thread: it puts a shard's inputs through a second core, and cuts them into compressed frames and files.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use zstd::bulk::Compressor;

use super::disk::{Disk, Piece};
use super::header::{self, Start, own_line};
use super::tap::Inputs;
use super::{Gauges, Planned, files};
use crate::capture::{Kind, Line};
use crate::config::Record;
use crate::market::Request;
use crate::pipeline::{Change, Core};

/// A kill loses what is newer than this, and what is still on its way.
const FRAME_EVERY: Duration = Duration::from_millis(400);
const FRAME_BYTES: usize = 1 << 20;

/// The feed thread wakes nobody.
const LOOK_EVERY: Duration = Duration::from_millis(5);

const RETRY_EVERY: Duration = Duration::from_secs(1);

struct Shadow {
    core: Core,
    planned: Planned,
    run: u64,
    /// It has missed inputs, so the live core no longer asks for all that this one needs.
    has_strayed: bool,
    requests: mpsc::Sender<Request>,
    /// The lines of the frame under way, and how many inputs they are.
    text: Vec<u8>,
    inputs: u64,
    framed_at: Instant,
    compressor: Compressor<'static>,
    disk: Disk,
    /// The first event id of the file under way, and for how many more bytes it has room.
    file: Option<(u64, i64)>,
    retry_at: Instant,
    file_bytes: u64,
    gauges: Arc<Gauges>,
}

pub fn spawn(
    shard: usize,
    run: u64,
    core: Core,
    planned: Planned,
    inputs: Inputs,
    disk: Disk,
    record: &Record,
) -> std::io::Result<mpsc::Receiver<Request>> {
    let ((requests, asked), now) = (mpsc::channel(), Instant::now());
    let shadow = Shadow {
        core,
        planned,
        run,
        has_strayed: false,
        requests,
        text: Vec::new(),
        inputs: 0,
        framed_at: now,
        compressor: super::disk::compressor()?,
        disk,
        file: None,
        retry_at: now,
        file_bytes: record.file_bytes,
        gauges: inputs.gauges.clone(),
    };
    std::thread::Builder::new().name(format!("shadow-{shard}")).spawn(move || {
        shadow.follow(inputs).expect("the shadow works in memory, on inputs that the live core has taken");
    })?;
    Ok(asked)
}

impl Shadow {
    fn follow(mut self, mut inputs: Inputs) -> anyhow::Result<()> {
        self.open_file()?;
        loop {
            let is_last = inputs.is_abandoned();
            inputs.measure();
            while self.text.len() < FRAME_BYTES
                && let Some((head, line)) = inputs.take()
            {
                let reloads = match line.kind {
                    Kind::Config => 1,
                    Kind::Gap => self
                        .gap(&line, head.missing - u32::from(head.missing_reloads))
                        .map(|()| head.missing_reloads)?,
                    _ => self.input(&line).map(|()| 0)?,
                };
                inputs.setups.try_iter().take(reloads.into()).try_for_each(|it| self.reload(head.recv_time, it))?;
            }
            let is_full = self.text.len() >= FRAME_BYTES;
            if is_last && !is_full {
                self.close_frame()?;
                // A file with nothing but the final state, so that the next start has nothing to replay.
                return self.open_file();
            }
            if is_full || self.framed_at.elapsed() >= FRAME_EVERY {
                self.close_frame()?;
                if self.file.is_none_or(|(_, room)| room <= 0) && Instant::now() >= self.retry_at {
                    self.open_file()?;
                }
            } else {
                std::thread::sleep(LOOK_EVERY);
            }
        }
    }

    /// The core comes first, so that an input that crashes it is never in what a restart replays.
    fn input(&mut self, line: &Line) -> anyhow::Result<()> {
        let plan = &self.planned.1;
        if line.kind == Kind::End {
            self.core.end(plan);
            return self.note(&own_line(line.recv_time, Kind::End, ""));
        }
        let output = self.core.input(plan, line)?;
        if self.has_strayed {
            output.requests.iter().for_each(|&request| _ = self.requests.send(request));
        }
        self.note(line)
    }

    fn gap(&mut self, line: &Line, missing: u32) -> anyhow::Result<()> {
        if missing == 0 {
            return Ok(());
        }
        self.has_strayed = true;
        self.gauges.gaps.fetch_add(1, Relaxed);
        self.input(&Line { payload: &missing.to_string(), ..*line })
    }

    fn reload(&mut self, recv_time: i64, (setup, plan): Planned) -> anyhow::Result<()> {
        let old = &self.planned.1;
        self.core.reload(old, Change::new(old, &plan, setup.instruments.clone()), recv_time);
        self.note(&own_line(recv_time, Kind::Config, &serde_json::to_string(&setup)?))?;
        self.planned = (setup, plan);
        Ok(())
    }

    fn note(&mut self, line: &Line) -> anyhow::Result<()> {
        self.inputs += 1;
        Ok(line.write(&mut self.text)?)
    }

    fn close_frame(&mut self) -> anyhow::Result<()> {
        let (inputs, next_event_id) = (std::mem::take(&mut self.inputs), self.core.decoder.next_event_id());
        self.file.take_if(|file| file.0 == self.gauges.failed_file.load(Relaxed) || !self.disk.has_room());
        match &mut self.file {
            Some((_, room)) if inputs > 0 => {
                let bytes = self.compressor.compress(&self.text)?;
                *room -= bytes.len() as i64;
                self.disk.send(Piece { new_file: None, bytes, inputs, next_event_id });
            }
            _ => _ = self.gauges.inputs_dropped.fetch_add(inputs, Relaxed),
        }
        self.text.clear();
        // One huge message must not keep its memory for good.
        self.text.shrink_to(2 * FRAME_BYTES);
        self.framed_at = Instant::now();
        Ok(())
    }

    fn open_file(&mut self) -> anyhow::Result<()> {
        let (began, event_id) = (Instant::now(), self.core.decoder.next_event_id());
        if !self.disk.has_room() || self.file.is_some_and(|file| file.0 == event_id) {
            return Ok(());
        }
        let (time, mut text) = (self.core.decoder.last_recv_time(), Vec::new());
        header::write(&mut text, &Start { run: self.run, event_id, setup: &self.planned.0, time }, &self.core)?;
        let bytes = self.compressor.compress(&text)?;
        // However large the state is, it takes at most half of the disk and a tenth of this thread's time.
        self.file = Some((event_id, self.file_bytes.max(bytes.len() as u64) as i64));
        let is_failing = self.gauges.disk_error().is_some();
        self.retry_at = began + (10 * began.elapsed()).max(if is_failing { RETRY_EVERY } else { Duration::ZERO });
        self.disk.send(Piece {
            new_file: Some(files::name(time, event_id)),
            bytes,
            inputs: 0,
            next_event_id: event_id,
        });
        Ok(())
    }
}
