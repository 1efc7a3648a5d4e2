//! Takes the client's place in a build without the feature `kafka`.

use std::sync::Arc;

use super::{Batch, Inflow, Ledger, Outflow};
use crate::config::ConfigError;
use crate::config::kafka::{Fixed, NOT_BUILT_IN};

pub enum Cluster {}

impl Cluster {
    pub fn new(_: &Fixed) -> anyhow::Result<Self> {
        Err(ConfigError::new(format!("[kafka]: {NOT_BUILT_IN}")).into())
    }

    pub fn produce(&self, _: impl Outflow, _: &Arc<Ledger>) {
        match *self {}
    }

    pub fn consume(&self, _: &str, _: impl Inflow, _: &dyn Fn(Batch), _: &Ledger) {
        match *self {}
    }
}
