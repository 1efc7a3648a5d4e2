//! Operators and row functions.

use crate::support::*;

/// Evaluates each formula where `x` is 2 and `y` is null.
#[track_caller]
fn check(cases: &[(&str, f64)]) {
    for &(formula, wanted) in cases {
        assert_exact(formula, &over_pairs(formula, &[2.0], &[NULL]), &[wanted]);
    }
}

#[test]
fn operators_bind_as_in_python() {
    check(&[("1 + x * 3", 7.), ("(1 + x) * 3", 9.), ("10 - x - 3", 5.), ("12 / x / 3", 2.), ("+x - -x", 4.)]);
    check(&[("-x ** 2", -4.), ("x ** 3 ** 2", 512.), ("x ** -1 * 4", 2.), ("1_000 * .5e-1+x", 52.)]);
    check(&[("not x > 3", 1.), ("not 0 and 0", 0.), ("x or 0 and 0", 1.), ("x + 1 == 3", 1.), (" x\n*\tx ", 4.)]);
}

#[test]
fn comparisons_give_one_zero_or_null() {
    let truths = [("<", [1., 0., 0.]), ("<=", [1., 1., 0.]), (">", [0., 0., 1.]), (">=", [0., 1., 1.])];
    for (operator, [below, at, above]) in truths.into_iter().chain([("==", [0., 1., 0.]), ("!=", [1., 0., 1.])]) {
        let got = over_pairs(&format!("x {operator} y"), &[1., 2., 3., NULL, 1.], &[2., 2., 2., 2., NULL]);
        assert_exact(operator, &got, &[below, at, above, NULL, NULL]);
    }
}

#[test]
fn logic_has_three_values() {
    let (xs, ys) = ([0., 0., 0., -3., -3., -3., NULL, NULL, NULL], [0., 5., NULL].repeat(3));
    assert_exact("and", &over_pairs("x and y", &xs, &ys), &[0., 0., 0., 0., 1., NULL, 0., NULL, NULL]);
    assert_exact("or", &over_pairs("x or y", &xs, &ys), &[0., 1., NULL, 1., 1., 1., NULL, 1., NULL]);
    check(&[("not y", NULL), ("if(y, 1, 2)", NULL), ("if(x, 1, y)", 1.), ("if(0, y, x)", 2.), ("if(x, y, 1)", NULL)]);
}

#[test]
fn row_functions_give_their_values() {
    check(&[("abs(-x)", 2.), ("sign(-x)", -1.), ("sign(x - 2)", 0.), ("sign(x)", 1.), ("sqrt(x * 8)", 4.)]);
    check(&[("round(x + 0.5)", 3.), ("round(-x - 0.5)", -3.), ("round(x / 3, 2)", 0.67), ("round(1e300, 15)", 1e300)]);
    check(&[("floor(-x / 3)", -1.), ("ceil(x / 3)", 1.), ("min(3, x, 5)", 2.), ("max(3, x, 5)", 5.)]);
    check(&[("clip(x, 0, 1)", 1.), ("clip(x, 3, 4)", 3.), ("clip(x, 0, 4)", 2.), ("clip(x, 4, 0)", NULL)]);
    check(&[("is_null(y)", 1.), ("is_null(x)", 0.), ("fill_null(y, 9)", 9.), ("fill_null(x, 9)", 2.)]);
    check(&[("(-x) ** 3", -8.), ("(x - 2) ** 1.5", 0.), ("(1 - x) ** 100001", -1.), ("exp(-1000 * x)", 0.)]);
}

#[test]
fn null_in_gives_null_out() {
    for function in ["abs", "sign", "sqrt", "log", "exp", "tanh", "round", "floor", "ceil", "-"] {
        check(&[(&format!("{function}(y)"), NULL)]);
    }
    for formula in ["min(x, y)", "max(y, x)", "clip(y, 0, 1)", "clip(x, y, 1)", "y ** 0", "1 ** y", "y * 0"] {
        check(&[(formula, NULL)]);
    }
}

#[test]
fn results_that_are_not_finite_are_null_at_once() {
    for formula in
        ["x / 0", "1 / (x / 0)", "log(x - 2)", "log(-x)", "sqrt(-x)", "exp(x * 400)", "(-x) ** 1.5", "0 ** -x"]
    {
        check(&[(formula, NULL)]);
    }
}

#[test]
fn elementary_functions_agree_with_the_c_library() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut xs = noise(1, 5000, 0.0);
    xs.extend(noise(2, 5000, 0.0).iter().map(|x| x * 70.0));
    xs.extend(noise(3, 5000, 0.0).iter().map(|x| 1.0 + x * 1e-7));
    xs.extend((0..5000).map(|_| f64::from_bits(random.u64(..))).filter(|x| x.is_finite()));
    xs.extend([0.0, 1.0, 5e-324, f64::MAX, 709.78, -745.0]);
    let check = |formula, function: fn(f64) -> f64, relative| {
        let wanted: Vec<_> = xs.iter().map(|&x| function(x)).collect();
        assert_close(formula, &over(formula, &xs), &wanted, relative, 1e-320);
    };
    check("log(x)", f64::ln, 5e-16);
    check("exp(x)", f64::exp, 5e-16);
    check("tanh(x)", f64::tanh, 2e-15);
    check("x ** 0.3", |x| x.powf(0.3), 2e-13);
    check("1.5 ** x", |x| 1.5_f64.powf(x), 2e-13);
    check("x ** 7", |x| x.powf(7.0), 2e-15);
}
