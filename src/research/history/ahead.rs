//! Reads a file on another thread, while the core works on what came before.

use std::sync::mpsc;

use crate::research::import::{Chunk, Reader};

/// How many chunks may wait. Enough that the reading goes on while the core's thread has to give way to the encoders.
const AHEAD: usize = 16;

pub struct ReadAhead {
    full: mpsc::Receiver<(anyhow::Result<bool>, Chunk, f64)>,
    spent: mpsc::Sender<Chunk>,
    progress: f64,
}

impl ReadAhead {
    /// The thread ends with the file, or when this is dropped.
    pub fn new(mut reader: Box<dyn Reader>) -> std::io::Result<Self> {
        let ((to_core, full), (spent, from_core)) = (mpsc::sync_channel(AHEAD), mpsc::channel());
        std::thread::Builder::new().name("import".into()).spawn(move || {
            loop {
                let mut chunk = from_core.try_recv().unwrap_or_default();
                let outcome = reader.read(&mut chunk);
                let has_more = matches!(outcome, Ok(true));
                if to_core.send((outcome, chunk, reader.progress())).is_err() || !has_more {
                    return;
                }
            }
        })?;
        Ok(Self { full, spent, progress: 0.0 })
    }
}

impl Reader for ReadAhead {
    fn read(&mut self, chunk: &mut Chunk) -> anyhow::Result<bool> {
        let _ = self.spent.send(std::mem::take(chunk));
        let outcome;
        (outcome, *chunk, self.progress) = self.full.recv()?;
        outcome
    }

    fn progress(&self) -> f64 {
        self.progress
    }
}
