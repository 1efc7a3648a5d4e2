//! Computes a range of days into the store. `docs/store.md` has the rules.

mod captured;
mod checkpoint;
mod imported;
mod keeper;
mod lane;
mod ledger;
mod share;
mod stages;
mod succession;
mod summary;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::Context;
use indicatif::ProgressBar;

use super::history::{History, Inputs};
use super::store::{Claim, Effort, Mode, Sealed, Store};
use super::{Day, Selection};
use crate::config::{Config, ConfigError};
use crate::market::InstrumentName;
use crate::pipeline::Plan;
use crate::recording::Input;
use crate::report::Troubles;
use crate::state::{FEED_EVENTS, TableId};
pub use captured::WAIT;
use keeper::Harvest;
pub use summary::Summary;

pub struct Request<'a> {
    pub config: &'a Config,
    /// Recordings are played under `config`, and not as they were made.
    pub reconfigures: bool,
    pub selection: &'a Selection,
    pub mode: Mode,
    /// The series start at their first files, whatever earlier runs had.
    pub afresh: bool,
    /// Which tables are written: those of the state stage, and those computed from them.
    pub state: bool,
    pub features: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted; the store is as it was")]
struct Interrupted;

struct Job<'a> {
    config: &'a Config,
    selection: &'a Selection,
    mode: Mode,
    afresh: bool,
    stages: [bool; 2],
    /// Tables of the other stage that are drafted only to be compared with the stored rows.
    witnesses: BTreeSet<String>,
    fingerprint: u64,
    store: &'a Store,
    progress: &'a ProgressBar,
    /// Also set by a thread that fails.
    stop: &'a AtomicBool,
}

/// What a thread has to commit, beside its draft.
#[derive(Default)]
struct Outcome {
    claims: Vec<Claim>,
    checkpoints: Vec<checkpoint::Update>,
    /// All that were in the input.
    instruments: BTreeSet<InstrumentName>,
    outdated: Vec<(InstrumentName, Day)>,
    passed_over: Vec<(InstrumentName, RangeInclusive<Day>)>,
    is_reconfigured: bool,
    /// Those whose stored rows in the range were made from other files.
    changed: Vec<InstrumentName>,
    /// The receive times of what earlier runs made when their input had ended.
    stopgaps: BTreeMap<InstrumentName, Vec<Range<i64>>>,
}

/// The store changes only when all of the input has been read.
pub fn run(
    request: &Request,
    inputs: Inputs,
    store: &Store,
    progress: &ProgressBar,
    stop: &AtomicBool,
) -> anyhow::Result<Summary> {
    let &Request { config, selection, mode, .. } = request;
    let (stages, fingerprint) = ([request.state, request.features], checkpoint::config_fingerprint(config));
    let afresh = request.afresh || mode == Mode::Overwrite;
    let witnesses = BTreeSet::new();
    let mut job = Job { config, selection, mode, afresh, stages, witnesses, fingerprint, store, progress, stop };
    let _turn;
    let results = match inputs {
        Inputs::Files(files) => {
            let history = History::new(files, config, |file, identity| imported::survey(store, file, identity))?;
            job.check_symbols(history.names(config).iter())?;
            let units = imported::units(&job, &history)?;
            _turn = store.take_turn(units.iter().flat_map(imported::Unit::names))?;
            job.witnesses = stages::witnesses(&job)?;
            progress.set_length(units.iter().map(|unit| unit.bytes).sum());
            job.share_out(&units, |unit, harvest, outcome| imported::run(&job, &history, unit, harvest, outcome))?
        }
        Inputs::Captured(input) => {
            let config = Some(config).filter(|_| request.reconfigures || matches!(input, Input::Captures(_)));
            job.witnesses = stages::witnesses(&job)?;
            let shards = input.into_shards();
            let results =
                job.share_out(&shards, |it, harvest, outcome| captured::run(&job, it, config, harvest, outcome))?;
            job.check_symbols(results.iter().flat_map(|result| &result.2.instruments))?;
            results
        }
    };
    let (mut drafts, mut troubles, mut outcome) = (Vec::new(), Troubles::default(), Outcome::default());
    for (draft, its_troubles, its_outcome) in results {
        drafts.push(draft);
        troubles.add(its_troubles);
        outcome.add(its_outcome);
    }
    if outcome.claims.is_empty() {
        let dates = if selection.days() == Selection::default().days() { "" } else { " in this range of dates" };
        return Err(ConfigError::new(format!("the input has no data of these instruments{dates}")).into());
    }
    let range = outcome.narrow(selection);
    let withdrawal = stages::reconcile(&job, &mut drafts, &mut outcome)?;
    job.go_on()?;
    let Outcome { claims, checkpoints, outdated, passed_over, is_reconfigured, .. } = outcome;
    let save_checkpoints =
        || checkpoints.iter().try_for_each(checkpoint::Update::apply).context("cannot save a checkpoint");
    store.commit(&drafts, &claims, mode, save_checkpoints)?;
    let rows = drafts.iter().map(Sealed::rows).sum();
    Ok(Summary { rows, troubles, range, outdated, passed_over, is_reconfigured, withdrawal })
}

