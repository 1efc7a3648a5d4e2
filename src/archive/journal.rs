//! The ledger on the disk: the list of gaps, and a note of how far this run is stored, which outlives a kill.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::ledger::{Gap, Ledger};
use crate::os::system_time;

const GAPS: &str = "archive-gaps.txt";

/// A note for each run that has not ended cleanly: a time, and on the next line the run's [`Ledger::rebuild`].
const NOTES: &str = ".archiving";

pub struct Journal {
    dir: PathBuf,
    /// Locked for as long as the run lives.
    note: File,
    path: PathBuf,
}

impl Journal {
    /// Reports what killed runs had not stored.
    pub fn open(dir: &Path, ledger: &Ledger) -> io::Result<Self> {
        let notes = dir.join(NOTES);
        fs::create_dir_all(&notes)?;
        // Another appliance may share the store, and must not find this note before it is locked.
        let folder = File::open(&notes)?;
        folder.lock()?;
        for entry in fs::read_dir(&notes)? {
            let path = entry?.path();
            if File::open(&path).is_ok_and(|note| note.try_lock().is_ok()) {
                if let Some(gap) = gap_of(&fs::read_to_string(&path)?, ledger.now()) {
                    append(dir, &gap)?;
                    ledger.tell(&gap);
                }
                fs::remove_file(path)?;
            }
        }
        let path = notes.join(format!("{}-{}", system_time(), std::process::id()));
        let note = File::create_new(&path)?;
        note.lock()?;
        folder.sync_all()?;
        Ok(Self { dir: dir.to_owned(), note, path })
    }

    /// The note moves past a gap only when that is in the list.
    pub fn update(&mut self, ledger: &Ledger) -> io::Result<()> {
        let stored_until = ledger.stored_until();
        ledger.write_gaps(|gap| append(&self.dir, gap))?;
        // Its length never changes, so this works on a full disk too.
        self.note.write_all_at(format!("{stored_until:019}\n{}", ledger.rebuild).as_bytes(), 0)?;
        self.note.sync_data()
    }

    pub fn close(self) -> io::Result<()> {
        fs::remove_file(self.path)
    }
}

/// `None` for the note of a run that was killed before it began.
fn gap_of(note: &str, now: i64) -> Option<Gap> {
    let (from, rebuild) = note.split_once('\n')?;
    Some(Gap::new(from.parse().ok()?..now, None, "the run before did not stop cleanly".into(), rebuild))
}

fn append(dir: &Path, gap: &Gap) -> io::Result<()> {
    let mut list = File::options().create(true).append(true).open(dir.join(GAPS))?;
    list.write_all(format!("{gap}\n").as_bytes())?;
    list.sync_data()
}
