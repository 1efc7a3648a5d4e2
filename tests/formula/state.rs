//! Features together: their order, what they share, and their saved state.

use tickwell::formula::{Definition, Param, Program, State, compile};

use crate::support::*;

#[test]
fn features_use_each_other_in_any_order() {
    let program = program(&["f2 - f1", "x * 2", "f1 + cumsum(f1)"]);
    let mut state = program.new_state();
    assert_eq!(step(&program, &mut state, &row(1., 0.)), [2., 2., 4.]);
    assert_eq!(step(&program, &mut state, &row(3., 0.)), [8., 6., 14.]);
}

#[test]
fn params_are_constants_of_their_own_formula() {
    let with = |name, n| Definition {
        params: [("n".to_owned(), Param::Number(n)), ("y".to_owned(), Param::Number(10.0))].into(),
        ..define(name, "rolling_sum(x, n / 2) * y")
    };
    let program = compile(&schema(), &[with("a", 2.0), with("b", 4.0), define("n", "a + y")]).unwrap();
    let mut state = program.new_state();
    step::<3>(&program, &mut state, &row(1., 0.));
    assert_eq!(step(&program, &mut state, &row(2., 5.)), [20., 30., 25.]);
}

#[test]
fn equal_subexpressions_share_their_memory() {
    let one = program(&["rolling_mean(x + y, 10000)"]).state_bytes();
    let same = ["rolling_mean(x+y, 1e4)", "rolling_std(y + x, 100 * 100)", "rolling_zscore(f3, 10000)", "(x + y)"];
    assert!(program(&same).state_bytes() < one + 100);
    assert!(program(&["rolling_mean(x - y, 10000)", "rolling_mean(y - x, 10000)"]).state_bytes() > one * 19 / 10);
}

#[test]
fn a_chain_that_doubles_at_each_link_stays_small() {
    let mut features = vec![define("f0", "x")];
    features.extend((1..200).map(|link| define(&format!("f{link}"), &format!("f{0} + f{0}", link - 1))));
    let program = compile(&schema(), &features).unwrap();
    assert_eq!(step::<200>(&program, &mut program.new_state(), &row(1., 0.))[199], 2_f64.powi(199));
}

#[test]
fn a_restored_state_gives_the_same_bits() {
    let formulas = [
        "rolling_zscore(x, 10) + rolling_kurt(x, 7)",
        "rolling_corr(x, y, 9)",
        "rolling_min(x, 6) + rolling_sum(y, 5)",
        "rolling_std(x, '9ms') + rolling_median(x, '7ms') + rolling_rank_corr(x, y, 6) + rolling_entropy(round(x), 5) + lag(y, '3ms')",
        "ema(diff(x, 3), 4) + cumsum(y) + decay_sum(x, 0.9)",
    ];
    let (unbroken, restarted) = (program(&formulas), program(&formulas));
    let (mut state, mut restored) = (unbroken.new_state(), restarted.new_state());
    for ((x, y), ms) in noise(1, 100, 0.1).into_iter().zip(noise(2, 100, 0.1)).zip(0..) {
        restored = rmp_serde::from_slice(&rmp_serde::to_vec_named(&restored).unwrap()).unwrap();
        let bits =
            |program: &Program, state: &mut State| step::<5>(program, state, &row_at(ms, x, y)).map(f64::to_bits);
        assert_eq!(bits(&restarted, &mut restored), bits(&unbroken, &mut state));
    }
}

#[test]
fn a_changed_program_keeps_the_state_of_unchanged_subexpressions() {
    let old = program(&["rolling_mean(x + y, 3)", "cumsum(x)", "lag(y, 1)"]);
    let mut state = old.new_state();
    for x in [1., 2., 3.] {
        step::<3>(&old, &mut state, &row(x, 10.));
    }
    let new = program(&["2 * cumsum(x)", "rolling_std(y + x, 3)", "rolling_mean(x + y, 2)", "lag(x, 1)"]);
    assert_exact("reloaded", &step::<4>(&new, &mut carried_over(&new, &state), &row(4., 10.)), &[20., 1., NULL, NULL]);
}

#[test]
fn until_the_next_row_other_tables_read_the_unchanged_features_and_null_for_the_new() {
    let (old, new) = (program(&["x + y", "cumsum(x)"]), program(&["x * y", "cumsum(y)", "cumsum(x)", "y + x"]));
    let mut state = old.new_state();
    step::<2>(&old, &mut state, &row(3., 10.));
    let mut carried = carried_over(&new, &state);
    assert_exact("read", &[0, 1, 2, 3].map(|feature| new.read_at(&mut carried, feature, 0)), &[NULL, NULL, 3., 13.]);
}

fn carried_over(new: &Program, old: &State) -> State {
    let mut state = new.new_state();
    state.inherit(&mut old.clone());
    state
}

#[test]
fn threads_can_share_a_program() {
    let program = program(&["x + 1"]);
    let elsewhere = || step(&program, &mut program.new_state(), &row(1., 0.));
    assert_eq!(std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap()), [2.]);
}

#[test]
fn a_window_carries_on_in_another_lane_of_another_bank() {
    let kept = ["rolling_std(x, 7)", "ema(x, 5)", "rolling_max(x, '6ms')", "rolling_median(x, 4)"];
    let others = ["rolling_std(y, 4)", "rolling_std(x, 30)", "ema(y, 3)", "rolling_median(y, 4)"];
    let (old, new) = (program(&kept), program(&[others, kept].concat()));
    let (mut state, xs) = (old.new_state(), noise(1, 80, 0.1));
    xs[..40].iter().zip(0..).for_each(|(&x, ms)| _ = step::<4>(&old, &mut state, &row_at(ms, x, 1.)));
    let mut carried = carried_over(&new, &state);
    for (&x, ms) in xs[40..].iter().zip(40..) {
        let row = row_at(ms, x, 1.);
        assert_exact("carried", &step::<8>(&new, &mut carried, &row)[4..], &step::<4>(&old, &mut state, &row));
    }
}
