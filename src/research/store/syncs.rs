//! Files and folders on their way to the disk. It takes several at once in little more time than one.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::thread::{Builder, JoinHandle};

const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Syncs(VecDeque<JoinHandle<io::Result<()>>>);

impl Syncs {
    /// An error may be that of an earlier file.
    pub fn start(&mut self, file: File) -> io::Result<()> {
        self.wait_until_left(AT_ONCE - 1)?;
        self.0.push_back(Builder::new().name("sync".into()).spawn(move || file.sync_all())?);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.wait_until_left(0)
    }

    fn wait_until_left(&mut self, count: usize) -> io::Result<()> {
        let mut oldest = self.0.drain(..self.0.len().saturating_sub(count));
        oldest.try_for_each(|thread| thread.join().expect("a panic ends the process"))
    }
}
