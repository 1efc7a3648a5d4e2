"""Every function of the formulas equals an independent computation, with windows of rows and of time."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import talib

import series as s
from tables import BOOKS, SHORT, TRADES, assert_agrees
from textbook import signal

# The arguments: `x` has nulls, ties and both signs.
ARGUMENTS = {"x": "if(size < 0.02, 0 / 0, signed_volume)", "y": "book_imbalance"}
ROWS, DURATION = 25, "1500ms"


def over(statistic, columns=1):
    return lambda t, x, y, w: s.rolling(t, w, statistic, *(x, y)[:columns])


def lagged(t, x, w):
    if isinstance(w, int):
        return s.shift(x, w)
    rows = np.searchsorted(t.event_time, t.event_time - s.nanoseconds(w), side="right") - 1
    return np.where(rows >= 0, x[rows], np.nan)


def held(x, of_values):
    """`of_values` sees no null, and its result stands over them."""
    result = np.full(len(x), np.nan)
    result[~np.isnan(x)] = of_values(x[~np.isnan(x)])
    return pl.Series(result).fill_nan(None).forward_fill().to_numpy()


def by_age(t, x, w, rate, statistic):
    """`statistic` of all values so far, with weights that fade `rate` times in `w`."""
    times, length, known = t.event_time, s.nanoseconds(w), ~np.isnan(x)
    result = np.full(len(t), np.nan)
    for row in np.flatnonzero(times >= times[known][0] + length):
        rows = np.flatnonzero(known[: row + 1])
        result[row] = statistic(x[rows], np.exp(rate * (times[rows] - times[row]) / length))
    return result


def ema(t, x, w):
    return held(x, lambda v: talib.EMA(v, w)) if isinstance(w, int) else by_age(t, x, w, 2, s.weighted_mean)


def wilder(t, x, w):
    def smooth(values):
        seeded = pl.Series(np.r_[values[:w].mean(), values[w:]])
        return np.r_[np.full(w - 1, np.nan), seeded.ewm_mean(alpha=1 / w, adjust=False)]

    return held(x, smooth) if isinstance(w, int) else by_age(t, x, w, 1, s.weighted_mean)


def ew_var(t, x, w):
    if isinstance(w, int):
        return s.exponential_variance(x, w)
    return by_age(t, x, w, 2, lambda values, weights: np.cov(values, aweights=weights, ddof=0))


def once_full(t, w, values):
    return np.where(s.window_starts(t, w) >= 0, np.nan_to_num(values), np.nan)


WINDOWED = {
    "rolling_sum(x, w)": over(np.sum),
    "rolling_mean(x, w)": over(np.mean),
    "rolling_weighted_mean(y, abs(x), w)": lambda t, x, y, w: s.rolling(t, w, s.weighted_mean, y, np.abs(x)),
    "rolling_min(x, w)": over(np.min),
    "rolling_max(x, w)": over(np.max),
    "rolling_std(x, w)": over(s.std),
    "rolling_var(x, w)": over(s.var),
    "rolling_skew(x, w)": over(s.standard_moment(3)),
    "rolling_kurt(x, w)": over(s.standard_moment(4)),
    "rolling_median(x, w)": over(np.median),
    "rolling_quantile(x, 0.37, w)": over(lambda x: np.quantile(x, 0.37)),
    "rolling_entropy(x, w)": over(s.entropy),
    "sign_consistency(x, w)": over(lambda x: abs(np.sign(x).mean())),
    "rolling_corr(x, y, w)": over(s.corr, 2),
    "rolling_cov(x, y, w)": over(s.cov, 2),
    "rolling_slope(x, y, w)": over(s.slope, 2),
    "rolling_rank_corr(x, y, w)": over(s.spearman, 2),
    "rolling_rank(x, w)": lambda t, x, y, w: s.where_known(s.rolling(t, w, s.last_rank, x), x),
    "rolling_count(x, w)": lambda t, x, y, w: once_full(t, w, s.rolling(t, w, len, x)),
    "rolling_zscore(x, w)": lambda t, x, y, w: s.zscore(t, w, x),
    "neg_autocorr(x, w)": lambda t, x, y, w: once_full(t, w, -s.autocorrelation(t, w, x)),
    "lag(x, w)": lambda t, x, y, w: lagged(t, x, w),
    "diff(x, w)": lambda t, x, y, w: x - lagged(t, x, w),
    "pct_change(x, w)": lambda t, x, y, w: (x - lagged(t, x, w)) / lagged(t, x, w),
    "ema(x, w)": lambda t, x, y, w: ema(t, x, w),
    "decay_accum(x, 0.9, w)": lambda t, x, y, w: 0.9 * ema(t, x, w),
    "wilder(x, w)": lambda t, x, y, w: wilder(t, x, w),
    "ew_var(x, w)": lambda t, x, y, w: ew_var(t, x, w),
}


def rounded(x, decimals):
    return np.copysign(np.floor(np.abs(x) * 10**decimals + 0.5), x) / 10**decimals


def in_sql(expression, x, y):
    frame = pl.DataFrame({"x": x, "y": y}).fill_nan(None)
    return frame.sql(f"SELECT {expression} AS result FROM self")["result"].cast(pl.Float64).to_numpy()


def clock(t):
    return pl.Series(t.event_time).cast(pl.Datetime("ns")).dt


def hours(t):
    return clock(t).time().cast(pl.Int64).to_numpy() / 3600e9


PLAIN = {
    "x + y * x - y / x": lambda t, x, y: x + y * x - y / x,
    "-x ** 2 + abs(x) ** y": lambda t, x, y: -(x**2) + np.abs(x) ** y,
    **{
        f"sign(x) {operator} round(y)": lambda t, x, y, operator=operator: in_sql(
            f"x {operator} y", np.sign(x), rounded(y, 0)
        )
        for operator in ["<", "<=", ">", ">=", "==", "!="]
    },
    "x > 0 and y > 0": lambda t, x, y: in_sql("x > 0 AND y > 0", x, y),
    "x > 0 or y > 0": lambda t, x, y: in_sql("x > 0 OR y > 0", x, y),
    "not x > y": lambda t, x, y: in_sql("NOT (x > y)", x, y),
    "if(x > 0, y, x)": lambda t, x, y: np.where(x > 0, y, x),
    "abs(x)": lambda t, x, y: np.abs(x),
    "sign(x)": lambda t, x, y: np.sign(x),
    "sqrt(x)": lambda t, x, y: np.sqrt(x),
    "log(x)": lambda t, x, y: np.log(x),
    "exp(x)": lambda t, x, y: np.exp(x),
    "tanh(x)": lambda t, x, y: np.tanh(x),
    "floor(x)": lambda t, x, y: np.floor(x),
    "ceil(x)": lambda t, x, y: np.ceil(x),
    "round(x)": lambda t, x, y: rounded(x, 0),
    "round(y, 2)": lambda t, x, y: np.round(y, 2),
    "min(x, y, 0.5)": lambda t, x, y: np.minimum(x, y).clip(max=0.5),
    "max(x, y)": lambda t, x, y: np.maximum(x, y),
    "clip(x, -1, 2)": lambda t, x, y: np.clip(x, -1, 2),
    "is_null(x)": lambda t, x, y: np.isnan(x),
    "fill_null(x, y)": lambda t, x, y: in_sql("COALESCE(x, y)", x, y),
    "cumsum(x)": lambda t, x, y: held(x, np.cumsum),
    "decay_sum(x, 0.9)": lambda t, x, y: held(x, lambda v: np.convolve(v, 0.9 ** np.arange(len(v)))[: len(v)]),
    "streak(x)": lambda t, x, y: held(x, s.run_lengths),
    "row_number()": lambda t, x, y: np.arange(len(t)) + 1,
    "y * seconds('1m 500ms')": lambda t, x, y: y * 60.5,
    "recv_time - event_time": lambda t, x, y: t.recv_time - t.event_time,
    "session_phase(event_time) - 0.99": lambda t, x, y: hours(t) / 24 - 0.99,
    "session_phase(event_time, 23.91, 1)": lambda t, x, y: np.where(hours(t) < 23.91, np.nan, hours(t) - 23.91) / 1.09,
    # The capture lies within one day.
    "y * month_end_days(event_time)": lambda t, x, y: y * (clock(t).month_end().dt.day() - clock(t).day()).to_numpy(),
}

FADING = 0.7 ** np.arange(6)
ON_BOOKS = {
    "bid_size[3] - array_extract(ask_size, 9)": lambda t: t.bid_size[:, 3] - t.ask_size[:, 9],
    "weighted_sum(bid_size, generate_weights(6, 0.7))": lambda t: t.bid_size[:, :6] @ FADING,
    "array_wavg(ask_price, ask_size) - mid_price": lambda t: np.average(t.ask_price, 1, t.ask_size) - t.mid_price,
    "array_sum(ask_size, 4)": lambda t: t.ask_size[:, :4].sum(1),
    "array_max(ask_size, 7)": lambda t: t.ask_size[:, :7].max(1),
    "array_dot(bid_size, ask_size, 8)": lambda t: (t.bid_size * t.ask_size)[:, :8].sum(1),
    "array_cumsum(bid_size)[5]": lambda t: np.cumsum(t.bid_size, axis=1)[:, 5],
    "array_slope(ask_size, ask_price, 6)": lambda t: list(map(s.slope, t.ask_size[:, :6], t.ask_price[:, :6])),
    "sweep_price(bid_price, bid_size, 40.0005) - mid_price": (
        lambda t: s.sweep(t.bid_price, t.bid_size, 40.0005) - t.mid_price
    ),
    "order_flow(bid_price, bid_size, ask_price, ask_size)[2]": lambda t: signal.level_ofi(t, 2, 1),
    "array_sum(abs(diff(log(bid_size), 2)), 5)": lambda t: np.abs(s.change(np.log(t.bid_size), 2))[:, :5].sum(1),
}

CASES = [
    *((TRADES, formula, {"w": w}) for formula in WINDOWED for w in (ROWS, DURATION)),
    *((TRADES, formula, {}) for formula in PLAIN),
    *((BOOKS, formula, {}) for formula in ON_BOOKS),
]


@pytest.fixture(scope="module")
def output(replay):
    features = [{"name": name, "input": TRADES, "formula": formula} for name, formula in ARGUMENTS.items()]
    for index, (table, formula, params) in enumerate(CASES):
        features.append({"name": f"case_{index}", "input": table, "formula": formula, "params": params})
    return replay(features, SHORT)


def test_every_function_has_a_reference():
    sources = (Path(__file__).resolve().parents[2] / "src/formula/functions").rglob("*.rs")
    signatures = [found for path in sources for found in re.findall(r'\w\(\s*"(\w+)\(([^"]*)\)",', path.read_text())]
    assert len(signatures) > 50

    def names_in(formulas):
        return set(re.findall(r"\w+", " ".join(formulas)))

    assert {name for name, _ in signatures} <= names_in([*WINDOWED, *PLAIN, *ON_BOOKS])
    assert {name for name, arguments in signatures if "window" in arguments} <= names_in(WINDOWED)


@pytest.mark.parametrize("index", range(len(CASES)), ids=[f"{case[1]} {case[2].get('w', '')}" for case in CASES])
def test_function(index, output):
    table, formula, params = CASES[index]
    t = output.table(table)
    if table == BOOKS:
        expected = ON_BOOKS[formula](t)
    else:
        x = np.where(t.size < 0.02, np.nan, t.signed_volume)
        assert np.isnan(x).sum() > 100
        expected = (WINDOWED | PLAIN)[formula](t, x, t.book_imbalance, *params.values())
    assert_agrees(t.feature(f"case_{index}"), expected)


def test_windows_that_run_side_by_side(replay):
    """The engine packs windows of one kind into vectors; seven fill one and part of another."""
    windows, calls = (
        [2, 3, 20, 33, 100, 257, 1000],
        ["rolling_mean", "rolling_std", "rolling_min", "rolling_max", "ema"],
    )
    features = [{"name": "x", "input": TRADES, "formula": "if(size < 0.02, 0 / 0, price)"}]
    features += [{"name": call, "input": TRADES, "formula": f"{call}(x, {windows})"} for call in calls]
    t = replay(features, 3 * SHORT).table(TRADES)
    x = np.where(t.size < 0.02, np.nan, t.price)
    for call in calls:
        for w in windows:
            assert_agrees(t.feature(f"{call}_{w}"), WINDOWED[f"{call}(x, w)"](t, x, None, w))
