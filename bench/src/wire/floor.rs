//! The least that any stack could do: the same socket back end, decryption if there is TLS, and one shared cache line.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use rustls::ClientConnection;
use tickwell::net::{self, Backend};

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
        let (socket, mut tls) = run.server.connect()?;
        let mut poller = net::poller(self.backend, false)?;
        poller.add(1, &socket)?;
        let lengths: Vec<_> = run.script.steps.iter().map(|step| step.wire.len()).collect();
        let (mut frames, mut unclaimed) = (0, 0);
        self.frames_read.0.store(0, Ordering::Release);
        ready.send(String::new())?;
        while !run.stop.load(Ordering::Relaxed) {
            poller.poll(Duration::ZERO, &mut |_, bytes, _| {
                let read_at = run.counter.raw();
                let bytes = bytes.expect("loopback does not fail");
                unclaimed +=
                    tls.as_mut().map_or(Ok(bytes.len()), |tls| decrypt(tls, bytes)).expect("the records are sound");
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

/// Gives the number of bytes that came out.
fn decrypt(tls: &mut ClientConnection, mut bytes: &[u8]) -> anyhow::Result<usize> {
    let mut plain = 0;
    while !bytes.is_empty() {
        tls.read_tls(&mut bytes)?;
        let until = plain + tls.process_new_packets()?.plaintext_bytes_to_read();
        while plain < until {
            let len = tls.reader().fill_buf()?.len();
            tls.reader().consume(len);
            plain += len;
        }
    }
    Ok(plain)
}

impl Reader for Arc<CacheLine> {
    fn holds(&mut self, number: usize, _: Table) -> anyhow::Result<bool> {
        Ok(self.0.load(Ordering::Acquire) > number)
    }
}
