import numpy as np
from scipy import stats

from series import autocorrelation, change, corr, log_returns, rolling, shift, slope, var, variation

from .execution import book_notional, quoted_spread
from .regime import realised_volatility


def _half_life(t, window, x):
    """From the regression of changes on levels."""
    persistence = 1 + rolling(t, window, slope, change(x), shift(x))
    return np.where((persistence > 0) & (persistence < 1), np.log(0.5) / np.log(persistence), np.nan)


def return_autocorrelation(t, lags=2, window=50):
    return autocorrelation(t, window, log_returns(t.close), lags)


def volatility_clustering(t, lags=3, window=50):
    return autocorrelation(t, window, np.abs(log_returns(t.close)), lags)


def volume_autocorrelation(t, lags=2, window=50):
    return autocorrelation(t, window, t.volume, lags)


def variance_ratio(t, period=4, window=60):
    returns = log_returns(t.close)
    summed = sum(shift(returns, n) for n in range(period))
    return rolling(t, window, var, summed) / period / rolling(t, window, var, returns)


def half_life(t, window=50):
    return _half_life(t, window, np.log(t.close / t.close[0]))


def dickey_fuller(t, window=50):
    def statistic(changes, levels):
        fit = stats.linregress(levels, changes)
        return fit.slope / fit.stderr

    return rolling(t, window, statistic, change(np.log(t.close)), shift(np.log(t.close)))


def volatility_of_volatility(t, window=10, history=50):
    return rolling(t, history, variation, realised_volatility(t, window))


def leverage_effect(t, window=50):
    return rolling(t, window, corr, shift(log_returns(t.close)), np.square(log_returns(t.close)))


def signal_turnover(t, period=3, window=30):
    position = np.sign(log_returns(t.close, period))
    return rolling(t, window, np.mean, np.abs(change(position)))


def direction_consistency(t, window=15):
    return rolling(t, window, lambda moves: abs(np.sum(moves > 0) - np.sum(moves < 0)) / len(moves), change(t.close))


def volume_variation(t, window=30):
    return rolling(t, window, variation, t.volume)


def turnover(t, window="4s"):
    return rolling(t, window, np.sum, t.size) / rolling(t, window, np.mean, t.order_book_depth)


def spread_variation(t, window=300):
    return rolling(t, window, variation, quoted_spread(t))


def quote_flicker(t, window=150):
    return rolling(t, window, lambda moves: np.count_nonzero(moves) / len(moves), change(t.mid_price))


def imbalance_half_life(t, window=300):
    return _half_life(t, window, t.book_imbalance)


def depth_autocorrelation(t, levels=3, lags=4, window=80):
    return autocorrelation(t, window, book_notional(t, levels), lags)
