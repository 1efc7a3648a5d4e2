"""The labels, straight from docs/labels.md: bar by bar, in exact fractions, with no regard for speed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

# A number of bars, or nanoseconds in a tuple.
Horizon = int | tuple[int]
# The value, and the time at which it was known.
Label = tuple[float, int] | None
MAX_T_VALUE = 1e6


@dataclass
class Path:
    entry: int
    last: int
    witness: int
    end: int


def sign(x: Fraction | float) -> int:
    return (x > 0) - (x < 0)


class Bars:
    def __init__(self, frame: pl.DataFrame, are_timed: bool, max_gap: int, trade_times: np.ndarray) -> None:
        self.are_timed, self.max_gap, self.count = are_timed, max_gap, len(frame)
        self.opened, self.closed, self.received = (
            frame[name].dt.epoch("ns").to_numpy() for name in ("open_time", "close_time", "recv_time")
        )
        # The longest silence within each bar. Those of time bars show as missing bars.
        within = (
            trade_times[(trade_times >= a) & (trade_times <= b)] for a, b in zip(self.opened, self.closed, strict=True)
        )
        self.silences = np.array([0 if are_timed else np.diff(times).max(initial=0) for times in within])
        self.complete = frame["complete"].to_numpy()
        self.open, self.high, self.low, self.close = (
            [Fraction(str(price)) for price in frame[name]] for name in ("open", "high", "low", "close")
        )
        self.log_returns = np.diff(np.log(frame["close"].to_numpy()), prepend=np.nan)

    def are_whole(self, first: int, last: int) -> bool:
        if first < 0 or last >= self.count:
            return False
        gaps = np.maximum(
            self.opened[first + 1 : last + 1] - self.closed[first:last], self.silences[first + 1 : last + 1]
        )
        return bool(self.complete[first : last + 1].all() and (gaps <= self.max_gap).all())

    def known(self, first: int, last: int) -> int:
        return int(max(self.received[first : last + 1].max(), self.closed[first : last + 1].max()))

    def last_at(self, time: int) -> int:
        return int(np.count_nonzero(self.closed <= time)) - 1

    def until(self, entry: int, end: int) -> Path | None:
        last = self.last_at(end)
        witness = last if self.are_timed and self.closed[last] == end else last + 1
        if not self.are_whole(entry, witness) or (last == entry and self.opened[witness] < end):
            return None
        return Path(entry, last, witness, end)

    def path(self, entry: int, horizon: Horizon) -> Path | None:
        if isinstance(horizon, tuple):
            return self.until(entry, self.closed[entry] + horizon[0])
        last = entry + horizon
        return Path(entry, last, last, self.closed[last]) if self.are_whole(entry, last) else None

    def gain(self, path: Path) -> Fraction:
        return self.close[path.last] / self.close[path.entry] - 1

    def scale(self, entry: int, window: int) -> Fraction | None:
        if not window:
            return Fraction(1)
        if not self.are_whole(entry - window, entry):
            return None
        return Fraction(np.std(self.log_returns[entry - window + 1 : entry + 1], ddof=1)) or None

    def each(self, horizon: Horizon, label: Callable[[Path], Label]) -> list[Label]:
        paths = (self.path(entry, horizon) for entry in range(self.count))
        return [label(path) if path else None for path in paths]


def fixed_horizon_return(bars: Bars, path: Path, bins: list[str] | None = None) -> Label:
    gain = bars.gain(path)
    return float(sum(gain >= Fraction(edge) for edge in bins) if bins else gain), bars.known(path.entry, path.witness)


def ts_label(bars: Bars, path: Path, band: str, window: int = 0) -> Label:
    if (scale := bars.scale(path.entry, window)) is None:
        return None
    gain = bars.gain(path)
    return sign(gain) if abs(gain) > Fraction(band) * scale else 0, bars.known(path.entry - window, path.witness)


def triple_barrier(bars: Bars, path: Path, upper: str, lower: str, window: int = 0, signed: bool = False) -> Label:
    if (scale := bars.scale(path.entry, window)) is None:
        return None
    price = bars.close[path.entry]
    top, bottom = price * (1 + Fraction(upper) * scale), price * (1 - Fraction(lower) * scale)
    for bar in range(path.entry + 1, path.last + 1):
        for high, low in [(bars.open[bar], bars.open[bar]), (bars.high[bar], bars.low[bar])]:
            if high >= top and low <= bottom:
                return None
            if high >= top or low <= bottom:
                return 1 if high >= top else -1, bars.known(path.entry - window, bar)
    return sign(bars.gain(path)) if signed else 0, bars.known(path.entry - window, path.witness)


def t_values(prices: list[int]) -> Iterator[float]:
    """Of the least-squares slopes through the first 3, 4 and so on, from exact sums."""
    x, y = np.arange(len(prices), dtype=object), np.array(prices, dtype=object)
    sums = np.cumsum([x**0, x, y, x * x, y * y, x * y], axis=1)
    for n, sum_x, sum_y, sum_xx, sum_yy, sum_xy in sums.T[2:]:
        xx, yy, xy = n * sum_xx - sum_x**2, n * sum_yy - sum_y**2, n * sum_xy - sum_x * sum_y
        unexplained = xx * yy - xy * xy
        yield sign(xy) * (math.sqrt((n - 2) * xy * xy / unexplained) if unexplained else MAX_T_VALUE)


def trend_scanning(bars: Bars, path: Path, shortest: int) -> Label:
    prices = [int(price * 10**8) for price in bars.close[path.entry : path.last + 1]]
    scanned = list(t_values(prices))[shortest - 2 :]
    return (max(scanned, key=abs), bars.known(path.entry, path.witness)) if scanned else None


def quantile_label(bars: Bars, path: Path, universe: list[Bars], least: int, quantiles: int = 0) -> Label:
    start = bars.closed[path.entry]
    paths = [(other, other.until(other.last_at(start), path.end)) for other in universe if other is not bars]
    ranked = [(bars, path)] + [(other, its_path) for other, its_path in paths if its_path]
    if len(ranked) < least:
        return None
    gains = [one.gain(its_path) for one, its_path in ranked]
    place = sum(gain < gains[0] for gain in gains) + Fraction(gains.count(gains[0]) - 1, 2)
    value = math.floor(quantiles * (place + Fraction(1, 2)) / len(gains)) if quantiles else place / (len(gains) - 1)
    return float(value), max(one.known(its_path.entry, its_path.witness) for one, its_path in ranked)


def meta_label(side: float | None, judge: Callable[[int], Label]) -> Label:
    if not side or (verdict := judge(sign(side))) is None:
        return None
    return float(verdict[0] * side > 0), verdict[1]
