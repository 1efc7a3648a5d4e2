import numpy as np
import talib

from series import (
    autocorrelation,
    change,
    corr,
    log_returns,
    nanoseconds,
    rolling,
    run_lengths,
    shift,
    where_known,
    zscore,
)
from tables import BOOKS, BTC, QUOTES


def _lean(bids, asks):
    return 2 * bids / (bids + asks) - 1


def _events(bid, bid_size, ask, ask_size):
    """e_n of Cont, Kukanov and Stoikov, case by case."""
    events = np.full(len(bid), np.nan)
    for now in range(1, len(bid)):
        before = now - 1
        if bid[now] == bid[before]:
            demand = bid_size[now] - bid_size[before]
        else:
            demand = bid_size[now] if bid[now] > bid[before] else -bid_size[before]
        if ask[now] == ask[before]:
            supply = ask_size[now] - ask_size[before]
        else:
            supply = ask_size[now] if ask[now] < ask[before] else -ask_size[before]
        events[now] = demand - supply
    return events


def _quote_events(t):
    return _events(t.best_bid_price, t.best_bid_size, t.best_ask_price, t.best_ask_size)


def _level_events(t, level):
    return _events(*(side[:, level] for side in (t.bid_price, t.bid_size, t.ask_price, t.ask_size)))


def _depth_slopes(t, levels):
    for prices, sizes in ((t.bid_price, t.bid_size), (t.ask_price, t.ask_size)):
        distances = np.abs(prices[:, :levels] / t.mid_price[:, None] - 1) * 1e4
        yield np.array([np.polyfit(x, np.cumsum(y), 1)[0] for x, y in zip(distances, sizes[:, :levels], strict=True)])


def _pair_returns(t, other):
    return log_returns(t.latest(QUOTES, "mid_price")), log_returns(t.latest(QUOTES, "mid_price", other))


def depth_imbalance(t, levels=3):
    return _lean(t.bid_size[:, :levels].sum(1), t.ask_size[:, :levels].sum(1))


def book_pressure(t, levels=4):
    def pressure(prices, sizes):
        return (sizes / np.abs(prices - t.mid_price[:, None]))[:, :levels].sum(1)

    return _lean(pressure(t.bid_price, t.bid_size), pressure(t.ask_price, t.ask_size))


def weighted_imbalance(t, levels=7, decay=0.8):
    weights = decay ** np.arange(levels)
    return _lean(t.bid_size[:, :levels] @ weights, t.ask_size[:, :levels] @ weights)


def queue_position_imbalance(t, levels=4, decay=0.7, window=40):
    return zscore(t, window, weighted_imbalance(t, levels, decay))


def wall_imbalance(t, levels=8):
    return _lean(t.bid_size[:, :levels].max(1), t.ask_size[:, :levels].max(1))


def gap_imbalance(t, levels=6):
    return _lean(np.ptp(t.ask_price[:, :levels], axis=1), np.ptp(t.bid_price[:, :levels], axis=1))


def depth_slope(t, levels=8):
    return sum(_depth_slopes(t, levels)) / 2


def depth_slope_imbalance(t, levels=7):
    return _lean(*_depth_slopes(t, levels))


def level_ofi(t, level=2, window=20):
    return rolling(t, window, np.sum, _level_events(t, level))


def multi_level_ofi(t, levels=4, window="2s"):
    return sum(level_ofi(t, level, window) for level in range(levels))


def ofi(t, window=30):
    return rolling(t, window, np.sum, _quote_events(t))


def normalised_ofi(t, window=40):
    return 2 * ofi(t, window) / rolling(t, window, np.mean, t.best_bid_size + t.best_ask_size)


def micro_price_offset(t):
    bid_share = t.best_bid_size / (t.best_bid_size + t.best_ask_size)
    return 1e4 * (bid_share - 0.5) * t.spread / t.mid_price


def mid_momentum(t, window="3s"):
    return 1e4 * rolling(t, window, lambda now, before: np.log(now[-1] / before[0]), t.mid_price, shift(t.mid_price))


def uptick_imbalance(t, window=300):
    return rolling(t, window, lambda moves: _lean(np.sum(moves > 0), np.sum(moves < 0)), change(t.mid_price))


def basis(t, other=BTC):
    return 1e4 * (t.mid_price / t.latest(QUOTES, "mid_price", other) - 1)


def pair_zscore(t, other=BTC, window=1500):
    return zscore(t, window, np.log(t.mid_price) - np.log(t.latest(QUOTES, "mid_price", other)))


def cumulative_volume_delta(t):
    return np.cumsum(t.buy_volume) - np.cumsum(t.sell_volume)


def trade_flow_imbalance(t, window=60):
    return _lean(rolling(t, window, np.sum, t.buy_volume), rolling(t, window, np.sum, t.sell_volume))


def trade_sign_imbalance(t, window=60):
    return rolling(t, window, lambda sides: _lean(np.sum(sides > 0), np.sum(sides < 0)), t.trade_direction)


def decayed_flow(t, half_life="700ms"):
    times, flows = t.event_time, t.signed_volume
    return [flows[: n + 1] @ np.exp2((times[: n + 1] - times[n]) / nanoseconds(half_life)) for n in range(len(t))]


def large_trade_flow(t, quantile=0.75, window=80):
    bar = shift(rolling(t, window, lambda sizes: np.quantile(sizes, quantile), t.size))
    return rolling(t, window, np.sum, where_known(np.where(t.size > bar, t.signed_volume, 0), bar))


def flow_persistence(t, lags=2, window=150):
    return autocorrelation(t, window, t.trade_direction, lags)


def trade_run(t):
    return run_lengths(t.trade_direction)


def flow_book_alignment(t, window=40):
    return rolling(t, window, np.mean, t.trade_direction * t.latest(BOOKS, "depth_imbalance"))


def bar_return(t):
    return np.log(talib.ROCR(t.close, 1))


def momentum(t, period=12, skip=2):
    return shift(talib.ROCP(t.close, period), skip)


def reversal(t, window=15):
    return -zscore(t, window, log_returns(t.close))


def price_acceleration(t, period=3):
    return np.log(t.close * shift(t.close, 2 * period) / shift(t.close, period) ** 2)


def breakout(t, window=10):
    top, bottom = shift(talib.MAX(t.high, window)), shift(talib.MIN(t.low, window))
    return where_known(np.select([t.close > top, t.close < bottom], [1, -1]), top)


def volume_breakout(t, window=12):
    return np.sign(t.close - t.open) * t.volume / shift(rolling(t, window, np.median, t.volume))


def close_location(t):
    return np.nan_to_num(((t.close - t.low) - (t.high - t.close)) / (t.high - t.low))


def wick_imbalance(t):
    return (t.open + t.close - t.high - t.low) / (t.high - t.low)


def flow_divergence(t, window=25):
    return zscore(t, window, t.buy_volume - t.sell_volume) - zscore(t, window, log_returns(t.close))


def lead_lag(t, other=BTC, lags=2, window=60):
    own, others = _pair_returns(t, other)
    return rolling(t, window, corr, shift(others, lags), own) - rolling(t, window, corr, shift(own, lags), others)


def relative_strength(t, other=BTC, window=15):
    ratio = t.latest(QUOTES, "mid_price") / t.latest(QUOTES, "mid_price", other)
    return rolling(t, window, lambda now, before: np.log(now[-1] / before[0]), ratio, shift(ratio))
