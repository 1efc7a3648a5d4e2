//! Computes a range of days into the store. `docs/store.md` has the rules.

mod captured;
mod checkpoint;
mod imported;
mod keeper;
mod lane;
mod ledger;
mod share;
mod succession;
mod window;

use std::collections::BTreeSet;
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

#[derive(Default)]
pub struct Summary {
    pub rows: u64,
    pub troubles: Troubles,
    /// The selection, narrowed to what the input had.
    pub range: Selection,
    /// Instruments whose rows after that day were computed from other files or another configuration.
    pub outdated: Vec<(InstrumentName, Day)>,
    /// The rows before the range were computed under another configuration.
    pub is_reconfigured: bool,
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
    is_reconfigured: bool,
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
    let job = Job { config, selection, mode, afresh, stages, fingerprint, store, progress, stop };
    let _turn;
    let results = match inputs {
        Inputs::Files(files) => {
            let history = History::new(files, config, |file, identity| imported::survey(store, file, identity))?;
            job.check_symbols(history.names(config).iter())?;
            let units = imported::units(&job, &history)?;
            _turn = store.take_turn(units.iter().flat_map(imported::Unit::names))?;
            progress.set_length(units.iter().map(|unit| unit.bytes).sum());
            job.share_out(&units, |unit, harvest, outcome| imported::run(&job, &history, unit, harvest, outcome))?
        }
        Inputs::Captured(input) => {
            let config = Some(config).filter(|_| request.reconfigures || matches!(input, Input::Captures(_)));
            let shards = input.into_shards();
            let results =
                job.share_out(&shards, |it, harvest, outcome| captured::run(&job, it, config, harvest, outcome))?;
            job.check_symbols(results.iter().flat_map(|result| &result.2.instruments))?;
            results
        }
    };
    let (mut summary, mut drafts, mut claims, mut checkpoints) =
        (Summary::default(), Vec::new(), Vec::new(), Vec::new());
    for (draft, troubles, outcome) in results {
        summary.rows += draft.rows();
        summary.troubles.add(troubles);
        summary.outdated.extend(outcome.outdated);
        summary.is_reconfigured |= outcome.is_reconfigured;
        drafts.push(draft);
        claims.extend(outcome.claims);
        checkpoints.extend(outcome.checkpoints);
    }
    if claims.is_empty() {
        let dates = if selection.days() == Selection::default().days() { "" } else { " in this range of dates" };
        return Err(ConfigError::new(format!("the input has no data of these instruments{dates}")).into());
    }
    let days = claims.iter().flat_map(|claim| claim.days.iter().copied());
    let names = claims.iter().map(|claim| &claim.instrument).collect::<BTreeSet<_>>().into_iter();
    summary.range = Selection {
        symbols: names.filter(|name| !name.symbol.is_empty()).map(ToString::to_string).collect(),
        first_day: selection.first_day.or(days.clone().min()),
        last_day: selection.last_day.or(days.max()),
    };
    job.go_on()?;
    let save_checkpoints =
        || checkpoints.iter().try_for_each(checkpoint::Update::apply).context("cannot save a checkpoint");
    store.commit(&drafts, &claims, mode, save_checkpoints)?;
    Ok(summary)
}

impl Job<'_> {
    fn writes(&self, plan: &Plan, table: TableId) -> bool {
        let is_in_stage = self.stages[usize::from(plan.input_of(table).is_some())];
        is_in_stage && self.config.store.keeps(&plan.tables[usize::from(table)].name)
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
