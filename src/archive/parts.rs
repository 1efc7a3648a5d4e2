//! The archiver before it has threads. The simulation takes their turns itself.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::Intake;
use super::committer::Committer;
use super::copier::{Copier, Delivery};
use super::ledger::{Clock, Ledger};
use crate::config::Config;

pub struct Parts {
    pub intake: Intake,
    pub(super) ledger: Arc<Ledger>,
    pub(super) copier: Copier,
    pub(super) committer: Committer,
    pub(super) queue: mpsc::Receiver<Delivery>,
}

impl Parts {
    /// `None` if nothing is to be archived.
    pub fn new(config: &Config, tables_dir: &Path, clock: Clock) -> anyhow::Result<Option<Self>> {
        let Some(archive) = config.archive else { return Ok(None) };
        let (dir, ledger) = (config.store.dir.clone(), Arc::new(Ledger::new(config, archive.interval, clock)?));
        let ((mut intake, inbox), (deliveries, queue)) =
            (Intake::new(tables_dir, ledger.clone()), mpsc::sync_channel(1));
        intake.announce(config);
        let committer = Committer::new(dir.clone(), ledger.clone());
        let copier = Copier::new(dir, archive, inbox, deliveries, ledger.clone());
        Ok(Some(Self { intake, ledger, copier, committer, queue }))
    }

    /// What the committer does before any row is published.
    pub fn begin(&mut self) {
        self.committer.keep_journal();
    }

    /// A turn of the copier, which delivers its draft if that `is_due`.
    pub fn copy(&mut self, is_due: bool) {
        self.copier.round(Duration::ZERO, if is_due { Duration::ZERO } else { Duration::MAX });
    }

    /// A turn of the committer.
    pub fn commit(&mut self) {
        self.queue.try_iter().for_each(|delivery| self.committer.take(delivery));
    }

    /// Their last turns, at a clean stop.
    pub fn finish(mut self) {
        self.commit();
        let Self { intake, mut copier, mut committer, queue, .. } = self;
        drop(intake);
        while copier.round(Duration::ZERO, Duration::MAX).is_some() {}
        copier.finish();
        queue.into_iter().for_each(|delivery| committer.take(delivery));
        committer.finish();
    }
}
