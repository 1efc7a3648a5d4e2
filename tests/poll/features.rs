//! Features of a poll's standing row, which is published again after each start and reload.

use crate::rig::{CSV, Rig, csv, of_file};
use crate::site::feature;
use crate::support::SECOND;
use crate::support::rows::nums;

fn standing() -> String {
    of_file("format = 'csv'\nsymbol = 's'\ncolumns.x = 'v'").replace(", 'B'", "")
}

fn features(named: &[(&str, &str)]) -> String {
    named.iter().map(|(name, formula)| feature(name, "p", formula)).collect()
}

#[test]
fn a_standing_row_counts_once_for_old_features_and_once_for_new_ones() {
    // Null is written as 0.
    let old = [
        ("total", "cumsum(x)", [1, 3, 3, 7, 7, 15, 31]),
        ("number", "row_number()", [1, 2, 2, 3, 3, 4, 5]),
        ("step", "diff(x, 1)", [0, 1, 1, 2, 2, 4, 8]),
        ("pair", "rolling_sum(x, 2)", [0, 3, 3, 6, 6, 12, 24]),
        ("middle", "rolling_median(x, 3)", [0, 0, 0, 2, 2, 4, 8]),
        ("smooth", "24 * ema(x, 3)", [0, 0, 0, 56, 56, 124, 254]),
        ("recent", "rolling_count(x, '150s')", [0, 0, 0, 0, 0, 3, 3]),
    ];
    // They begin with the 2. Some share a bank with an old one, and some build on one.
    let new = [
        ("since", "cumsum(2 * x)", [4, 12, 12, 28, 60]),
        ("three", "rolling_sum(x, 3)", [0, 0, 0, 14, 28]),
        ("quick", "9 * ema(x, 2)", [0, 27, 27, 57, 115]),
        ("totals", "cumsum(total)", [3, 10, 10, 25, 56]),
        ("before", "lag(pair, 1)", [0, 3, 3, 6, 12]),
    ];
    let config = standing() + &features(&old.map(|it| (it.0, it.1)));
    let mut rig = Rig::new(&config);
    rig.load("s,v\nA,1").load("s,v\nA,2").reload(&(config + &features(&new.map(|it| (it.0, it.1)))));
    rig.load("s,v\nA,4").restart();
    rig.load("s,v\nA,8").load("s,v\nA,16");
    assert_eq!(nums(&rig["p"], "x"), [1.0, 2.0, 2.0, 4.0, 4.0, 8.0, 16.0]);
    let rows = &rig["p_features"];
    for (name, expected) in old.iter().map(|it| (it.0, &it.2[..])).chain(new.iter().map(|it| (it.0, &it.2[..]))) {
        let found = nums(&rows[rows.len() - expected.len()..], name);
        assert_eq!(found.iter().map(|value| value.round() as i32).collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn a_static_table_with_times_counts_each_row_once() {
    let config = of_file(&format!("{CSV}columns.x = 'v'")).replace("heartbeat = '1s'\n", "").replace(", 'B'", "")
        + &feature("total", "p", "cumsum(x)");
    let mut rig = Rig::new(&config);
    rig.load(csv("v", &[("A", -2, "1"), ("A", -1, "2")])).restart();
    rig.after(SECOND).reload(&(config + &feature("rows", "p", "row_number()")));
    assert_eq!(nums(&rig["p_features"], "total"), [1.0, 3.0, 3.0, 3.0]);
    assert_eq!(nums(&rig["p_features"][3..], "rows"), [1.0]);
}

#[test]
fn after_a_kill_a_row_counts_if_the_saved_state_lacks_it() {
    let mut rig = Rig::new(&(standing() + &feature("total", "p", "cumsum(x)")));
    let saved = rig.load("s,v\nA,1").save();
    // First the killed run had only repeated the row, and then it had a new one.
    rig.restart();
    let unrecorded = rig["p"][1..].to_vec();
    rig.resume(&saved, &unrecorded);
    let unrecorded = rig.load("s,v\nA,2")["p"][3..].to_vec();
    rig.resume(&saved, &unrecorded);
    assert_eq!(nums(&rig["p_features"], "total"), [1.0, 1.0, 1.0, 3.0, 3.0]);
}

#[test]
fn features_start_afresh_with_other_columns_of_the_same_width() {
    let config = |other| standing() + &format!("columns.{other} = 'w'\n") + &feature("total", "p", "cumsum(x)");
    let mut rig = Rig::new(&config("y"));
    rig.load("s,v,w\nA,1,0").load("s,v,w\nA,2,0").reload(&config("z"));
    assert_eq!(nums(&rig.after(SECOND)["p_features"], "total"), [1.0, 3.0, 2.0]);
}

#[test]
fn no_bar_has_a_standing_row_twice() {
    let trades = of_file(&format!("{CSV}into = 'trades'\ncolumns = {{ price = 'v', size = 'v' }}"));
    let terms = standing().replace("'p'", "'terms'").replace("'source'", "'terms'");
    let reduced = feature("sum", "terms", "x") + "bar = 'cdm_tick_bars'\nreduce = 'sum'\n";
    let mut rig = Rig::new(&format!("{trades}{terms}{reduced}[[bar]]\ntype = 'tick'\nthreshold = 1\n"));
    rig.write_to("terms", "s,v\nA,5");
    rig.load(csv("v", &[])).restart();
    rig.load(csv("v", &[("A", -2, "1")])).restart();
    rig.load(csv("v", &[("A", -2, "1"), ("A", -1, "1")]));
    assert_eq!(format!("{:?}", nums(&rig["cdm_tick_bars_features"], "sum")), "[5.0, NaN]");
}
