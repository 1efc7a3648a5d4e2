//! The labels that look at one instrument alone.

use anyhow::{anyhow, ensure};
use tickwell_tables::Row;

use super::definition::{Barriers, Horizon, Kind, Rule, Side};
use super::outcome::{Decided, Null, Outcome, ROUNDING, direction};
use super::trend::largest_t_values;
use super::window::{Path, Window};
use crate::formula::{self, Definition};
use crate::research::Day;

/// Shorter lines are often perfect by chance.
const USUAL_MIN_TREND: usize = 5;

tickwell_tables::row! { Close { close: f64 } }

/// One for each bar of `day`. A rank gets its own return, to be compared with the others'.
pub fn outcomes(window: &Window, day: Day, rule: &Rule, side: Option<&Side>) -> anyhow::Result<Vec<Outcome>> {
    let places = window.places_on(day);
    let sides = side.map(|side| window.stored.sides(side, day, &window.bars[places.clone()])).transpose()?;
    let deviations = rule.volatility_window.map(|bars| deviations(window, day, bars)).transpose()?;
    let (paths, most) = (Vec::from_iter(places.clone().map(|entry| window.path(entry, rule))), rule.kind.most_bars());
    ensure!(
        paths.iter().flatten().all(|path| path.last - path.entry <= most),
        "its horizon holds more than {most} bars"
    );
    let trends = trends(window, places.start, &paths, rule);
    let outcome = |(row, path): (usize, Result<Path, Null>)| {
        let scale = deviations.as_ref().map_or(1.0, |deviations| deviations[row]);
        let decided = |side| decide(window, path?, rule, scale, side, trends.get(row).copied().flatten());
        match sides.as_ref().map(|sides| sides[row]) {
            None => decided(1.0),
            Some(side) if side == 0.0 || side.is_nan() => path.and(Err(Null::NoSide)),
            Some(side) => {
                decided(side.signum()).map(|it| Decided { value: f64::from(it.value * side.signum() > 0.0), ..it })
            }
        }
    };
    Ok(paths.into_iter().enumerate().map(outcome).collect())
}

/// The deviation of the last `bars` log returns, at each bar of `day`. It starts afresh for each day, so that not even
/// its last bit depends on where a run began.
fn deviations(window: &Window, day: Day, bars: usize) -> anyhow::Result<Vec<f64>> {
    let formula = format!("rolling_std(log(close / lag(close, 1)), {bars})");
    let definition = Definition { name: "deviation".into(), formula, params: Default::default() };
    let program = formula::compile(&Close::schema(), &[definition]).map_err(|errors| anyhow!("{}", errors[0]))?;
    let (places, mut state, mut value) = (window.places_on(day), program.new_state(), [0.0]);
    let first = places.start.saturating_sub(bars);
    let mut deviations = Vec::with_capacity(places.end - first);
    for bar in &window.bars[first..places.end] {
        program.run(&mut state, bytemuck::cast_slice(&[Close { header: bar.header, close: bar.close }]), &mut value);
        deviations.push(value[0]);
    }
    Ok(deviations.split_off(places.start - first))
}

/// `scale` is the return that a width of 1 stands for, and `side` is 1 or −1.
fn decide(window: &Window, path: Path, rule: &Rule, scale: f64, side: f64, trend: Option<f64>) -> Outcome {
    let mut first = path.entry;
    if let Some(bars) = rule.volatility_window {
        first = first.checked_sub(bars).ok_or(Null::NoVolatility)?;
        window.check(first, path.entry, rule.max_gap)?;
        if scale <= ROUNDING {
            return Err(Null::NoVolatility);
        }
    }
    let gain = window.return_over(path);
    let (value, decider) = match &rule.kind {
        Kind::Barriers(barriers) => match first_touch(window, path, barriers, scale, side)? {
            Some(touch) => touch,
            None => (if barriers.sign_at_horizon { direction(gain, 0.0) } else { 0.0 }, path.witness),
        },
        Kind::Return { edges } if !edges.is_empty() => {
            (edges.partition_point(|edge| edge - ROUNDING <= gain) as f64, path.witness)
        }
        Kind::Return { .. } | Kind::Rank(_) => (gain, path.witness),
        Kind::Direction { band } => (direction(gain, band * scale), path.witness),
        Kind::Trend { as_sign, .. } => {
            let t_value = trend.ok_or(Null::TooFewBars)?;
            (if *as_sign { direction(t_value, 0.0) } else { t_value }, path.witness)
        }
    };
    Ok(Decided { value, known_time: window.known_time(first, decider) })
}

/// 1 for the upper barrier or −1 for the lower, and the bar that touched it.
fn first_touch(
    window: &Window,
    path: Path,
    barriers: &Barriers,
    scale: f64,
    side: f64,
) -> Result<Option<(f64, usize)>, Null> {
    let Barriers { upper, lower, follow_side, both_is_stop, .. } = *barriers;
    let (up, down) = if follow_side && side < 0.0 { (lower, upper) } else { (upper, lower) };
    let price = window.bars[path.entry].close;
    let (ceiling, floor) = (price * (1.0 + up * scale - ROUNDING), price * (1.0 - down * scale + ROUNDING));
    let touch = window.extents.first(path.entry + 1..path.last + 1, |bars| bars.high >= ceiling || bars.low <= floor);
    let Some(place) = touch else { return Ok(None) };
    let bar = &window.bars[place];
    // Only of its opening price is it known that it came before the others.
    let value = match bar {
        bar if bar.open >= ceiling || bar.low > floor => 1.0,
        bar if bar.open <= floor || bar.high < ceiling => -1.0,
        _ if both_is_stop => -side,
        _ => return Err(Null::BothBarriers),
    };
    Ok(Some((value, place)))
}

/// The t-values of the `paths` that have enough bars, which start at each bar from `first` on. Other kinds need none.
fn trends(window: &Window, first: usize, paths: &[Result<Path, Null>], rule: &Rule) -> Vec<Option<f64>> {
    let Kind::Trend { min_bars, .. } = rule.kind else { return Vec::new() };
    let min_bars = min_bars.unwrap_or(match rule.horizon {
        Horizon::Bars(bars) => bars.min(USUAL_MIN_TREND),
        Horizon::Duration(_) => USUAL_MIN_TREND,
    });
    let reaches: Vec<_> = paths.iter().map(|path| path.map_or(0, |path| path.last - path.entry)).collect();
    let t_values = largest_t_values(window.bars[first..].iter().map(|bar| bar.close), &reaches, min_bars);
    t_values.into_iter().zip(reaches).map(|(t_value, reach)| (reach >= min_bars).then_some(t_value)).collect()
}
