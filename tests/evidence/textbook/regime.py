import numpy as np
import talib
from scipy import stats

from series import corr, exponential_variance, last_rank, log_returns, rms, rolling, shift, slope, var
from tables import BTC

from .execution import book_notional
from .signal import _pair_returns


def realised_volatility(t, window=30):
    return rolling(t, window, rms, log_returns(t.close))


def bipower_volatility(t, window=30):
    sizes, mean_of_absolute_normal = np.abs(log_returns(t.close)), np.sqrt(2 / np.pi)
    return np.sqrt(rolling(t, window, np.mean, sizes * shift(sizes))) / mean_of_absolute_normal


def jump_share(t, window=30):
    total, continuous = realised_volatility(t, window) ** 2, bipower_volatility(t, window) ** 2
    return np.maximum(total - continuous, 0) / total


def parkinson_volatility(t, window=15):
    return np.sqrt(talib.SUM(np.log(t.high / t.low) ** 2, window) / (4 * window * np.log(2)))


def _up_down_close(t):
    return np.log(t.high / t.open), np.log(t.low / t.open), np.log(t.close / t.open)


def garman_klass_volatility(t, window=15):
    u, d, c = _up_down_close(t)
    return np.sqrt(rolling(t, window, np.mean, 0.5 * (u - d) ** 2 - (np.log(4) - 1) * c**2))


def rogers_satchell_volatility(t, window=15):
    u, d, c = _up_down_close(t)
    return np.sqrt(rolling(t, window, np.mean, u * (u - c) + d * (d - c)))


def yang_zhang_volatility(t, period=15):
    overnight = rolling(t, period, var, np.log(t.open) - np.log(shift(t.close)))
    daytime = rolling(t, period, var, _up_down_close(t)[2])
    k = 0.34 / (1.34 + (period + 1) / (period - 1))
    return np.sqrt(overnight + k * daytime + (1 - k) * rogers_satchell_volatility(t, period) ** 2)


def ewma_volatility(t, period=12):
    return np.sqrt(exponential_variance(log_returns(t.close), period))


def downside_volatility(t, window=30):
    return rolling(t, window, lambda r: np.sqrt(np.sum(r[r < 0] ** 2) / len(r)), log_returns(t.close))


def volatility_ratio(t, fast=7, slow=40):
    return realised_volatility(t, fast) / realised_volatility(t, slow)


def volatility_percentile(t, window=12, history=60):
    return rolling(t, history, last_rank, realised_volatility(t, window))


def return_skew(t, window=40):
    return rolling(t, window, stats.skew, log_returns(t.close))


def return_kurtosis(t, window=40):
    return rolling(t, window, lambda r: stats.kurtosis(r, fisher=False), log_returns(t.close))


def vpin(t, window=25):
    return talib.SUM(np.abs(t.sell_volume - t.buy_volume), window) / talib.SUM(t.volume, window)


def drawdown(t, window=30):
    peak = talib.MAX(t.close, window)
    return (peak - t.close) / peak


def max_drawdown(t, window=30):
    return rolling(t, window, np.max, drawdown(t, window))


def ulcer_index(t, window=20):
    return rolling(t, window, rms, 100 * drawdown(t, window))


def historical_var(t, confidence=0.9, window=60):
    return rolling(t, window, lambda losses: np.quantile(losses, confidence), -log_returns(t.close))


def trend_slope(t, window=12):
    return talib.LINEARREG_SLOPE(1e4 * np.log(t.close / t.close[0]), window)


def adx(t, period=6):
    return talib.ADX(t.high, t.low, t.close, period)


def choppiness(t, period=10):
    def index(ranges, high, low, previous):
        extent = max(high.max(), previous.max()) - min(low.min(), previous.min())
        return 100 * np.log10(ranges.sum() / extent) / np.log10(period)

    return rolling(t, period, index, talib.TRANGE(t.high, t.low, t.close), t.high, t.low, shift(t.close))


def beta(t, other=BTC, window=50):
    return rolling(t, window, slope, *_pair_returns(t, other))


def pair_correlation(t, other=BTC, window=50):
    return rolling(t, window, corr, *_pair_returns(t, other))


def quote_volatility(t, window="3s"):
    return rolling(t, window, np.linalg.norm, 1e4 * log_returns(t.mid_price))


def liquidity_stress(t, levels=4, window=80):
    def relative(x):
        return rolling(t, window, lambda values: values[-1] / values.mean(), x)

    return relative(t.ask_price[:, 0] - t.bid_price[:, 0]) / relative(book_notional(t, levels))
