//! The deterministic core: decode, state and features. It does no I/O and reads no clock, so that a live run, a
//! replay and a benchmark that get the same inputs give the same rows.

mod decoder;
mod feature_plan;
mod features;
mod plan;

use serde::{Deserialize, Serialize};

use crate::capture::Line;
use crate::market::{Message, Request};
use crate::state::{Rows, State};
use crate::venue::Wanted;
pub use decoder::{Decoder, UnknownVenue};
pub use feature_plan::FeatureTable;
pub use features::Features;
pub use plan::{Plan, Table};

/// The three stages, called one after another.
#[derive(Serialize, Deserialize)]
pub struct Core {
    pub decoder: Decoder,
    state: State,
    features: Features,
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

impl Core {
    /// With no `wanted` instruments, it takes every one in its input.
    pub fn new(wanted: Vec<Wanted>) -> Self {
        let (state, features, message, output) = Default::default();
        Self { decoder: Decoder::new(wanted, 1), state, features, message, output }
    }

    #[inline]
    pub fn input(&mut self, plan: &Plan, line: &Line) -> Result<&mut Output, UnknownVenue> {
        self.decoder.decode(line, &mut self.message)?;
        Ok(self.apply(plan))
    }

    /// Flushes what is still open.
    pub fn end(&mut self, plan: &Plan) -> &mut Output {
        self.decoder.end(&mut self.message);
        self.apply(plan)
    }

    #[inline]
    fn apply(&mut self, plan: &Plan) -> &mut Output {
        let Output { rows: [rows, feature_rows], requests } = &mut self.output;
        requests.clear();
        self.state.apply(&plan.rules, &self.message, rows, requests);
        self.features.apply(plan, rows, feature_rows);
        &mut self.output
    }

    /// Everything that [`Core::restore`] needs to carry on, under the same plan, as if it had never stopped.
    pub fn save(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(self)
    }

    pub fn restore(saved: &[u8]) -> postcard::Result<Self> {
        postcard::from_bytes(saved)
    }
}
