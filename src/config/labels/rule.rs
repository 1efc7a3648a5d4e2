//! The keys of each type of label.

use toml::de::DeValue;

use super::definition::{Barriers, Horizon, Kind, Ranking, Rule};
use crate::config::section::{Section, unknown};
use crate::config::value::{choice, duration, expected, number, string, whole};
use crate::feed::Feed;
use crate::market::{HOUR, MAX_INSTRUMENTS, MILLISECOND, Selection};

const MAX_WINDOW: usize = 1_000_000;
const MAX_CLASSES: usize = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    TripleBarrier,
    Return,
    Trend,
    Direction,
    Quantile,
    Meta,
}

impl Type {
    pub const NAMED: [(&str, Self); 6] = [
        ("triple_barrier", Self::TripleBarrier),
        ("fixed_horizon_return", Self::Return),
        ("trend_scanning", Self::Trend),
        ("ts_label", Self::Direction),
        ("quantile_label", Self::Quantile),
        ("meta_label", Self::Meta),
    ];
}

/// The rule for the instruments that have none of their own.
pub fn read_shared(section: &Section, kind: Type, feeds: &[Feed]) -> Rule {
    let need = |keys: &[&str], what: &str| {
        if !keys.iter().any(|key| section.has(key)) {
            section.error("", format!("this label needs {what}"));
        }
    };
    need(&["horizon"], "a `horizon`: a number of bars, or a duration");
    let barriers = |is_meta| {
        let (upper, lower) = (f64::INFINITY, f64::INFINITY);
        Kind::Barriers(Barriers { upper, lower, follow_side: is_meta, both_is_stop: false, sign_at_horizon: is_meta })
    };
    let kind = match kind {
        Type::TripleBarrier => {
            need(&["upper", "lower"], "`upper`, `lower` or both");
            barriers(false)
        }
        Type::Meta => {
            need(&["profit", "stop"], "a `label` to judge by, or barriers of its own: `profit`, `stop` or both");
            barriers(true)
        }
        Type::Return => Kind::Return { edges: Vec::new() },
        Type::Trend => Kind::Trend { min_bars: None, as_sign: false },
        Type::Direction => {
            need(&["band"], "a `band`");
            Kind::Direction { band: 0.0 }
        }
        Type::Quantile => Kind::Rank(ranking(section, feeds)),
    };
    // The horizon is a stand-in that draws no further complaint.
    read(section, Rule { horizon: Horizon::Duration(HOUR), max_gap: HOUR, volatility_window: None, kind })
}

/// `base`, with whatever the section sets.
pub fn read(section: &Section, base: Rule) -> Rule {
    let horizon = section.get("horizon", |value| match value.is_str() {
        true => duration(MILLISECOND)(value).map(Horizon::Duration),
        false => whole(1..=base.kind.most_bars())(value).map(Horizon::Bars),
    });
    let horizon = horizon.unwrap_or(base.horizon);
    let has_widths = matches!(base.kind, Kind::Barriers(_) | Kind::Direction { .. });
    let window = has_widths.then(|| section.get("volatility_window", whole(2..=MAX_WINDOW))).flatten();
    let volatility_window = window.or(base.volatility_window);
    let kind = match base.kind {
        Kind::Barriers(base) => Kind::Barriers(barriers(section, base, volatility_window.is_some())),
        Kind::Return { edges } => Kind::Return { edges: section.get("bins", bins).unwrap_or(edges) },
        Kind::Trend { min_bars, as_sign } => {
            let min_bars = section.get("min_horizon", whole(2..=base.kind.most_bars())).or(min_bars);
            let least = min_bars.unwrap_or(2);
            if matches!(horizon, Horizon::Bars(bars) if bars < least) {
                section.error("horizon", format!("the `horizon` of this trend must be at least {least} bars"));
            }
            let as_sign = section.get("output", choice(&[("t_value", false), ("sign", true)])).unwrap_or(as_sign);
            Kind::Trend { min_bars, as_sign }
        }
        Kind::Direction { band } => {
            let width = |value| Some(number(value)?).filter(|&band| band >= 0.0).ok_or("must not be negative".into());
            Kind::Direction { band: section.get("band", width).unwrap_or(band) }
        }
        rank @ Kind::Rank(_) => rank,
    };
    Rule { horizon, max_gap: section.get("max_gap", duration(0)).unwrap_or(base.max_gap), volatility_window, kind }
}

