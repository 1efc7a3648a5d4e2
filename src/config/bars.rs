//! `[[bar]]`

use tickwell_tables::rows::{BOOK_CHANGES, CONSOLIDATED_QUOTES, FUNDING, LIQUIDATIONS};
use toml::de::DeValue;

use super::feeds::per_instrument;
use super::section::Section;
use super::value::{boolean, choice, duration, fraction, positive_decimal, string, whole};
use crate::feed::Feed;
use crate::market::{MILLISECOND, MINUTE};
use crate::pipeline::Plan;
use crate::state::TableId;
use crate::state::bars::{BarRule, BarTable, Counter, Limit, Measure, Target, TimeRule};
use crate::state::progress::Patience;

const MAX_BAR_TABLES: usize = 64;

/// The most bars that one instrument keeps for revision.
pub(super) const MAX_REVISABLE: i64 = 100_000;

/// `None` is the time bar.
const TYPES: [(&str, Option<Counter>); 9] = [
    ("time", None),
    ("tick", Some(Counter::Total(Measure::Trades))),
    ("volume", Some(Counter::Total(Measure::Size))),
    ("dollar", Some(Counter::Total(Measure::Notional))),
    ("imbalance", Some(Counter::Imbalance(Measure::Size))),
    ("dollar_imbalance", Some(Counter::Imbalance(Measure::Notional))),
    ("run", Some(Counter::Run)),
    ("volatility", Some(Counter::Volatility { decay: 1.0 })),
    ("cusum", Some(Counter::Cusum)),
];

pub fn read(root: &Section, feeds: &[Feed], plan: &mut Plan) {
    for section in root.sections("bar") {
        let Some(counter) = section.require("type", choice(&TYPES)) else { continue };
        if plan.rules.bars.len() == MAX_BAR_TABLES {
            return section.error("", format!("more than {MAX_BAR_TABLES} bars"));
        }
        let name = table_name(&section, plan);
        let rule = read_rule(&section, unset_rule(&section, counter));
        let own_rule = |(name, own): (String, Section)| {
            let rule = read_rule(&own, rule);
            own.finish();
            (name, rule)
        };
        let per_instrument = per_instrument(&section, feeds, plan).into_iter().map(own_rule).collect();
        let table = plan.add_bar_table(&name);
        plan.rules.bars.push(BarTable { table, name, rule, per_instrument });
        section.finish();
    }
}

/// The bars of a feature or a label that names no `input`. `user` is what errors call it.
pub fn usual_input(plan: &Plan, user: &str) -> Result<TableId, String> {
    let usual = match &plan.rules.bars[..] {
        [] => return Err(format!("{user} needs a [[bar]]")),
        [only] => Some(only),
        several => several.iter().find(|bars| bars.name == "cdm_time_bars"),
    };
    usual.map(|bars| bars.table).ok_or("say which bar table with `input`".into())
}

/// The name of any table that the user names.
pub fn table_name_rule(value: &DeValue) -> Result<String, String> {
    let name = string(value)?;
    if !(1..=64).contains(&name.len()) || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        return Err("a table's name is 1 to 64 letters, digits and underscores".into());
    }
    if name.ends_with("_features")
        || name == super::labels::definition::TABLE
        || ["dir", "rows", "spare_instruments", BOOK_CHANGES, CONSOLIDATED_QUOTES, FUNDING, LIQUIDATIONS]
            .contains(&name)
        || crate::monitor::rows::TABLES.contains(&name)
    {
        return Err("this name is reserved".into());
    }
    Ok(name.to_owned())
}

fn table_name(section: &Section, plan: &Plan) -> String {
    let named = section.get("name", table_name_rule);
    let name = named.unwrap_or_else(|| format!("cdm_{}_bars", section.get("type", string).unwrap_or("")));
    if plan.table_id(&name).is_some() {
        section.error("name", format!("there is already a table `{name}`; give this bar another `name`"));
    }
    name
}

/// The defaults, with a stand-in for the one setting that has none. Its absence is reported here.
fn unset_rule(section: &Section, counter: Option<Counter>) -> BarRule {
    match counter {
        None if !section.has("interval") => section.error("", "a time bar needs an `interval`"),
        Some(_) if !section.has("threshold") && !section.has("target") => {
            section.error("", "this bar needs a `threshold` or a `target`");
        }
        _ => {}
    }
    let time = TimeRule::new(MINUTE, false, Patience::default());
    counter.map_or(BarRule::Time(time), |counter| BarRule::Threshold(counter, Limit::Target(Target::Trades(1))))
}

/// `base`, with whatever the section sets.
fn read_rule(section: &Section, base: BarRule) -> BarRule {
    match base {
        BarRule::Time(base) => BarRule::Time(time_rule(section, base)),
        BarRule::Threshold(counter, limit) => {
            let fixed = section.get("threshold", positive_decimal).map(Limit::Fixed);
            let target = section.get("target", target).map(Limit::Target);
            if fixed.is_some() && target.is_some() {
                section.error("target", "a bar has a `threshold` or a `target`, not both");
            }
            BarRule::Threshold(read_counter(section, counter), fixed.or(target).unwrap_or(limit))
        }
    }
}

/// `base`, with whatever the section sets.
pub(super) fn patience(section: &Section, base: Patience) -> Patience {
    Patience {
        grace: section.get("grace", duration(0)).unwrap_or(base.grace),
        lateness: section.get("lateness", duration(0)).unwrap_or(base.lateness),
        drop_late: section.get("late", choice(&[("revise", false), ("drop", true)])).unwrap_or(base.drop_late),
    }
}

fn time_rule(section: &Section, base: TimeRule) -> TimeRule {
    let interval = section.get("interval", duration(MILLISECOND)).unwrap_or(base.interval);
    let rule =
        TimeRule::new(interval, section.get("fill", boolean).unwrap_or(base.fill), patience(section, base.patience()));
    if rule.lateness / rule.interval > MAX_REVISABLE {
        section.error("lateness", format!("`lateness` is more than {MAX_REVISABLE} intervals"));
    }
    rule
}

fn target(value: &DeValue) -> Result<Target, String> {
    match value.is_str() {
        true => duration(MILLISECOND)(value).map(Target::Duration),
        false => whole(1..=1_000_000_000)(value).map(|trades| Target::Trades(trades as u64)),
    }
}

fn read_counter(section: &Section, base: Counter) -> Counter {
    match base {
        Counter::Volatility { decay } => Counter::Volatility { decay: section.get("decay", fraction).unwrap_or(decay) },
        Counter::Run | Counter::DominantRun(_) => {
            let dominant = section.get("rule", choice(&[("consecutive", false), ("dominant", true)]));
            let measures = [("trades", Measure::Trades), ("size", Measure::Size), ("notional", Measure::Notional)];
            let measure = section.get("measure", choice(&measures));
            let inherited = if let Counter::DominantRun(measure) = base { Some(measure) } else { None };
            if dominant.unwrap_or(inherited.is_some()) {
                return Counter::DominantRun(measure.or(inherited).unwrap_or(Measure::Trades));
            }
            if measure.is_some() {
                section.error("measure", "`measure` needs `rule = \"dominant\"`");
            }
            Counter::Run
        }
        other => other,
    }
}
