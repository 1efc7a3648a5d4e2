//! Finding an instrument's latest row. It moves to a new generation at once, wherever the log's reader has got to.

use std::collections::BTreeMap;
use std::path::Path;

use super::liveness::Pulse;
use super::watch::{Scan, Watch};
use super::{Poll, TableFile, WriterState};
use crate::error::{Error, Result};
use crate::format::table_word;
use crate::ring::Latest;

/// Whether a row will do when its writer is dead or hung.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Current,
    LastKnown,
}

struct Shard {
    file: TableFile,
    pulse: Pulse,
}

/// An index into `shards`, and a latest slot there.
type Place = (usize, usize);

pub struct Lookup {
    watch: Watch,
    /// Never empty, and all of one schema.
    shards: Vec<Shard>,
    places: BTreeMap<u64, Place>,
    row: Vec<u64>,
    absent: bool,
}

impl Lookup {
    pub fn open(dir: &Path, table: &str) -> Result<Self> {
        let (watch, files) = Watch::open(dir, table)?;
        let mut lookup = Self { watch, shards: Vec::new(), places: BTreeMap::new(), row: Vec::new(), absent: false };
        lookup.move_to(files);
        Ok(lookup)
    }

    /// A file with the schema of the rows.
    pub fn file(&self) -> &TableFile {
        &self.shards[0].file
    }

    /// The instrument's row, and [`Lookup::file`].
    pub fn get(&mut self, instrument: u64, need: Need) -> Result<Option<(&TableFile, &[u64])>> {
        self.refresh()?;
        let found = self.find(instrument)?;
        if need == Need::Current {
            // Without a row there is no telling which shard should have had it.
            for shard in found.map_or(0..self.shards.len(), |shard| shard..shard + 1) {
                self.require_writer(shard)?;
            }
        } else {
            self.watch.reattach_if_due()?;
        }
        Ok(found.map(|_| (self.file(), &self.row[..])))
    }

    /// Visits the last known row of every instrument.
    pub fn for_each(&mut self, mut visit: impl FnMut(&[u64])) -> Result<()> {
        for Shard { file, .. } in &self.shards {
            for slot in 0..file.ring().geometry.instruments {
                if copy(file, slot, &mut self.row)? {
                    visit(&self.row);
                }
            }
        }
        Ok(())
    }

    /// Lets go of replaced files when the log does, or a reader that only polls would pin their memory for good.
    #[inline]
    pub fn keep_up_with<R>(&mut self, polled: Poll<R>) -> Poll<R> {
        if matches!(polled, Poll::Restarted) {
            // The next look-up meets the same error, and reports it.
            let _ = self.refresh();
        }
        polled
    }

    fn refresh(&mut self) -> Result<()> {
        if self.watch.has_changed() {
            let scan = self.watch.scan()?;
            self.absent = matches!(scan, Scan::Absent);
            if let Scan::Files(files) = scan {
                self.move_to(files);
            }
        }
        if self.absent {
            self.watch.reattach_if_due()?;
            return Err(self.watch.no_such_table());
        }
        Ok(())
    }

    fn move_to(&mut self, files: Vec<TableFile>) {
        self.row.resize(files[0].schema().row_words, 0);
        self.places.clear();
        self.shards =
            files.into_iter().map(|file| Shard { pulse: Pulse::new(file.shard, file.description.run), file }).collect();
    }

    /// Copies the instrument's row, and returns the index of its shard.
    fn find(&mut self, instrument: u64) -> Result<Option<usize>> {
        let mut holds = |(shard, slot): Place| {
            copy(&self.shards[shard].file, slot, &mut self.row).map(|copied| copied && self.row[0] == instrument)
        };
        if let Some(&place) = self.places.get(&instrument)
            && holds(place)?
        {
            return Ok(Some(place.0));
        }
        for (shard, Shard { file, .. }) in self.shards.iter().enumerate() {
            let ring = file.ring();
            for slot in (0..ring.geometry.instruments).filter(|&slot| ring.latest_key(slot) == instrument) {
                if holds((shard, slot))? {
                    self.places.insert(instrument, (shard, slot));
                    return Ok(Some(shard));
                }
            }
        }
        Ok(None)
    }

    fn require_writer(&mut self, shard: usize) -> Result<()> {
        let Shard { file, pulse } = &mut self.shards[shard];
        let closed = file.mapping.load(table_word::CLOSED) != 0;
        let error = match if closed { WriterState::Dead } else { pulse.state(self.watch.dir()) } {
            WriterState::Alive => return Ok(()),
            WriterState::Hung => Error::WriterHung { path: file.path.clone() },
            WriterState::Dead => Error::WriterDead { path: file.path.clone() },
        };
        self.watch.reattach_if_due()?;
        Err(error)
    }
}

/// Returns whether the slot held a row.
fn copy(file: &TableFile, slot: usize, row: &mut [u64]) -> Result<bool> {
    match file.ring().latest(slot, row) {
        Latest::Copied => Ok(true),
        Latest::Vacant => Ok(false),
        Latest::Contended => Err(Error::Contended { path: file.path.clone() }),
    }
}
