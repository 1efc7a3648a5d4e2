//! Copies the shared tables into a draft, and hands that to the committer at each interval.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use foldhash::HashMap;
use tickwell_tables::rows::{Header, flags};
use tickwell_tables::{Error, Poll, Reader};

use super::EFFORT;
use super::ledger::Ledger;
use crate::config::Archive;
use crate::market::InstrumentName;
use crate::pipeline::Plan;
use crate::research::store::{Dating, Draft, Series, Store, TableKey, instrument_of_row};

const LOOK_EVERY: Duration = Duration::from_millis(10);
const RETRY_EVERY: Duration = Duration::from_secs(1);

/// So that a busy table starves no other.
const ROWS_AT_ONCE: usize = 4096;

pub struct Inbox {
    pub sources: Receiver<Source>,
    /// Each with its new tables.
    pub plans: Receiver<(Arc<Plan>, Vec<Tap>)>,
}

#[derive(Clone)]
pub struct Source {
    pub name: InstrumentName,
    pub series: Option<Series>,
}

/// One generation of a table.
pub struct Tap {
    name: String,
    reader: Reader,
    dating: Dating,
    has_series: bool,
    /// In the present draft.
    key: Option<TableKey>,
    /// A bit for each shard that has given only some rows of a message.
    within_message: u64,
    /// Every row that was published before this has been read.
    read_until: i64,
    has_ended: bool,
}

/// A draft, and what it covers.
pub struct Delivery {
    pub draft: Draft,
    pub rows: u64,
    /// Its rows were published from `from` on, and those of later drafts from `until` on.
    pub from: i64,
    pub until: i64,
    /// By instrument id.
    pub sources: Arc<HashMap<u64, Source>>,
    begun: Instant,
}

pub struct Copier {
    dir: PathBuf,
    archive: Archive,
    inbox: Inbox,
    deliveries: SyncSender<Delivery>,
    ledger: Arc<Ledger>,
    sources: Arc<HashMap<u64, Source>>,
    taps: Vec<Tap>,
    current: Option<Delivery>,
}

impl Tap {
    pub fn new(name: String, reader: Reader, read_until: i64) -> Self {
        let (dating, has_series) = (Dating::Event, false);
        Self { name, reader, dating, has_series, key: None, within_message: 0, read_until, has_ended: false }
    }
}

impl Copier {
    pub fn new(
        dir: PathBuf,
        archive: Archive,
        inbox: Inbox,
        deliveries: SyncSender<Delivery>,
        ledger: Arc<Ledger>,
    ) -> Self {
        Self { dir, archive, inbox, deliveries, ledger, sources: Arc::default(), taps: Vec::new(), current: None }
    }

    pub fn run(mut self) {
        let mut pause = Duration::MAX;
        while let Some(next) = self.round(pause, self.archive.interval) {
            pause = next;
        }
        self.finish();
    }

