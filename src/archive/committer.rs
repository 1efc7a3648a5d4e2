//! Puts the copier's drafts into the store, and between them joins the small files of days that are over.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};

use anyhow::Context;

use super::copier::Delivery;
use super::journal::Journal;
use super::ledger::Ledger;
use crate::market::InstrumentName;
use crate::research::store::Store;
use crate::research::{Day, batch};

/// How many of an instrument's last days are looked at. More than one, as a run may have stopped before it got to them.
const DAYS_COMPACTED: usize = 3;

pub struct Committer {
    dir: PathBuf,
    ledger: Arc<Ledger>,
    journal: Option<Journal>,
    /// The first day that was not over when `loose` was filled.
    today: Day,
    /// Partitions that may have small files.
    loose: Vec<(String, InstrumentName, Day)>,
}

impl Committer {
    pub fn new(dir: PathBuf, ledger: Arc<Ledger>) -> Self {
        Self { dir, ledger, journal: None, today: Day::FIRST, loose: Vec::new() }
    }

    pub fn run(mut self, deliveries: Receiver<Delivery>, tried: Sender<()>) {
        self.keep_journal();
        let _ = tried.send(());
        while let Some(delivery) = self.next(&deliveries) {
            self.take(delivery);
        }
        self.finish();
    }

    pub fn take(&mut self, delivery: Delivery) {
        let (from, until, rows) = (delivery.from, delivery.until, delivery.rows);
        match self.commit(delivery) {
            Ok(()) => self.ledger.store(rows, until),
            Err(cause) => {
                self.ledger.fail(format!("{cause:#}"));
                self.ledger.lose(from, Some(rows), format!("{cause:#}"));
            }
        }
        self.keep_journal();
    }

    pub fn finish(mut self) {
        if self.keep_journal()
            && let Some(Err(cause)) = self.journal.map(Journal::close)
        {
            tracing::warn!("cannot close the archive's journal: {cause}");
        }
    }

    fn next(&mut self, deliveries: &Receiver<Delivery>) -> Option<Delivery> {
        loop {
            match deliveries.try_recv() {
                Err(TryRecvError::Empty) => {}
                received => return received.ok(),
            }
            match self.compact_some() {
                Ok(true) => {}
                Ok(false) => return deliveries.recv().ok(),
                Err(cause) => tracing::warn!("the archive keeps its small files: {cause:#}"),
            }
        }
    }

    fn commit(&self, Delivery { mut draft, sources, .. }: Delivery) -> anyhow::Result<()> {
        let mut series = sources.values().filter_map(|source| Some((&source.name, source.series?)));
        series.try_for_each(|(name, series)| draft.note_series(name, series))?;
        Store::open(&self.dir)?.add(&draft.seal()?)
    }

    /// Says whether all that has been lost is now on the disk.
    pub fn keep_journal(&mut self) -> bool {
        let mut keep = || {
            let mut journal = self.journal.take().map_or_else(|| Journal::open(&self.dir, &self.ledger), Ok)?;
            let kept = journal.update(&self.ledger);
            self.journal = Some(journal);
            kept
        };
        let kept = keep().with_context(|| format!("cannot keep the archive's journal in {}", self.dir.display()));
        kept.map_err(|cause| self.ledger.fail(format!("{cause:#}"))).is_ok()
    }

    /// Says whether there was anything to do. Today's files stay, as a reader may have listed them.
    fn compact_some(&mut self) -> anyhow::Result<bool> {
        let today = Day::of(self.ledger.stored_until() - batch::WAIT);
        if self.today < today {
            self.today = today;
            let store = Store::open(&self.dir)?;
            for table in store.tables()? {
                for name in store.instruments(&table)? {
                    let days = store.days(&table, &name)?.into_iter().rev().filter(|&day| day < today);
                    self.loose.extend(days.take(DAYS_COMPACTED).map(|day| (table.clone(), name.clone(), day)));
                }
            }
        }
        let Some((table, name, day)) = self.loose.pop() else { return Ok(false) };
        if Store::open(&self.dir)?.compact(&table, &name, day)? {
            self.loose.push((table, name, day));
        }
        Ok(true)
    }
}
