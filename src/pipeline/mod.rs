//! The deterministic core: decode, state and features. It does no I/O and reads no clock, so that a live run, a
//! replay and a benchmark that get the same inputs give the same rows.

mod change;
mod decoder;
mod feature_plan;
mod features;
mod lineage;
mod plan;
pub mod polled;
mod saved;
mod stream_plan;

use serde::{Deserialize, Serialize};

use crate::capture::Line;
use crate::market::{Message, Request, Slot};
use crate::state::{Imported, Rows, State};
use crate::venue::{HISTORY, Wanted};
pub use change::Change;
pub use decoder::{Decoder, UnknownVenue};
pub use feature_plan::FeatureTable;
pub use features::{Change as FeatureChange, Features};
pub use plan::{Plan, Table};
pub use saved::BadState;

/// The three stages, called one after another.
#[derive(Serialize, Deserialize)]
pub struct Core {
    pub decoder: Decoder,
    pub state: State,
    pub features: Features,
    #[serde(skip)]
    message: Message,
    #[serde(skip)]
    output: Output,
}

/// What one input gave.
#[derive(Default)]
pub struct Output {
    /// The state's rows, then the features'.
    pub rows: [Rows; 2],
    pub requests: Vec<Request>,
}

impl Output {
    #[inline(always)]
    fn make(&mut self, state: &mut State, features: &mut Features, plan: &Plan, message: &Message) -> &mut Self {
        let Self { rows: [rows, feature_rows], requests } = self;
        requests.clear();
        state.apply(&plan.rules, message, rows, requests);
        features.apply(plan, rows, feature_rows);
        self
    }
}

impl Core {
    /// With no `wanted` instruments, it takes every one in its input.
    pub fn new(wanted: Vec<Wanted>) -> Self {
        let (state, features, message, output) = Default::default();
        Self { decoder: Decoder::new(wanted, 1), state, features, message, output }
    }

    /// It takes the instruments of `change` and no others.
    pub fn start(change: Change, first_event_id: u64) -> Self {
        let mut core = Self { decoder: Decoder::new(Vec::new(), first_event_id), ..Self::new(Vec::new()) };
        core.adopt(change);
        core
    }

    #[inline]
    pub fn input(&mut self, plan: &Plan, line: &Line) -> Result<&mut Output, UnknownVenue> {
        self.decoder.decode(line, &mut self.message)?;
        Ok(self.apply(plan))
    }

    /// Takes a message that no decoder has made, such as one from a file of history.
    #[inline]
    pub fn take(&mut self, plan: &Plan, message: &Message) -> &mut Output {
        self.output.make(&mut self.state, &mut self.features, plan, message)
    }

    /// As [`State::skim`], if trade rows are omitted and no stream needs to see each message's time.
    #[inline]
    pub fn skim(
        &mut self,
        plan: &Plan,
        slot: Slot,
        records: &[impl Imported],
        event_id: &mut u64,
    ) -> (usize, &mut Output) {
        let Output { rows: [rows, feature_rows], requests } = &mut self.output;
        requests.clear();
        let taken = if rows.omits_trades && !plan.rules.has_streams {
            self.state.skim(&plan.rules, (HISTORY, slot), (records, event_id), rows, requests)
        } else {
            0
        };
        if taken > 0 {
            self.features.apply(plan, rows, feature_rows);
        }
        (taken, &mut self.output)
    }

    /// Spares the work of `cdm_trade_enriched`, for a caller that wants only what is made of it in the state stage.
    pub fn omit_trade_rows(&mut self) {
        self.output.rows[0].omits_trades = true;
    }

    /// The receive time at which a tick would next give rows, or may.
    #[inline]
    pub fn next_deadline(&self) -> i64 {
        let of_streams = self.features.streams.deadlines().enumerate();
        of_streams.map(|(feed, time)| self.state.recv_time_at(feed, time)).fold(self.state.next_deadline(), i64::min)
    }

    /// Flushes what is still open.
    pub fn end(&mut self, plan: &Plan) -> &mut Output {
        self.decoder.end(&mut self.message);
        self.apply(plan)
    }

    #[inline]
    fn apply(&mut self, plan: &Plan) -> &mut Output {
        self.output.make(&mut self.state, &mut self.features, plan, &self.message)
    }

    /// Gives the last rows of what `change` does away with, which are rows of the `old` plan, and goes over to the new
    /// one. A tick for each venue must follow: it brings the new instruments, and shows the books anew where need be.
    pub fn reload(&mut self, old: &Plan, change: Change, recv_time: i64) -> &mut Output {
        self.decoder.begin_reload(recv_time, &mut self.message);
        let Output { rows: [rows, feature_rows], requests } = &mut self.output;
        requests.clear();
        self.state.retire(&old.rules, &change.state, &self.message.envelope, rows);
        self.features.apply(old, rows, feature_rows);
        self.features.retire(old, &change.features, rows, feature_rows);
        self.adopt(change);
        &mut self.output
    }

    /// Gives each instrument's rows of `instruments` and `instrument_status` again, and changes nothing.
    pub fn introduce(&mut self, plan: &Plan) -> &mut Output {
        self.output = Output::default();
        self.state.introduce(&plan.rules, &self.decoder.last_envelope(), &mut self.output.rows[0]);
        &mut self.output
    }

    /// Goes over to another plan without a row or an event id.
    pub fn adopt(&mut self, mut change: Change) {
        self.decoder.want(&change.wanted);
        self.state.adopt(&change.plan.rules, &mut change.state);
        self.features.adopt(change.features);
        while self.features.settle_some().is_none() {}
    }
}
