//! The least that any stack could do: the same socket back end, and one shared cache line.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::anyhow;
use tickwell::net::{self, Backend, Client};

use super::{Reader, Run, Stack, Table};

pub struct Floor {
    backend: Backend,
    frames_read: Arc<CacheLine>,
}

#[derive(Default)]
#[repr(align(128))]
struct CacheLine(AtomicUsize);

impl Floor {
    pub fn new(backend: Backend) -> Self {
        Self { backend, frames_read: Arc::default() }
    }
}

impl Stack for Floor {
    fn serve(&self, run: Run, ready: Sender<String>) -> anyhow::Result<()> {
        let connection = Client::new(&[], None)?
            .connect(&run.url, tickwell::venue::VENUES[0])
            .map_err(|failure| anyhow!(failure.reason))?;
        let mut poller = net::poller(self.backend, false)?;
        poller.add(1, &connection.socket)?;
        let lengths: Vec<_> = run.script.steps.iter().map(|step| step.wire.len()).collect();
        let (mut frames, mut unclaimed) = (0, 0);
        self.frames_read.0.store(0, Ordering::Release);
        ready.send(String::new())?;
        while !run.stop.load(Ordering::Relaxed) {
            poller.poll(Duration::ZERO, &mut |_, bytes, _| {
                let read_at = run.counter.raw();
                unclaimed += bytes.map_or(0, <[u8]>::len);
                while let Some(length) = lengths.get(frames).filter(|&&length| length <= unclaimed) {
                    (frames, unclaimed) = (frames + 1, unclaimed - length);
                }
                self.frames_read.0.store(frames, Ordering::Release);
                run.reads.push(read_at);
            })?;
        }
        Ok(())
    }

    fn reader(&self, _: &str) -> anyhow::Result<Box<dyn Reader>> {
        Ok(Box::new(self.frames_read.clone()))
    }
}

impl Reader for Arc<CacheLine> {
    fn holds(&mut self, number: usize, _: Table) -> anyhow::Result<bool> {
        Ok(self.0.load(Ordering::Acquire) > number)
    }
}
