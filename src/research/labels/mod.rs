//! Labels: what happened after each bar of the store. `docs/labels.md` defines them.

mod decide;
mod extents;
mod group;
mod member;
mod outcome;
mod rank;
mod sheet;
mod silence;
mod stored;
mod summary;
mod trend;
mod window;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, ensure};
use rayon::prelude::*;

use super::Selection;
use super::notes::{progress, warn};
use super::store::{Effort, Mode, Store};
use crate::config::Config;
use crate::config::labels::definition;
use crate::market::InstrumentName;
use definition::{Label, MAX_NAME_BYTES, TABLE};
use group::Group;
use summary::Summary;

/// Groups take a core each.
const EFFORT: Effort = Effort { buffer_bytes: 16 << 20, in_parallel: false };

/// A commit lists all the store's instruments, so one for each of them would take quadratic time.
const MOST_COMMITS: usize = 64;

struct Job<'a> {
    config: &'a Config,
    store: &'a Store,
    selection: &'a Selection,
    mode: Mode,
    /// Else it only brings stored rows up to date.
    adds: bool,
    run_id: u64,
    /// Those of the feeds. With none, any instrument is taken.
    configured: BTreeSet<InstrumentName>,
}

/// The stage of `batch`. It labels the bars that are in the store.
pub fn run(config: &Config, store: &Store, selection: &Selection, mode: Mode, stop: &AtomicBool) -> anyhow::Result<()> {
    Job::new(config, store, selection, mode).run(stop).map(|summary| summary.report(&config.labels))
}

/// For a run that has changed the bars of `selection` without that stage: brings the stored labels that depend on them
/// up to date, and adds none.
pub fn amend(
    config: &Config,
    store: &Store,
    selection: &Selection,
    mode: Mode,
    stop: &AtomicBool,
) -> anyhow::Result<()> {
    if config.labels.is_empty() {
        warn("stored labels next to this range may depend on its old bars; run `--stage label` on it".into());
        return Ok(());
    }
    let job = Job { adds: false, ..Job::new(config, store, selection, mode) };
    let summary =
        job.run(stop).context("the new rows are stored, but the labels that depend on them are not amended")?;
    summary.report(&[]);
    Ok(())
}

impl<'a> Job<'a> {
    fn new(config: &'a Config, store: &'a Store, selection: &'a Selection, mode: Mode) -> Self {
        let symbols: BTreeSet<_> = selection.symbols.iter().collect();
        let run_id = fingerprint(&(&config.source, symbols, selection.days()));
        let configured = config.feeds.iter().flat_map(|feed| feed.instruments()).collect();
        Self { config, store, selection, mode, adds: true, run_id, configured }
    }

    fn run(&self, stop: &AtomicBool) -> anyhow::Result<Summary> {
        let names = self.groups()?;
        if let Some(symbol) = self.selection.unknown_among(names.iter().flatten()).filter(|_| self.adds) {
            warn(format!("the store has no bars of `{symbol:.80}` to label"));
        }
        let _turn = self.store.take_turn(names.iter().flatten())?;
        let groups = names.par_iter().map(|names| Group::new(self, names)).collect::<anyhow::Result<Vec<_>>>()?;
        let bar = progress(groups.iter().map(|group| group.days.len()).sum(), "days labelled")?;
        let on_day = || {
            bar.inc(1);
            ensure!(
                !stop.load(Relaxed),
                "interrupted before all the labels were made; run `--stage label` on this range"
            );
            Ok(())
        };
        let together = groups.len().div_ceil(MOST_COMMITS).max(1);
        let summaries = groups.into_par_iter().chunks(together).map(|groups| self.commit(groups, on_day));
        summaries.try_reduce(Summary::default, |one, other| Ok(one.and(other)))
    }

    fn commit(&self, groups: Vec<Group>, on_day: impl Fn() -> anyhow::Result<()>) -> anyhow::Result<Summary> {
        let (mut draft, mut claims, mut summary) = (self.store.draft(EFFORT)?, Vec::new(), Summary::default());
        for group in groups {
            claims.extend(group.run(&mut draft, &mut summary, &on_day)?);
            draft.close_files()?;
        }
        // What is kept of an amended day is among the new rows, so every mode comes down to replacing days.
        self.store.commit(&[draft.seal()?], &claims, Mode::DeleteInsert, || Ok(()))?;
        Ok(summary)
    }

    fn takes(&self, name: &InstrumentName) -> bool {
        self.selection.takes(name) && (self.configured.is_empty() || self.configured.contains(name))
    }

    /// All the instruments of the ranks' universes, selected or not, are one group. Each of the others is alone.
    fn groups(&self) -> anyhow::Result<Vec<Vec<InstrumentName>>> {
        let Config { labels, plan, .. } = self.config;
        // Labels whose bars have gone are to go too.
        let mut stored = BTreeSet::from_iter(self.store.instruments(TABLE)?);
        for table in labels.iter().map(|label| label.input).collect::<BTreeSet<_>>() {
            stored.extend(self.store.instruments(&plan.tables[usize::from(table)].name)?);
        }
        let rankings: Vec<_> = labels.iter().filter_map(|it| it.rule.kind.ranking()).collect();
        let (ranked, others): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|name| rankings.iter().any(|ranking| ranking.universe.takes(name)));
        let groups = [ranked].into_iter().chain(others.into_iter().map(|name| vec![name]));
        Ok(groups.filter(|group| group.iter().any(|name| self.takes(name))).collect())
    }
}

/// Below 2⁵³, so that JSON keeps it.
fn fingerprint(what: &impl Debug) -> u64 {
    super::history::hash(format!("{what:?}")) >> 11
}

/// Tells equal keys apart by their order: one message can close several bars with the same time.
fn numbered<K: Copy + PartialEq>(keys: impl Iterator<Item = K>) -> impl Iterator<Item = (K, u32)> {
    keys.scan(None, |last: &mut Option<(K, u32)>, key| {
        *last = Some((key, last.filter(|last| last.0 == key).map_or(0, |last| last.1 + 1)));
        *last
    })
}
