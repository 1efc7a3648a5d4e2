//! Spearman's correlation. One row can change every rank, so each result takes a pass over the window.

use serde::{Deserialize, Serialize};

/// Keeps that pass to tens of microseconds.
pub const MAX_RANKED_ROWS: usize = 10_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RankedPairs {
    /// For each of the two series, its values in order, each with its row.
    orders: [Vec<(f64, u64)>; 2],
    /// The first series' ranks, by row.
    #[serde(skip)]
    ranks: Vec<i64>,
}

impl RankedPairs {
    pub const BYTES_A_ROW: usize = 2 * size_of::<(f64, u64)>() + size_of::<i64>();

    pub fn reserve(&mut self, rows: usize) {
        self.orders.iter_mut().for_each(|order| order.reserve_exact(rows));
        self.ranks.reserve_exact(rows);
    }

    pub fn change(&mut self, values: [f64; 2], row: u64, add: bool) {
        for (order, value) in self.orders.iter_mut().zip(values) {
            let place = order.partition_point(|&entry| entry < (value, row));
            if add { order.insert(place, (value, row)) } else { _ = order.remove(place) }
        }
    }

    /// `first` is the oldest row.
    pub fn correlation(&mut self, first: u64) -> f64 {
        let Self { orders: [xs, ys], ranks } = self;
        ranks.resize(xs.len(), 0);
        let mut products = 0;
        let x_squares = each_rank(xs, |row, rank| ranks[(row - first) as usize] = rank);
        let y_squares = each_rank(ys, |row, rank| products += ranks[(row - first) as usize] * rank);
        (products as f64 / (x_squares as f64 * y_squares as f64).sqrt()).clamp(-1.0, 1.0)
    }
}

/// Visits each row with twice its rank's distance from the mean, a whole number, and gives the sum of their squares.
#[inline(always)]
fn each_rank(order: &[(f64, u64)], mut visit: impl FnMut(u64, i64)) -> i64 {
    let (mut below, mut squares) = (0, 0);
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        let count = ties.len() as i64;
        let rank = 2 * below + count - order.len() as i64;
        ties.iter().for_each(|&(_, row)| visit(row, rank));
        (below, squares) = (below + count, squares + count * rank * rank);
    }
    squares
}
