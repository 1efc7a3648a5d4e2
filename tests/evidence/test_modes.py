"""The three modes, on all nine bar clocks, and what a formula reads from other tables and instruments."""

import numpy as np
import pytest

import series as s
from tables import BARS, BOOKS, BTC, ETH, QUOTES, TRADES, assert_agrees

TIME_BARS, TICK_BARS = "cdm_time_bars", "cdm_tick_bars"
CLOCKS = [f"cdm_{bar['type']}_bars" for bar in BARS]
REDUCERS = {
    "first": lambda x: x[0],
    "last": lambda x: x[-1],
    "sum": np.sum,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "std": s.std,
    "skew": s.standard_moment(3),
}
# Each looks back across bars, and has nulls.
PER_TICK = {
    QUOTES: ("log(diff(best_bid_size, 3))", lambda t: np.log(s.change(t.best_bid_size, 3))),
    TRADES: ("sqrt(diff(size, 2))", lambda t: np.sqrt(s.change(t.size, 2))),
}


def silent_sum(reader, times, table, column, window):
    """The sum of the rows that had arrived and were, at each of `times`, younger than the window."""
    source, length = reader.replay.table(table, reader.symbol), s.nanoseconds(window)
    values, ages = getattr(source, column), source.event_time
    ends = np.searchsorted(source.event_id, reader.event_id, side="right")
    if reader.name == TIME_BARS:
        ends = np.minimum(ends, np.searchsorted(ages, times))
    # A reader whose time is behind the source's does not move the window back.
    times = np.maximum(times, ages[np.maximum(ends - 1, 0)])
    starts = np.searchsorted(ages, times - length, side="right")
    full = times - ages[0] >= length
    return [values[a:b].sum() if a < b and ok else np.nan for a, b, ok in zip(starts, ends, full, strict=True)]


def book_lean(books):
    return books.bid_size[:, 0] - books.ask_size[:, 0]


READS = {
    "column": (TRADES, "size * cdm_lob_l2.depth_imbalance", lambda t: t.size * t.latest(BOOKS, "depth_imbalance")),
    "element": (TRADES, "cdm_lob_l2.bid_size[2]", lambda t: t.latest(BOOKS, lambda books: books.bid_size[:, 2])),
    "feature": (TRADES, "cdm_lob_l2.lean", lambda t: t.latest(BOOKS, book_lean)),
    "bar": (QUOTES, "cdm_tick_bars.volume", lambda t: t.latest(TICK_BARS, "volume")),
    "windowed": (
        TRADES,
        "rolling_mean(cdm_quotes.best_ask_size, 10)",
        lambda t: s.rolling(t, 10, np.mean, t.latest(QUOTES, "best_ask_size")),
    ),
    "instrument": (QUOTES, f"of('{BTC}', best_bid_size)", lambda t: t.latest(QUOTES, "best_bid_size", BTC)),
    "instrument_feature": (
        TRADES,
        f"of('binance-usdm:{BTC}', cdm_lob_l2.lean)",
        lambda t: t.latest(BOOKS, book_lean, BTC),
    ),
    "in_silence": (
        QUOTES,
        "cdm_trade_enriched.recent_size",
        lambda t: silent_sum(t, t.event_time, TRADES, "size", "200ms"),
    ),
}
RECENT_SIZE = "rolling_sum(size, '200ms')"


@pytest.fixture(scope="module")
def output(replay):
    features = [
        {"name": "lean", "mode": "tick", "input": BOOKS, "formula": "bid_size[0] - ask_size[0]"},
        {"name": "recent_size", "input": TRADES, "formula": RECENT_SIZE},
        {"name": "at_close", "input": TRADES, "formula": RECENT_SIZE, "bar": TIME_BARS, "reduce": "last"},
        {"name": "of_reduced", "input": TICK_BARS, "formula": f"{TRADES}_max / volume"},
        {
            "name": "against_other",
            "input": TRADES,
            "formula": "size - of(other, size)",
            "params": {"other": BTC},
            "instruments": {BTC: {"other": ETH}},
        },
        *({"name": f"read_{name}", "input": table, "formula": formula} for name, (table, formula, _) in READS.items()),
    ]
    for clock in CLOCKS:
        features.append({"name": "mean_range", "mode": "bar", "input": clock, "formula": "rolling_mean(high - low, 5)"})
        for table, (formula, _) in PER_TICK.items():
            shared = {"mode": "tick_to_bar", "input": table, "formula": formula, "bar": clock}
            features += [shared | {"name": f"{table}_{reduce}", "reduce": reduce} for reduce in REDUCERS]
    return replay(features, 100_000)


def ticks_of_each_bar(bars, ticks):
    ends = np.searchsorted(ticks.event_id, bars.event_id, side="right")
    if bars.name != TIME_BARS:
        return zip(np.r_[0, ends[:-1]], ends, strict=True)
    starts, closes = np.searchsorted(ticks.event_time, [bars.open_time, bars.close_time])
    return zip(starts, np.minimum(ends, closes), strict=True)


def reduced(bars, table, reduce):
    ticks = bars.replay.table(table, bars.symbol)
    values = PER_TICK[table][1](ticks)
    groups = [values[start:end][np.isfinite(values[start:end])] for start, end in ticks_of_each_bar(bars, ticks)]
    return np.array([REDUCERS[reduce](group) if len(group) else np.nan for group in groups])


@pytest.mark.parametrize("symbol", [BTC, ETH])
def test_tick(symbol, output):
    books = output.table(BOOKS, symbol)
    assert_agrees(books.feature("lean"), book_lean(books))


@pytest.mark.parametrize("clock", CLOCKS)
def test_bar(clock, output):
    bars = output.table(clock, BTC)
    assert_agrees(bars.feature("mean_range"), s.rolling(bars, 5, np.mean, bars.high - bars.low))


@pytest.mark.parametrize("reduce", REDUCERS)
@pytest.mark.parametrize("table", PER_TICK)
@pytest.mark.parametrize("clock", CLOCKS)
def test_tick_to_bar(clock, table, reduce, output):
    bars = output.table(clock, BTC)
    assert_agrees(bars.feature(f"{table}_{reduce}"), reduced(bars, table, reduce))


def test_a_bar_feature_can_use_a_reduced_one(output):
    bars = output.table(TICK_BARS)
    assert_agrees(bars.feature("of_reduced"), reduced(bars, TRADES, "max") / bars.volume)


def test_a_duration_window_is_read_as_of_the_close(output):
    bars = output.table(TIME_BARS)
    found = bars.feature("at_close")
    assert np.isnan(found).sum() > 10, "no window emptied"
    assert_agrees(found, silent_sum(bars, bars.close_time, TRADES, "size", "200ms"))


@pytest.mark.parametrize("name", READS)
def test_read(name, output):
    table, _, reference = READS[name]
    reader = output.table(table)
    assert_agrees(reader.feature(f"read_{name}"), reference(reader))


@pytest.mark.parametrize(("symbol", "other"), [(BTC, ETH), (ETH, BTC)])
def test_instruments_read_each_other(symbol, other, output):
    trades = output.table(TRADES, symbol)
    assert_agrees(trades.feature("against_other"), trades.size - trades.latest(TRADES, "size", other))
