//! Numbers in order, in a plain list. Moving half of a short list costs less than a walk down a tree, which the
//! processor cannot foresee.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Few(Vec<f64>);

impl Few {
    pub const MOST: usize = 512;

    pub fn reserve(&mut self, values: usize) {
        self.0.reserve_exact(values);
    }

    /// Adds a value, or removes one that is there.
    pub fn change(&mut self, value: f64, add: bool) {
        let end = self.0.partition_point(|&other| other <= value);
        if add { self.0.insert(end, value) } else { _ = self.0.remove(end - 1) }
    }

    /// The value with `index` others before it.
    pub fn nth(&self, index: u32) -> f64 {
        self.0[index as usize]
    }

    pub fn below_and_equal(&self, value: f64) -> [u32; 2] {
        let below = self.0.partition_point(|&other| other < value);
        [below, self.0[below..].partition_point(|&other| other <= value)].map(|count| count as u32)
    }
}
