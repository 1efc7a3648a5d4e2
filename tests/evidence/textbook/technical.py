import numpy as np
import talib

from series import change, rolling, shift, weighted_mean, where_known

from .signal import close_location


def _crosses(fast, slow):
    above, was_above = fast > slow, shift(fast) > shift(slow)
    return where_known(np.select([above & ~was_above, was_above & ~above], [1, -1]), shift(slow))


def _bands(t, window, deviations):
    """TA-Lib subtracts sums of squares, which is exact enough only near 0."""
    return [band + t.close[0] for band in talib.BBANDS(t.close - t.close[0], window, deviations, deviations)]


def rsi(t, period=9):
    return talib.RSI(t.close, period)


def stochastic_rsi(t, period=9, window=10):
    return talib.STOCHRSI(t.close, period, window, 1)[0]


def macd(t, fast=5, slow=11):
    return talib.MACD(t.close, fast, slow, 4)[0]


def macd_signal(t, fast=5, slow=11, signal=4):
    return talib.MACD(t.close, fast, slow, signal)[1]


def macd_histogram(t, fast=5, slow=11, signal=4):
    return talib.MACD(t.close, fast, slow, signal)[2]


def bollinger_upper(t, window=15, deviations=2.5):
    return _bands(t, window, deviations)[0]


def bollinger_lower(t, window=15, deviations=2.5):
    return _bands(t, window, deviations)[2]


def bollinger_percent_b(t, window=15, deviations=2.5):
    upper, _, lower = _bands(t, window, deviations)
    return (t.close - lower) / (upper - lower)


def bollinger_width(t, window=15, deviations=2.5):
    upper, middle, lower = _bands(t, window, deviations)
    return (upper - lower) / middle


def atr(t, period=9):
    return talib.ATR(t.high, t.low, t.close, period)


def keltner_position(t, period=12, atr_period=7):
    return (t.close - talib.EMA(t.close, period)) / atr(t, atr_period)


def stochastic_k(t, window=10):
    return talib.STOCHF(t.high, t.low, t.close, window, 1)[0]


def stochastic_d(t, window=10, smoothing=4):
    return talib.STOCHF(t.high, t.low, t.close, window, smoothing)[1]


def sma_cross(t, fast=4, slow=13):
    return _crosses(talib.SMA(t.close, fast), talib.SMA(t.close, slow))


def ema_cross(t, fast=4, slow=13):
    return _crosses(talib.EMA(t.close, fast), talib.EMA(t.close, slow))


def trix(t, period=6):
    return talib.TRIX(t.close, period)


def true_strength_index(t, fast=6, slow=11):
    moves = talib.MOM(t.close, 1)
    return 100 * talib.EMA(talib.EMA(moves, slow), fast) / talib.EMA(talib.EMA(np.abs(moves), slow), fast)


def plus_di(t, period=6):
    return talib.PLUS_DI(t.high, t.low, t.close, period)


def minus_di(t, period=6):
    return talib.MINUS_DI(t.high, t.low, t.close, period)


def vortex(t, window=10):
    def line(now, before):
        return rolling(t, window, np.sum, np.abs(now - shift(before))) / ranges

    ranges = rolling(t, window, np.sum, talib.TRANGE(t.high, t.low, t.close))
    return line(t.high, t.low) - line(t.low, t.high)


def ultimate_oscillator(t, fast=5, medium=9, slow=17):
    return talib.ULTOSC(t.high, t.low, t.close, fast, medium, slow)


def balance_of_power(t):
    return np.where(t.high > t.low, talib.BOP(t.open, t.high, t.low, t.close), np.nan)


def on_balance_volume(t):
    return talib.OBV(t.close, t.volume) - t.volume[0]


def accumulation_distribution(t):
    return talib.AD(t.high, t.low, t.close, t.volume)


def chaikin_oscillator(t, fast=4, slow=9):
    return talib.ADOSC(t.high, t.low, t.close, t.volume, fast, slow)


def chaikin_money_flow(t, window=12):
    return rolling(t, window, weighted_mean, close_location(t), t.volume)


def money_flow_index(t, window=10):
    return talib.MFI(t.high, t.low, t.close, t.volume, window)


def force_index(t, period=8):
    return talib.EMA(change(t.close) * t.volume, period)
