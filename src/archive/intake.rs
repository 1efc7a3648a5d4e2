//! Tells the copier which tables and instruments there are, at the start and at each reload.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use anyhow::Context;
use tickwell_tables::{Start, Tables};

use super::copier::{Inbox, Source, Tap};
use super::ledger::Ledger;
use super::{EFFORT, START_PATIENCE};
use crate::config::{Config, ConfigError};
use crate::market::InstrumentName;
use crate::pipeline::{Plan, Table};
use crate::research::store::{Dating, MixedSeries, Series, Settings, Store};

/// The copier ends when none is left.
#[derive(Clone)]
pub struct Intake {
    tables_dir: PathBuf,
    sources: mpsc::Sender<Source>,
    plans: mpsc::Sender<(Arc<Plan>, Vec<Tap>)>,
    ledger: Arc<Ledger>,
    /// The plan that is being followed.
    plan: Option<Arc<Plan>>,
    /// No table of the next plan has a row from before this.
    announced_at: i64,
    /// Of this run, whose rows may not be in the store yet.
    series: HashMap<InstrumentName, Series>,
}

/// Refuses a configuration whose rows the store would refuse. A store that is full or busy is left to the archiver.
pub fn check(config: &Config) -> anyhow::Result<()> {
    if config.archive.is_none() {
        return Ok(());
    }
    let (settings, plan, series) = (config.store.clone(), config.plan.clone(), series_of(config));
    let (verdict, answer) = mpsc::channel();
    let ask = move || verdict.send(try_store(&settings, &plan, &series));
    std::thread::Builder::new().name("archive-check".into()).spawn(ask)?;
    let is_full = |error: &anyhow::Error| {
        let kind = error.root_cause().downcast_ref().map(io::Error::kind);
        matches!(kind, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
    };
    match answer.recv_timeout(START_PATIENCE) {
        Ok(Err(error)) if error.is::<MixedSeries>() => Err(mixed(error)),
        Ok(Err(error)) if !is_full(&error) => Err(error),
        _ => Ok(()),
    }
}

fn try_store(settings: &Settings, plan: &Plan, series: &HashMap<InstrumentName, Series>) -> anyhow::Result<()> {
    let store = Store::open(&settings.dir)?;
    let mut draft = store.draft(EFFORT)?;
    for (table, id) in plan.tables.iter().zip(0..).filter(|(table, _)| settings.keeps(&table.name)) {
        draft.table(&table.name, &table.schema, Dating::of(plan, id), plan.is_of_trades(id))?;
        if plan.is_of_trades(id) {
            series.iter().try_for_each(|(name, &series)| store.check_series(&table.name, name, series))?;
        }
    }
    Ok(())
}

fn mixed(cause: impl std::fmt::Display) -> anyhow::Error {
    ConfigError::new(format!("{cause}\nTo go on with the stored series, set `trades` in its [[feed]]")).into()
}

fn series_of(config: &Config) -> HashMap<InstrumentName, Series> {
    let feeds = config.feeds.iter().map(|feed| (feed, Series::of_trades(feed.subscription.aggregated_trades)));
    feeds.flat_map(|(feed, series)| feed.instruments().map(move |name| (name, series))).collect()
}

impl Intake {
    pub(super) fn new(tables_dir: &Path, ledger: Arc<Ledger>) -> (Self, Inbox) {
        let ((sources, source_queue), (plans, plan_queue)) = (mpsc::channel(), mpsc::channel());
        let (tables_dir, series) = (tables_dir.to_owned(), HashMap::new());
        let intake = Self { tables_dir, sources, plans, ledger, plan: None, announced_at: 0, series };
        (intake, Inbox { sources: source_queue, plans: plan_queue })
    }

    /// As [`check`], for a reload.
    pub fn check(&self, config: &Config) -> anyhow::Result<()> {
        for (name, series) in series_of(config) {
            if let Some(known) = self.series.get(&name).filter(|&&known| known != series) {
                let (known, new) = (known.name(), series.name());
                return Err(mixed(format!(
                    "{name} has been archived from {known}, and one series never mixes in {new}"
                )));
            }
        }
        check(config)
    }

    /// Call it before any row of `config` is published.
    pub fn announce(&mut self, config: &Config) {
        let series = series_of(config);
        for wanted in config.wanted(None) {
            let _ = self.sources.send(Source { series: series.get(&wanted.name).copied(), name: wanted.name });
        }
        self.announced_at = self.ledger.now();
    }

    /// Call it once readers can find the tables of `config`. It opens the new ones here and now, as the next reload may
    /// remove them before the copier has had its turn.
    pub fn follow(&mut self, config: &Config) {
        let (plan, old) = (&config.plan, self.plan.replace(config.plan.clone()));
        let goes_on = |table: &Table| {
            old.iter().flat_map(|old| &old.tables).any(|it| it.name == table.name && it.schema == table.schema)
        };
        let mut taps = Vec::new();
        for table in plan.tables.iter().filter(|table| config.store.keeps(&table.name) && !goes_on(table)) {
            match self.open(table).with_context(|| format!("cannot read {}", table.name)) {
                Ok(tap) => taps.push(tap),
                Err(cause) => self.ledger.lose(self.announced_at, None, format!("{cause:#}")),
            }
        }
        self.series.extend(series_of(config));
        let _ = self.plans.send((plan.clone(), taps));
    }

    fn open(&self, table: &Table) -> anyhow::Result<Tap> {
        let reader = Tables::open(&self.tables_dir)?.reader(&table.name, Start::First)?;
        anyhow::ensure!(*reader.schema() == table.schema, "the appliance stopped during a reload");
        Ok(Tap::new(table.name.clone(), reader, self.announced_at))
    }
}
