"""Every type of label, on time bars and tick bars of a real day of APEUSDT and of ES, against `labelling`."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest

import labelling as ref
from tables import toml_value

HISTORY = Path(__file__).resolve().parents[3] / "shared/history"
SECOND = 10**9
CLOCKS = ["cdm_time_bars", "cdm_tick_bars"]
# These are in intervals of the time bars. To have instruments to rank, the same trades happen again later.
DELAYS = {"REAL": 0, "LATER": 17, "LATEST": 43}
MAX_GAP, DURATION = 10, 15


def ape() -> pl.DataFrame:
    with zipfile.ZipFile(HISTORY / "binance/APEUSDT-aggTrades-2024-10-18.zip") as archive:
        trades = pl.read_csv(archive.read(archive.namelist()[0]))
    return trades.select(time=pl.from_epoch("transact_time", "ms"), price="price", size="quantity")


def es() -> pl.DataFrame:
    trades = pl.read_csv(HISTORY / "csv/es-trades.csv")
    time = pl.col("Date and Time").str.to_datetime("%Y/%m/%d %H:%M:%S%.f")
    return trades.select(time=time, price="Price", size="Volume")


@dataclass
class Market:
    trades: Callable[[], pl.DataFrame]
    seconds_a_bar: int
    ticks_a_bar: int
    # A return that is often met, and sometimes exactly.
    width: str


MARKETS = {"APEUSDT": Market(ape, 60, 50, "0.002"), "ES": Market(es, 2, 15, "0.0005")}


def definitions(market: Market) -> dict[str, dict[str, Any]]:
    width, time = float(market.width), f"{DURATION * market.seconds_a_bar}s"
    scaled = {"volatility_window": 30}
    ranked = {"type": "quantile_label", "universe": list(DELAYS)}
    return {
        "raw": {"type": "fixed_horizon_return", "horizon": time},
        "binned": {"type": "fixed_horizon_return", "horizon": 7, "bins": [-width, 0, width]},
        "fixed": {"type": "triple_barrier", "horizon": 13, "upper": width, "lower": width},
        "scaled": {"type": "triple_barrier", "horizon": time, "upper": 3, "lower": 0.5, "at_horizon": "sign"} | scaled,
        "trend": {"type": "trend_scanning", "horizon": 12, "min_horizon": 3},
        "timed_trend": {"type": "trend_scanning", "horizon": time},
        "band": {"type": "ts_label", "horizon": 5, "band": width},
        "noise": {"type": "ts_label", "horizon": time, "band": 1.5} | scaled,
        "rank": ranked | {"horizon": time},
        "third": ranked | {"horizon": 6, "quantiles": 3, "min_instruments": 2},
        "judged": {"type": "meta_label", "side": "momentum", "label": "band"},
        "traded": {"type": "meta_label", "side": "momentum", "horizon": 9, "profit": 2, "stop": 1} | scaled,
    }


def expected(name: str, universe: list[ref.Bars], sides: list[float], market: Market) -> list[ref.Label]:
    bars, width, time = universe[0], market.width, (DURATION * market.seconds_a_bar * SECOND,)

    def trade(path: ref.Path, side: int) -> ref.Label:
        upper, lower = ("2", "1") if side > 0 else ("1", "2")
        return ref.triple_barrier(bars, path, upper, lower, 30, signed=True)

    labels: dict[str, tuple[ref.Horizon, Callable[[ref.Path], ref.Label]]] = {
        "raw": (time, lambda p: ref.fixed_horizon_return(bars, p)),
        "binned": (7, lambda p: ref.fixed_horizon_return(bars, p, [f"-{width}", "0", width])),
        "fixed": (13, lambda p: ref.triple_barrier(bars, p, width, width)),
        "scaled": (time, lambda p: ref.triple_barrier(bars, p, "3", "0.5", 30, signed=True)),
        "trend": (12, lambda p: ref.trend_scanning(bars, p, 3)),
        "timed_trend": (time, lambda p: ref.trend_scanning(bars, p, 5)),
        "band": (5, lambda p: ref.ts_label(bars, p, width)),
        "noise": (time, lambda p: ref.ts_label(bars, p, "1.5", 30)),
        "rank": (time, lambda p: ref.quantile_label(bars, p, universe, 3)),
        "third": (6, lambda p: ref.quantile_label(bars, p, universe, 2, 3)),
        "judged": (5, lambda p: ref.meta_label(sides[p.entry], lambda _: ref.ts_label(bars, p, width))),
        "traded": (9, lambda p: ref.meta_label(sides[p.entry], lambda side: trade(p, side))),
    }
    return bars.each(*labels[name])


def read(store: Path, table: str, symbol: str) -> pl.DataFrame:
    return pl.read_parquet(sorted(store.glob(f"{table}/*/symbol={symbol}/*/*.parquet")))


@dataclass
class Run:
    store: Path
    market: Market
    bars: dict[str, list[ref.Bars]]


@pytest.fixture(scope="module", params=MARKETS)
def run(request: pytest.FixtureRequest, tickwell: Callable[..., str], tmp_path_factory: pytest.TempPathFactory) -> Run:
    if not HISTORY.exists():
        pytest.skip(f"{HISTORY} is absent")
    market, folder = MARKETS[request.param], tmp_path_factory.mktemp("labels")
    trades, interval = market.trades(), market.seconds_a_bar
    for symbol, delay in DELAYS.items():
        later = trades.with_columns(pl.col("time") + timedelta(seconds=delay * interval), symbol=pl.lit(symbol))
        later.write_csv(folder / f"{symbol}.csv", datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    labels, max_gap = [], MAX_GAP * interval
    for clock in CLOCKS:
        for name, keys in definitions(market).items():
            own = (
                {"label": f"{clock}_{keys['label']}"} if "label" in keys else {"input": clock, "max_gap": f"{max_gap}s"}
            )
            labels.append(keys | own | {"name": f"{clock}_{name}"})
    sections: dict[str, list[dict[str, Any]]] = {
        "bar": [{"type": "time", "interval": f"{interval}s"}, {"type": "tick", "threshold": market.ticks_a_bar}],
        "feature": [{"name": "momentum", "input": clock, "formula": "diff(close, 3)"} for clock in CLOCKS],
        "label": labels,
    }
    text = "".join(f"{key} = [{', '.join(map(toml_value, items))}]\n" for key, items in sections.items())
    (folder / "tickwell.toml").write_text(text)
    tickwell("batch", *sorted(folder.glob("*.csv")), "--venue", "real", "--config", folder / "tickwell.toml")
    store = folder / "store"
    times = trades["time"].dt.epoch("ns").sort().to_numpy()
    bars = {
        clock: [
            ref.Bars(
                read(store, clock, symbol), clock == CLOCKS[0], max_gap * SECOND, times + delay * interval * SECOND
            )
            for symbol, delay in DELAYS.items()
        ]
        for clock in CLOCKS
    }
    return Run(store, market, bars)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("name", definitions(MARKETS["ES"]))
def test_label(run: Run, clock: str, name: str) -> None:
    features = read(run.store, f"{clock}_features", "REAL")
    found = read(run.store, "cdm_labels", "REAL").filter(label_name=f"{clock}_{name}")
    assert found.select("event_time", "event_id").equals(features.select("event_time", "event_id"))

    labels = expected(name, run.bars[clock], features["momentum"].to_list(), run.market)
    values = np.array([label[0] if label else np.nan for label in labels])
    known = values[~np.isnan(values)]
    assert len(known) >= 100 and len(np.unique(known)) >= 2 and len(known) < len(values)
    np.testing.assert_allclose(found["value"].to_numpy(), values, rtol=1e-9, atol=1e-15, equal_nan=True)
    assert found["known_time"].dt.epoch("ns").to_list() == [label[1] if label else None for label in labels]