fn barriers(section: &Section, base: Barriers, is_scaled: bool) -> Barriers {
    let width = |value| Some(number(value)?).filter(|&width| width > 0.0).ok_or("is a width, and so above 0".into());
    let [upper_key, lower_key] = if base.follow_side { ["profit", "stop"] } else { ["upper", "lower"] };
    let lower = section.get(lower_key, width).unwrap_or(base.lower);
    if !is_scaled && lower.is_finite() && lower >= 1.0 {
        let message = format!("without a `volatility_window`, `{lower_key}` is a fraction of the price: 0.01 is 1%");
        section.error(lower_key, message);
    }
    let both_is_stop = section.get("both_touched", choice(&[("null", false), ("stop", true)]));
    let sign_at_horizon = section.get("at_horizon", choice(&[("zero", false), ("sign", true)]));
    Barriers {
        upper: section.get(upper_key, width).unwrap_or(base.upper),
        lower,
        follow_side: base.follow_side,
        both_is_stop: both_is_stop.unwrap_or(base.both_is_stop),
        sign_at_horizon: sign_at_horizon.unwrap_or(base.sign_at_horizon),
    }
}

fn bins(value: &DeValue) -> Result<Vec<f64>, String> {
    let items = value.as_array().ok_or_else(|| expected("a list of edges such as [-0.001, 0.001]", value))?;
    let edges = items.iter().map(|item| number(item.get_ref())).collect::<Result<Vec<_>, _>>()?;
    let is_sound = (1..MAX_CLASSES).contains(&edges.len()) && edges.is_sorted_by(|low, high| low < high);
    is_sound.then_some(edges).ok_or(format!("expected 1 to {} edges, each above the last", MAX_CLASSES - 1))
}

fn ranking(section: &Section, feeds: &[Feed]) -> Ranking {
    let instruments: Vec<_> = feeds.iter().flat_map(Feed::instruments).collect();
    let all: Vec<_> = instruments.iter().map(ToString::to_string).collect();
    let named = section.get("universe", |value| {
        let items = value.as_array().ok_or_else(|| expected("a list of instruments", value))?;
        let symbols = items.iter().map(|item| string(item.get_ref()).map(str::to_owned)).collect::<Result<_, _>>()?;
        let named = Selection { symbols, ..Selection::default() };
        match named.unknown_among(instruments.iter()) {
            _ if !(1..=MAX_INSTRUMENTS).contains(&items.len()) => Err(format!("expected 2 to {MAX_INSTRUMENTS} names")),
            _ if feeds.is_empty() => Ok(named.symbols),
            Some(name) => Err(unknown("instrument", name, &all.iter().map(String::as_str).collect::<Vec<_>>())),
            None => Ok(instruments.iter().filter(|it| named.takes(it)).map(ToString::to_string).collect()),
        }
    });
    let is_refused = named.is_none() && section.has("universe");
    let mut universe = named.unwrap_or(all);
    universe.sort();
    universe.dedup();
    if universe.len() < 2 && !is_refused {
        section.error("universe", "a rank needs two instruments or more, in `universe` or else in the [[feed]]s");
    }
    let min_instruments = section.get("min_instruments", whole(2..=universe.len().max(2)));
    let universe = Selection { symbols: universe, ..Selection::default() };
    Ranking { universe, min_instruments, quantiles: section.get("quantiles", whole(2..=MAX_CLASSES)) }
}
