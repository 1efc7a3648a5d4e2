import numpy as np

from series import change, cov, log_returns, nanoseconds, rolling, shift, slope, std, sweep, weighted_mean, where_known

from .signal import _quote_events


def _waits(t):
    return np.r_[np.nan, np.diff(t.event_time)]


def _rate(t, window, amounts):
    return rolling(t, window, np.sum, amounts) * 1e9 / nanoseconds(window)


def quoted_spread(t):
    return 2e4 * (t.best_ask_price - t.best_bid_price) / (t.best_ask_price + t.best_bid_price)


def time_weighted_spread(t, window="3s"):
    return rolling(t, window, weighted_mean, shift(quoted_spread(t)), _waits(t))


def touch_notional(t):
    return np.sum([t.best_bid_price * t.best_bid_size, t.best_ask_price * t.best_ask_size], axis=0)


def quote_slope(t):
    return quoted_spread(t) / np.exp((np.log(t.best_bid_size) + np.log(t.best_ask_size)) / 2)


def update_intensity(t, window="2s"):
    return _rate(t, window, np.ones(len(t)))


def ofi_impact(t, window=400):
    return rolling(t, window, slope, change(t.mid_price), _quote_events(t))


def book_notional(t, levels=3):
    return (t.bid_price * t.bid_size + t.ask_price * t.ask_size)[:, :levels].sum(1)


def depth_weighted_spread(t, levels=8):
    asks = np.average(t.ask_price[:, :levels], weights=t.ask_size[:, :levels], axis=1)
    bids = np.average(t.bid_price[:, :levels], weights=t.bid_size[:, :levels], axis=1)
    return 1e4 * (asks - bids) / t.mid_price


def touch_share(t, levels=7):
    sizes = (t.bid_size + t.ask_size)[:, :levels]
    return sizes[:, 0] / sizes.sum(1)


def buy_sweep_cost(t, size=30.0005):
    return 1e4 * (sweep(t.ask_price, t.ask_size, size) / t.mid_price - 1)


def sell_sweep_cost(t, size=30.0005):
    return 1e4 * (1 - sweep(t.bid_price, t.bid_size, size) / t.mid_price)


def effective_spread(t, window=70):
    return rolling(t, window, weighted_mean, 2e4 * np.abs(t.price / t.mid_price - 1), t.size)


def _once_known(t, horizon, window, per_trade):
    """Each trade is judged by the mid `horizon` trades later, and counts from then."""
    later_mid = np.r_[t.mid_price[horizon:], np.full(horizon, np.nan)]
    spreads = 2e4 * t.trade_direction * per_trade(later_mid) / t.mid_price
    return rolling(t, window, weighted_mean, shift(spreads, horizon), shift(t.size, horizon))


def realised_spread(t, horizon=20, window=60):
    return _once_known(t, horizon, window, lambda later_mid: t.price - later_mid)


def price_impact(t, horizon=20, window=60):
    return _once_known(t, horizon, window, lambda later_mid: later_mid - t.mid_price)


def roll_spread(t, window=100):
    return 2 * np.sqrt(-rolling(t, window, cov, change(t.price), shift(change(t.price))))


def trade_intensity(t, window="2s"):
    return _rate(t, window, np.ones(len(t)))


def trade_burstiness(t, window=120):
    return rolling(t, window, lambda waits: (std(waits) - waits.mean()) / (std(waits) + waits.mean()), _waits(t))


def median_trade_notional(t, window=50):
    return rolling(t, window, np.median, t.price * t.size)


def size_concentration(t, window=50):
    return rolling(t, window, lambda sizes: np.sum((sizes / sizes.sum()) ** 2), t.size)


def vwap_deviation(t, window="5s"):
    vwap = rolling(t, window, weighted_mean, t.price, t.size)
    return 1e4 * (t.price - vwap) / vwap


def walk_share(t, window=90):
    touch = np.where(t.trade_direction > 0, t.best_ask_price, t.best_bid_price)
    return rolling(t, window, lambda beyond: np.mean(beyond > 0), t.trade_direction * (t.price - touch))


def queue_consumption(t):
    return t.buy_volume / t.best_ask_size + t.sell_volume / t.best_bid_size


def bid_clearing_time(t, window="4s"):
    return t.best_bid_size / _rate(t, window, t.size * (t.trade_direction < 0))


def ask_clearing_time(t, window="4s"):
    return t.best_ask_size / _rate(t, window, t.size * (t.trade_direction > 0))


def kyle_lambda(t, window=30):
    return rolling(t, window, lambda y, x: np.polyfit(x, y, 1)[0], change(t.close), 2 * t.buy_volume - t.volume)


def square_root_impact(t, window=30):
    value = (t.buy_volume - t.sell_volume) * t.close
    return rolling(t, window, slope, 1e4 * log_returns(t.close), np.copysign(np.abs(value) ** 0.5, value))


def amihud_illiquidity(t, window=30):
    return rolling(t, window, np.mean, np.abs(change(t.close) / shift(t.close)) / (t.notional / 1e6))


def corwin_schultz_spread(t, window=15):
    beta = np.log(t.high / t.low) ** 2 + np.log(shift(t.high) / shift(t.low)) ** 2
    gamma = np.log(np.maximum(t.high, shift(t.high)) / np.minimum(t.low, shift(t.low))) ** 2
    k = 3 - 2 * np.sqrt(2)
    alpha = (np.sqrt(2 * beta) - np.sqrt(beta)) / k - np.sqrt(gamma / k)
    return 1e4 * rolling(t, window, np.mean, np.maximum(2 * np.expm1(alpha) / (1 + np.exp(alpha)), 0))


def abdi_ranaldo_spread(t, window=8):
    close, middle = np.log(t.close / t.close[0]), (np.log(t.high / t.close[0]) + np.log(t.low / t.close[0])) / 2
    squared = 4 * rolling(t, window, np.mean, (shift(close) - shift(middle)) * (shift(close) - middle))
    return 1e4 * np.sqrt(np.maximum(squared, 0))


def zero_return_share(t, window=30):
    return rolling(t, window, np.mean, where_known(t.close == shift(t.close), shift(t.close)))
