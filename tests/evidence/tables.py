"""The CSV files of a replay, as arrays, and how they are compared with references."""

import json

import numpy as np
import polars as pl

QUOTES, BOOKS, TRADES = "cdm_quotes", "cdm_lob_l2", "cdm_trade_enriched"
BTC, ETH = "BTCUSDT", "ETHUSDT"
BARS = [
    {"type": "time", "interval": "500ms"},
    {"type": "tick", "threshold": 40},
    *(
        {"type": kind, "target": 40}
        for kind in ["volume", "dollar", "imbalance", "dollar_imbalance", "run", "volatility", "cusum"]
    ),
]

# About 45 seconds of the capture: thousands of quotes and trades, and few enough to recompute every window.
SHORT = 20_000
LEAST_VALUES = 100


def toml_value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml_value(inner)}" for key, inner in value.items()) + " }"
    return json.dumps(value)


class Replay:
    def __init__(self, folder):
        self.folder, self.frames = folder, {}

    def table(self, name, symbol=ETH):
        if name not in self.frames:
            self.frames[name] = pl.read_csv(self.folder / f"{name}.csv", infer_schema=False)
        frame = self.frames[name].filter(pl.col("symbol") == symbol)
        if "revision" in frame.columns:
            frame = frame.filter(pl.col("revision") == "0")
        return Table(self, name, symbol, frame)


class Table:
    """One instrument's rows. A column is an attribute; the levels of a book are a matrix, a row for each row."""

    def __init__(self, replay, name, symbol, frame):
        self.replay, self.name, self.symbol, self.frame = replay, name, symbol, frame

    def __len__(self):
        return len(self.frame)

    def __getattr__(self, column):
        if f"{column}_0" in self.frame.columns:
            return self.frame.select(pl.col(f"^{column}_[0-9]+$").cast(pl.Float64)).to_numpy()
        if column in ("event_time", "recv_time", "open_time", "close_time"):
            return self.frame[column].str.to_datetime("%+", time_unit="ns").dt.epoch("ns").to_numpy()
        return self.frame[column].cast(pl.Int64 if column == "event_id" else pl.Float64).to_numpy()

    def feature(self, name):
        features = self.replay.table(f"{self.name}_features", self.symbol)
        assert np.array_equal(features.event_id, self.event_id)
        return features.frame[name].cast(pl.Float64).to_numpy()

    def latest(self, table, column, symbol=None):
        """For each row, the column in the last row of another table or instrument that had arrived."""
        source = self.replay.table(table, symbol or self.symbol)
        values = getattr(source, column) if isinstance(column, str) else column(source)
        left = pl.DataFrame({"event_id": self.event_id})
        right = pl.DataFrame({"event_id": source.event_id, "value": values})
        return left.join_asof(right, on="event_id")["value"].to_numpy()


def assert_agrees(found, expected, settled=0):
    """The same nulls and values, from row `settled`, of which enough are there and differ to mean something."""
    found, expected = found[settled:], np.asarray(expected, dtype=float)[settled:]
    expected = np.where(np.isfinite(expected), expected, np.nan)
    known = expected[~np.isnan(expected)]
    assert len(known) >= LEAST_VALUES, "too few values"
    assert np.count_nonzero(np.diff(known)) >= 5, "the values barely change"
    # The absolute part allows for results that cancel to nearly 0.
    typical = np.median(np.abs(known[known != 0]))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7 * typical, equal_nan=True)