    /// Waits out `pause`, copies some rows, and delivers a draft that is `interval` old. Gives the next pause, or `None`
    /// once no intake is left.
    pub fn round(&mut self, pause: Duration, interval: Duration) -> Option<Duration> {
        match self.inbox.plans.recv_timeout(pause) {
            Ok((plan, taps)) => self.adopt(&plan, taps),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        let pause = match self.sweep() {
            Ok(true) => LOOK_EVERY,
            Ok(false) => Duration::ZERO,
            Err(cause) => {
                self.give_up(&cause);
                RETRY_EVERY
            }
        };
        self.deliver_if_due(interval);
        Some(pause)
    }

    fn adopt(&mut self, plan: &Plan, taps: Vec<Tap>) {
        self.taps.extend(taps);
        for tap in &mut self.taps {
            let id = plan.table_id(&tap.name).filter(|&id| plan.tables[usize::from(id)].schema == *tap.reader.schema());
            if let Some(id) = id {
                (tap.dating, tap.has_series, tap.key) = (Dating::of(plan, id), plan.is_of_trades(id), None);
            }
        }
    }

    /// Every row that was published before this has been read, as far as its table is known.
    fn read_until(&self) -> i64 {
        self.taps.iter().map(|tap| tap.read_until).min().unwrap_or_else(|| self.ledger.now())
    }

    /// Reads some rows of each table, and says whether that was all. Without a draft they stay in the logs.
    fn sweep(&mut self) -> anyhow::Result<bool> {
        let mut delivery = self.current.take().map_or_else(|| self.begin(), Ok)?;
        let swept = (0..self.taps.len()).try_fold(true, |all, tap| Ok(all & self.copy(tap, &mut delivery)?));
        self.taps.retain(|tap| !tap.has_ended);
        self.current = Some(delivery);
        swept
    }

    fn begin(&mut self) -> anyhow::Result<Delivery> {
        let store = Store::open(&self.dir)?;
        let disk = rustix::fs::statvfs(&self.dir).with_context(|| format!("cannot inspect {}", self.dir.display()))?;
        ensure!(
            disk.f_bavail.saturating_mul(disk.f_frsize) >= self.archive.keep_free_bytes,
            "the disk of {} has less than the {} of `keep_free` left",
            self.dir.display(),
            ByteSize(self.archive.keep_free_bytes)
        );
        self.taps.iter_mut().for_each(|tap| tap.key = None);
        let (draft, from, sources) = (store.draft(EFFORT)?, self.read_until(), Arc::default());
        Ok(Delivery { draft, rows: 0, from, until: from, sources, begun: Instant::now() })
    }

    /// Says whether the table has no more rows.
    fn copy(&mut self, tap: usize, delivery: &mut Delivery) -> anyhow::Result<bool> {
        let (tap, now, Delivery { draft, rows, .. }) = (&mut self.taps[tap], self.ledger.now(), delivery);
        let key =
            tap.key.map_or_else(|| draft.table(&tap.name, tap.reader.schema(), tap.dating, tap.has_series), Ok)?;
        tap.key = Some(key);
        for _ in 0..ROWS_AT_ONCE {
            match tap.reader.poll() {
                Ok(Poll::Row(row)) => {
                    let header = Header::of(row);
                    let shard = 1 << header.shard();
                    tap.within_message &= !shard;
                    tap.within_message |= if header.has(flags::LAST_IN_MESSAGE) { 0 } else { shard };
                    *rows += 1;
                    if header.instrument == 0 {
                        let feed = instrument_of_row(draft.schema(key), row);
                        draft.write(key, &feed, row)?;
                        continue;
                    }
                    if !self.sources.contains_key(&header.instrument) {
                        let announced = self.inbox.sources.try_iter().map(|source| (source.name.id(), source));
                        Arc::make_mut(&mut self.sources).extend(announced);
                    }
                    let source = self.sources.get(&header.instrument).context("a row is of an unknown instrument")?;
                    draft.write(key, &source.name, row)?;
                }
                Ok(Poll::Missed(count)) => {
                    self.ledger.lose(tap.read_until, Some(count), format!("the log of {} ran ahead", tap.name));
                }
                Ok(Poll::Empty) => {
                    tap.read_until = now;
                    return Ok(true);
                }
                // The next generation has a tap of its own.
                Ok(Poll::Restarted) | Err(Error::NoSuchTable { .. }) => {
                    tap.has_ended = true;
                    return Ok(true);
                }
                // The other tables go on, and this one may be readable again at the next sweep.
                Err(cause) => {
                    self.ledger.fail(format!("cannot read {}: {cause}", tap.name));
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn give_up(&mut self, cause: &anyhow::Error) {
        self.ledger.fail(format!("{cause:#}"));
        if let Some(Delivery { from, rows, .. }) = self.current.take().filter(|lost| lost.rows > 0) {
            self.ledger.lose(from, Some(rows), format!("{cause:#}"));
        }
    }

    fn closed(&self, delivery: Delivery) -> Delivery {
        Delivery { until: self.read_until(), sources: self.sources.clone(), ..delivery }
    }

    /// The store takes a message's rows of a table only once, so they must all be in one draft.
    fn deliver_if_due(&mut self, interval: Duration) {
        let is_whole = self.taps.iter().all(|tap| tap.within_message == 0);
        if let Some(due) = self.current.take_if(|it| is_whole && it.begun.elapsed() >= interval)
            && let Err(TrySendError::Full(kept)) = self.deliveries.try_send(self.closed(due))
        {
            self.current = Some(kept);
        }
    }

    pub fn finish(mut self) {
        let stopped_at = self.ledger.now();
        let swept = std::iter::repeat_with(|| self.sweep()).find(|swept| !matches!(swept, Ok(false)));
        let failure = swept.and_then(Result::err).inspect(|cause| self.give_up(cause));
        if failure.is_some() || self.read_until() < stopped_at {
            self.ledger.lose(self.read_until(), None, "the archive was failing at the stop".into());
        }
        if let Some(last) = self.current.take() {
            let _ = self.deliveries.send(self.closed(last));
        }
    }
}
