"""Statistics worked out afresh for every window, the slow and obvious way."""

import numpy as np
from scipy import stats

UNITS = {"ms": 10**6, "s": 10**9, "m": 60 * 10**9}


def nanoseconds(duration):
    number = duration.rstrip("ms")
    return int(number) * UNITS[duration[len(number) :]]


def shift(x, n=1):
    return np.concatenate([np.full((n, *x.shape[1:]), np.nan), x[: len(x) - n]])


def change(x, n=1):
    return x - shift(x, n)


def log_returns(x, n=1):
    return np.log(x / shift(x, n))


def where_known(result, *inputs):
    return np.where(np.isnan(sum(inputs)), np.nan, result)


def window_starts(table, window):
    """The first row of each row's window; -1 while the window is not yet full."""
    if isinstance(window, int):
        return np.maximum(np.arange(len(table)) - window + 1, -1)
    times, length = table.event_time, nanoseconds(window)
    return np.where(times - times[0] >= length, np.searchsorted(times, times - length, side="right"), -1)


def rolling(table, window, statistic, *columns):
    """`statistic` of the rows of each window that have a value in every column."""
    known = np.flatnonzero(np.isfinite(sum(columns)))
    columns = [np.asarray(column, dtype=float)[known] for column in columns]
    starts = window_starts(table, window)
    firsts, ends = np.searchsorted(known, starts), np.searchsorted(known, np.arange(len(table)), side="right")
    result = np.full(len(table), np.nan)
    for row in np.flatnonzero((starts >= 0) & (firsts < ends)):
        result[row] = statistic(*(column[firsts[row] : ends[row]] for column in columns))
    return result


def centred(x):
    """Exactly 0 for a constant, which subtracting the mean alone is not."""
    x = x - x[0]
    return x - x.sum() / len(x)


def cov(x, y):
    return centred(x) @ centred(y) / np.float64(len(x) - 1)


def var(x):
    return cov(x, x)


def std(x):
    return np.sqrt(var(x))


def corr(x, y):
    x, y = centred(x), centred(y)
    return x @ y / np.sqrt((x @ x) * (y @ y))


def slope(y, x):
    return cov(x, y) / var(x)


def spearman(x, y):
    return corr(stats.rankdata(x), stats.rankdata(y))


def standard_moment(order):
    return lambda x: np.mean(centred(x) ** order) / np.mean(centred(x) ** 2) ** (order / 2)


def rms(x):
    return np.linalg.norm(x) / np.sqrt(len(x))


def variation(x):
    return std(x) / x.mean()


def entropy(x):
    shares = np.unique(x, return_counts=True)[1] / len(x)
    return -shares @ np.log(shares)


def last_rank(x):
    return stats.rankdata(x)[-1] / len(x)


def weighted_mean(x, weights):
    return x @ weights / weights.sum()


def zscore(table, window, x):
    return (x - rolling(table, window, np.mean, x)) / (rolling(table, window, std, x) + 1e-12)


def autocorrelation(table, window, x, lags=1):
    return rolling(table, window, corr, x, shift(x, lags))


def run_lengths(x):
    """The signed length of the run of one sign that each row ends."""
    result = np.sign(x)
    for row in range(1, len(x)):
        if result[row] * result[row - 1] > 0:
            result[row] += result[row - 1]
    return result


def exponential_variance(x, span):
    """The variance under an ema's weights, in which the first `span` values share the weight of its start."""
    alpha, rows = 2 / (span + 1), np.flatnonzero(~np.isnan(x))
    result = np.full(len(x), np.nan)
    for count in range(span, len(rows) + 1):
        later = count - span
        weights = np.r_[np.full(span, (1 - alpha) ** later / span), alpha * (1 - alpha) ** np.arange(later)[::-1]]
        values = x[rows[:count]] - x[rows[0]]
        result[rows[count - 1] :] = weights @ (values - weights @ values) ** 2
    return result


def sweep(prices, sizes, size):
    """The mean price of an order that takes level after level, for each row of a book."""
    taken = np.diff(np.minimum(np.cumsum(sizes, axis=1), size), axis=1, prepend=0)
    return np.where(sizes.sum(axis=1) >= size, (taken * prices).sum(axis=1) / size, np.nan)