impl Outcome {
    fn add(&mut self, other: Self) {
        self.claims.extend(other.claims);
        self.checkpoints.extend(other.checkpoints);
        self.instruments.extend(other.instruments);
        self.outdated.extend(other.outdated);
        self.passed_over.extend(other.passed_over);
        self.is_reconfigured |= other.is_reconfigured;
        self.changed.extend(other.changed);
        self.stopgaps.extend(other.stopgaps);
    }

    fn claimed_instruments(&self) -> BTreeSet<&InstrumentName> {
        self.claims.iter().map(|claim| &claim.instrument).filter(|name| !name.symbol.is_empty()).collect()
    }

    /// To what the input had.
    fn narrow(&self, selection: &Selection) -> Selection {
        let days = self.claims.iter().flat_map(|claim| claim.days.iter().copied());
        Selection {
            symbols: self.claimed_instruments().iter().map(ToString::to_string).collect(),
            first_day: selection.first_day.or(days.clone().min()),
            last_day: selection.last_day.or(days.max()),
        }
    }
}

impl Job<'_> {
    fn is_in_stage(&self, plan: &Plan, table: TableId) -> bool {
        self.stages[usize::from(plan.input_of(table).is_some())]
    }

    /// Into its drafts, if only as a witness.
    fn writes(&self, plan: &Plan, table: TableId) -> bool {
        let name = &plan.tables[usize::from(table)].name;
        (self.is_in_stage(plan, table) && self.config.store.keeps(name)) || self.witnesses.contains(name)
    }

    /// Those that it writes and whose roots are fed, so that a file of trades leaves the stored quotes alone.
    fn claimed_tables(&self, plan: &Plan, is_fed: impl Fn(TableId) -> bool) -> Vec<String> {
        let is_claimed = |id| self.mode == Mode::Overwrite || id == FEED_EVENTS || is_fed(plan.root_of(id));
        (0..)
            .zip(&plan.tables)
            .filter(|it| self.writes(plan, it.0) && is_claimed(it.0))
            .map(|it| it.1.name.clone())
            .collect()
    }

    #[inline]
    fn go_on(&self) -> Result<(), Interrupted> {
        if self.stop.load(Relaxed) { Err(Interrupted) } else { Ok(()) }
    }

    #[inline]
    fn advance(&self, bytes: u64) -> Result<(), Interrupted> {
        if bytes > 0 {
            self.progress.inc(bytes);
        }
        self.go_on()
    }

    fn check_symbols<'a>(&self, known: impl Iterator<Item = &'a InstrumentName> + Clone) -> Result<(), ConfigError> {
        let Some(unknown) = self.selection.unknown_among(known.clone()) else { return Ok(()) };
        let known: Vec<_> = known.take(20).map(ToString::to_string).collect();
        Err(ConfigError::new(format!("the input has no instrument `{unknown:.80}`; it has: {}", known.join(", "))))
    }

    /// Runs `work` on each of the `units`, on as many threads as there are cores.
    fn share_out<T: Sync>(
        &self,
        units: &[T],
        work: impl Fn(&T, &mut Harvest, &mut Outcome) -> anyhow::Result<()> + Sync,
    ) -> anyhow::Result<Vec<(Sealed, Troubles, Outcome)>> {
        let (threads, next) = (rayon::current_num_threads().min(units.len()), AtomicUsize::new(0));
        let serve = || {
            let mut harvest =
                Harvest { draft: self.store.draft(Effort::share_of(threads))?, troubles: Troubles::default() };
            let mut outcome = Outcome::default();
            while let Some(unit) = units.get(next.fetch_add(1, Relaxed)) {
                work(unit, &mut harvest, &mut outcome)?;
                harvest.draft.close_files()?;
            }
            anyhow::Ok((harvest.draft.seal()?, harvest.troubles, outcome))
        };
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let serve = || serve().inspect_err(|_| self.stop.store(true, Relaxed));
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(serve)).collect();
            threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")).collect()
        });
        // The cause comes before the threads that it stopped.
        results.sort_by_key(|result| result.as_ref().is_err_and(anyhow::Error::is::<Interrupted>));
        results.into_iter().collect()
    }
}
