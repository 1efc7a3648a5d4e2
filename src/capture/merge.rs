use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;

use super::{CaptureError, Line, Reader};

/// Several captures as one, in order of receive time. Within a file, the order of its lines holds.
pub struct Merge {
    readers: Vec<Reader>,
    /// The time of each other reader's next line.
    waiting: BinaryHeap<Reverse<(i64, usize)>>,
    current: Option<usize>,
}

impl Merge {
    pub fn open(paths: &[PathBuf]) -> Result<Self, CaptureError> {
        let readers = paths.iter().map(|path| Reader::open(path)).collect::<Result<_, _>>()?;
        let mut merge = Self { readers, waiting: BinaryHeap::new(), current: None };
        for index in 0..paths.len() {
            merge.advance(index)?;
        }
        Ok(merge)
    }

    fn advance(&mut self, index: usize) -> Result<(), CaptureError> {
        if self.readers[index].advance()? {
            self.waiting.push(Reverse((self.readers[index].line()?.recv_time, index)));
        }
        Ok(())
    }

    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, CaptureError> {
        if let Some(index) = self.current {
            self.advance(index)?;
        }
        self.current = self.waiting.pop().map(|Reverse((_, index))| index);
        let Some(index) = self.current else { return Ok(None) };
        let line = self.readers[index].line()?;
        // Each file numbers its connections for itself.
        let connection = line.connection.wrapping_mul(self.readers.len() as u32).wrapping_add(index as u32);
        Ok(Some(Line { connection, ..line }))
    }

    /// An error that names the line last given.
    pub fn error(&self, cause: String) -> CaptureError {
        self.readers[self.current.unwrap_or(0)].error(cause)
    }
}
