import numpy as np
from scipy import stats

from series import change, corr, entropy, log_returns, rolling, shift, spearman, std, where_known


def _hits(t, window, signal, outcome):
    def rate(calls, moves):
        made = (calls != 0) & (moves != 0)
        return np.mean(np.sign(calls[made]) == np.sign(moves[made]))

    return rolling(t, window, rate, shift(signal), outcome)


def _pattern_entropy(t, window, x, pattern):
    triples = np.column_stack([shift(x, 2), shift(x), x])
    labels = np.unique(pattern(np.nan_to_num(triples)), axis=0, return_inverse=True)[1]
    return rolling(t, window, entropy, where_known(labels, shift(x, 2)))


def signal_to_noise(t, window=10):
    def efficiency(now, before):
        return abs(now[-1] - before[0]) / np.abs(now - before).sum()

    return rolling(t, window, efficiency, t.close, shift(t.close))


def trend_fit(t, window=15):
    return rolling(t, window, lambda y: stats.linregress(np.arange(len(y)), y).rvalue ** 2, np.log(t.close))


def return_entropy(t, window=30):
    def of_moves(moves):
        return stats.entropy([np.sum(moves > 0), np.sum(moves == 0), np.sum(moves < 0)])

    return rolling(t, window, of_moves, change(t.close))


def permutation_entropy(t, window=40):
    return _pattern_entropy(t, window, t.close, lambda triples: np.argsort(triples, axis=1, kind="stable"))


def information_coefficient(t, window=50):
    lean = (t.buy_volume - t.sell_volume) / (t.buy_volume + t.sell_volume)
    return rolling(t, window, spearman, shift(lean), log_returns(t.close))


def hit_rate(t, window=40):
    return _hits(t, window, t.buy_volume - t.sell_volume, change(t.close))


def rolling_sharpe(t, window=40):
    return rolling(t, window, lambda r: r.mean() / std(r), log_returns(t.close))


def rolling_sortino(t, window=40):
    return rolling(t, window, lambda r: r.mean() / np.sqrt(np.sum(r[r < 0] ** 2) / len(r)), log_returns(t.close))


def profit_factor(t, window=40):
    return rolling(t, window, lambda r: r[r > 0].sum() / -r[r < 0].sum(), log_returns(t.close))


def tail_ratio(t, quantile=0.9, window=60):
    def ratio(r):
        return np.quantile(r, quantile) / abs(np.quantile(r, 1 - quantile))

    return rolling(t, window, ratio, log_returns(t.close))


def jarque_bera(t, window=60):
    return rolling(t, window, lambda r: stats.jarque_bera(r).statistic, log_returns(t.close))


def flow_fit(t, window=30):
    return rolling(t, window, corr, 2 * t.buy_volume - t.volume, change(t.close)) ** 2


def imbalance_hit_rate(t, window=600):
    return _hits(t, window, t.best_bid_size - t.best_ask_size, change(t.mid_price))


def trade_sign_entropy(t, window=120):
    return _pattern_entropy(t, window, t.trade_direction, lambda triples: triples)


def trade_noise_ratio(t, window=150):
    def realised_variance(prices):
        return rolling(t, window, lambda r: r @ r, log_returns(prices))

    return realised_variance(t.price) / realised_variance(t.mid_price)
