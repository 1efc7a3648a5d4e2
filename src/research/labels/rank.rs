//! `quantile_label`: a bar's return among those of the other instruments over the same stretch of time.

use rayon::prelude::*;

use super::definition::{Ranking, Rule};
use super::outcome::{Decided, Null, Outcome, ROUNDING};
use super::window::Window;
use crate::research::Day;

const ENTRANTS_A_TASK: usize = 4096;

/// An instrument of the universe that has bars.
pub struct Rival<'a, 'b> {
    pub window: &'a mut Window<'b>,
    /// If it is being labelled: its return from each bar of the day, which is replaced by its rank.
    pub outcomes: &'a mut [Outcome],
}

/// A bar that is to be ranked.
#[derive(Clone, Copy)]
struct Entrant {
    /// From its close to the end of its horizon.
    period: (i64, i64),
    rival: usize,
    row: usize,
    own: Decided,
}

/// `universe` is how many instruments there are, those without any bars included.
pub fn rank(rivals: &mut [Rival], universe: usize, day: Day, rule: &Rule, ranking: &Ranking) -> anyhow::Result<()> {
    let mut entrants = Vec::new();
    for (rival, Rival { window, outcomes }) in rivals.iter().enumerate() {
        for ((row, outcome), entry) in outcomes.iter().enumerate().zip(window.places_on(day)) {
            if let (&Ok(own), Ok(path)) = (outcome, window.path(entry, rule)) {
                entrants.push(Entrant { period: (window.bars[entry].close_time, path.end_time), rival, row, own });
            }
        }
    }
    let Some(end_time) = entrants.iter().map(|entrant| entrant.period.1).max() else { return Ok(()) };
    rivals.par_iter_mut().try_for_each(|rival| rival.window.read_past(end_time, day))?;
    // Time bars share their periods, and so the work.
    entrants.par_sort_unstable_by_key(|entrant| entrant.period);
    let least = ranking.min_instruments.unwrap_or(universe);
    let ranks = entrants.par_chunks(ENTRANTS_A_TASK).flat_map_iter(|entrants| {
        let (mut field, rivals) = (Field::new(rivals.len()), &*rivals);
        entrants.iter().map(move |entrant| {
            field.move_to(entrant.period, rivals, rule.max_gap);
            field.rank(entrant, least, ranking.quantiles)
        })
    });
    for (rank, entrant) in ranks.collect::<Vec<_>>().into_iter().zip(&entrants) {
        rivals[entrant.rival].outcomes[entrant.row] = rank;
    }
    Ok(())
}

/// The returns of one period, each from the last close at its start to the last at its end.
#[derive(Default)]
struct Field {
    period: Option<(i64, i64)>,
    /// By rival: how many of its bars have closed at the period's start, and at its end.
    closed: Vec<(usize, usize)>,
    by_rival: Vec<Option<f64>>,
    sorted: Vec<f64>,
    /// The two latest times at which a return was known, each with its rival.
    latest: [(i64, usize); 2],
}

impl Field {
    fn new(rivals: usize) -> Self {
        Self { closed: vec![(0, 0); rivals], ..Self::default() }
    }

    fn move_to(&mut self, (start, end): (i64, i64), rivals: &[Rival], max_gap: i64) {
        if self.period.replace((start, end)) == Some((start, end)) {
            return;
        }
        let Self { closed, by_rival, sorted, latest, .. } = self;
        *latest = [(0, 0); 2];
        let gain = |(rival, Rival { window, .. }): (usize, &Rival)| {
            let (at_start, at_end) = &mut closed[rival];
            (*at_start, *at_end) = (window.closed_at(start, *at_start), window.closed_at(end, *at_end));
            let path = window.path_until(at_start.checked_sub(1)?, *at_end - 1, end, max_gap).ok()?;
            let known = (window.known_time(path.entry, path.witness), rival);
            *latest = [latest[0].max(known.min(latest[1])), latest[1].max(known)];
            Some(window.return_over(path))
        };
        by_rival.clear();
        by_rival.extend(rivals.iter().enumerate().map(gain));
        sorted.clear();
        sorted.extend(by_rival.iter().flatten());
        sorted.sort_unstable_by(f64::total_cmp);
    }

    fn rank(&self, entrant: &Entrant, least: usize, quantiles: Option<usize>) -> Outcome {
        // Its own entry here can be from a later bar that closed at the same time.
        let own = self.by_rival[entrant.rival];
        let others_below = |limit: f64| {
            self.sorted.partition_point(|&gain| gain < limit) - usize::from(own.is_some_and(|gain| gain < limit))
        };
        let others = others_below(f64::INFINITY);
        if others + 1 < least {
            return Err(Null::TooFewInstruments);
        }
        // Two for each that it beats, and one for each tie.
        let points = others_below(entrant.own.value - ROUNDING) + others_below(entrant.own.value + ROUNDING);
        let value = match quantiles {
            Some(quantiles) => (quantiles * (points + 1) / (2 * (others + 1))) as f64,
            None => points as f64 / (2 * others) as f64,
        };
        let of_others = self.latest.iter().filter(|latest| latest.1 != entrant.rival).map(|latest| latest.0);
        Ok(Decided { value, known_time: of_others.fold(entrant.own.known_time, i64::max) })
    }
}
