//! Many Parquet files at once, in bounded memory, encoded on a thread of their own.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::anyhow;
use foldhash::HashMap;
use parquet::errors::ParquetError;
use tickwell_tables::Schema;

use super::columns::Columns;
use super::encode::{Encoder, Shape, SharedNames};
use super::syncs::Syncs;
use crate::market::InstrumentName;

/// What writing may take of the machine.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Of rows that wait to be written. Up to as much again is being encoded.
    pub buffer_bytes: usize,
    /// Columns are encoded on all cores.
    pub in_parallel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileKey(usize);

pub struct Scribe {
    effort: Effort,
    /// By key. `None` once it is closed.
    files: Vec<Option<Columns>>,
    buffered_bytes: usize,
    names: SharedNames,
    jobs: Option<mpsc::SyncSender<(usize, Job)>>,
    thread: Option<JoinHandle<parquet::errors::Result<()>>>,
}

enum Job {
    Create(PathBuf, Arc<Shape>),
    RowGroup(Columns),
    Close(Option<&'static str>),
}

impl Effort {
    /// For one of `jobs` that share the machine.
    pub fn share_of(jobs: usize) -> Self {
        Self { buffer_bytes: ((96 << 20) / jobs).max(16 << 20), in_parallel: true }
    }
}

impl Scribe {
    pub fn new(effort: Effort) -> std::io::Result<Self> {
        let (jobs, inbox) = mpsc::sync_channel(3);
        let thread =
            std::thread::Builder::new().name("parquet".into()).spawn(move || serve(inbox, effort.in_parallel))?;
        let (files, names) = Default::default();
        Ok(Self { effort, files, buffered_bytes: 0, names, jobs: Some(jobs), thread: Some(thread) })
    }

    /// A file that says each row's `venue` and `symbol`, as far as [`Scribe::name`] has been told them.
    pub fn create_named(&mut self, path: PathBuf, schema: &Schema) -> anyhow::Result<FileKey> {
        self.create(path, Arc::new(Shape::new(schema, Some(&self.names))?), schema.row_words)
    }

    pub fn name(&mut self, name: InstrumentName) {
        self.names.write().unwrap_or_else(|poisoned| poisoned.into_inner()).insert(name.id(), name);
    }

    pub(super) fn create(&mut self, path: PathBuf, shape: Arc<Shape>, row_words: usize) -> anyhow::Result<FileKey> {
        self.send(self.files.len(), Job::Create(path, shape))?;
        self.files.push(Some(Columns::new(row_words)));
        Ok(FileKey(self.files.len() - 1))
    }

    #[inline]
    pub fn write(&mut self, FileKey(file): FileKey, row: &[u64]) -> anyhow::Result<()> {
        let rows = self.files[file].as_mut().ok_or_else(|| anyhow!("the file is closed"))?;
        rows.push(row);
        self.buffered_bytes += size_of_val(row);
        if rows.bytes() >= self.effort.buffer_bytes / 6 {
            self.hand_over(file)?;
        } else if self.buffered_bytes >= self.effort.buffer_bytes {
            self.hand_over_the_larger()?;
        }
        Ok(())
    }

    /// Those of at least the mean size, so that thin tables do not end up in tiny row groups.
    #[cold]
    fn hand_over_the_larger(&mut self) -> anyhow::Result<()> {
        let sizes: Vec<_> = self.files.iter().map(|rows| rows.as_ref().map_or(0, Columns::bytes)).collect();
        let mean = self.buffered_bytes / sizes.iter().filter(|&&size| size > 0).count();
        (0..sizes.len()).filter(|&file| sizes[file] >= mean).try_for_each(|file| self.hand_over(file))
    }

    fn hand_over(&mut self, file: usize) -> anyhow::Result<()> {
        let Some(rows) = self.files[file].as_mut().map(Columns::take).filter(|rows| rows.rows() > 0) else {
            return Ok(());
        };
        self.buffered_bytes -= rows.bytes();
        self.send(file, Job::RowGroup(rows))
    }

    /// Its rows so far are to be written, as few more will come.
    pub(super) fn flush(&mut self, FileKey(file): FileKey) -> anyhow::Result<()> {
        self.hand_over(file)
    }

    pub(super) fn close(&mut self, FileKey(file): FileKey, series: Option<&'static str>) -> anyhow::Result<()> {
        self.hand_over(file)?;
        self.files[file].take().map_or(Ok(()), |_| self.send(file, Job::Close(series)))
    }

    /// Closes every file, and waits until all are on the disk.
    pub fn finish(mut self) -> anyhow::Result<()> {
        (0..self.files.len()).try_for_each(|file| self.close(FileKey(file), None))?;
        self.join()
    }

    fn send(&mut self, file: usize, job: Job) -> anyhow::Result<()> {
        match self.jobs.as_ref().map(|jobs| jobs.send((file, job))) {
            Some(Ok(())) => Ok(()),
            _ => self.join().and(Err(anyhow!("an earlier write has failed"))),
        }
    }

    fn join(&mut self) -> anyhow::Result<()> {
        self.jobs = None;
        match self.thread.take().map(JoinHandle::join) {
            Some(Ok(Err(ParquetError::External(cause)))) => Err(anyhow!("{cause}")),
            Some(Ok(result)) => Ok(result?),
            _ => Err(anyhow!("an earlier write has failed")),
        }
    }
}

impl Drop for Scribe {
    /// Its folder is about to be removed.
    fn drop(&mut self) {
        let _ = self.join();
    }
}

fn serve(inbox: mpsc::Receiver<(usize, Job)>, in_parallel: bool) -> parquet::errors::Result<()> {
    let (mut encoders, mut syncs) = (HashMap::<usize, Encoder>::default(), Syncs::default());
    inbox.into_iter().try_for_each(|(file, job)| match job {
        Job::Create(path, shape) => Encoder::new(path, shape).map(|encoder| drop(encoders.insert(file, encoder))),
        Job::RowGroup(rows) => encoders.get_mut(&file).map_or(Ok(()), |it| it.row_group(&rows.sorted(), in_parallel)),
        Job::Close(series) => encoders.remove(&file).map_or(Ok(()), |encoder| Ok(syncs.start(encoder.close(series)?)?)),
    })?;
    Ok(syncs.finish()?)
}
