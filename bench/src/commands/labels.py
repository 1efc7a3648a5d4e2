"""Each label over stored bars, and `history` over the same store."""

from collections.abc import Iterable, Iterator
from typing import Literal

import market
import polars as pl
from measure import Row, Site, timed

import tickwell

BARS = """
[[bar]]
type = "time"
interval = "5s"
[[bar]]
type = "tick"
threshold = 2
[[feature]]
name = "momentum"
input = "cdm_time_bars"
formula = "diff(close, 10)"
[store]
tables = ["cdm_time_bars", "cdm_tick_bars", "cdm_time_bars_features"]
"""

UNIVERSE = [f"file:{symbol}" for symbol in market.symbols(10)]
LABELS = [
    ("fixed_horizon_return", "time", "horizon = 100"),
    ("fixed_horizon_return", "time", 'horizon = "1d"'),
    ("ts_label", "time", "horizon = 100\nband = 2\nvolatility_window = 100"),
    ("triple_barrier", "time", 'horizon = "30m"\nupper = 8\nlower = 4\nvolatility_window = 100'),
    ("triple_barrier", "time", 'horizon = "1d"\nupper = 80\nlower = 80\nvolatility_window = 10_000'),
    ("meta_label", "time", 'horizon = 100\nside = "momentum"\nprofit = 0.0001\nstop = 0.0001'),
    ("trend_scanning", "time", "horizon = 20"),
    ("trend_scanning", "time", "horizon = 1000"),
    ("quantile_label", "time", f"horizon = 100\nuniverse = {UNIVERSE}"),
    ("quantile_label", "tick", f"horizon = 100\nuniverse = {UNIVERSE}"),
]


def rows(site: Site) -> Iterator[Row]:
    site.configure(BARS)
    trades = market.generic(market.trades(600_000, 3 * market.DAY, instruments=10))
    site.call("batch", market.write_csv(trades, site.folder / "trades.csv"))
    for kind, clock, settings in LABELS:
        table = f"cdm_{clock}_bars"
        site.configure(f'{BARS}[[label]]\ntype = "{kind}"\ninput = "{table}"\n{settings}')
        ours = site.timed("batch", "--stage", "label", afresh="store/cdm_labels")
        made = site.stored("cdm_labels").drop("venue", "symbol", "date").collect()
        assert made["value"].count() > len(made) / 4, kind
        bars = site.stored(table).select("event_time", "recv_time", "event_id", "open", "high", "low", "close")
        horizon = settings.split()[2].strip('"')
        what = f"`{kind}`, horizon {horizon}, {len(made) // 1000}k {clock} bars of 10 symbols"
        yield Row(what, ours, "Polars reads the bars and writes the labels", timed(bars.collect) + site.written(made))
    yield from history(site, "10 symbols", ("first", "final"))


def history(site: Site, size: str, kinds: Iterable[Literal["first", "final"]] = ("first",)) -> Iterator[Row]:
    store, symbol = site.folder / "store", market.symbols(1)[0]
    table = store / "cdm_time_bars"
    least = timed(lambda: site.stored(table.name).collect())
    for revisions in kinds:
        ours = timed(lambda which: tickwell.history(table.name, store=store, revisions=which).collect(), revisions)
        yield Row(f"`history`, {revisions} bars of {size}", ours, "Polars reads the folder", least)
    ours = timed(lambda: tickwell.history(table.name, store=store, symbols=symbol).collect())
    least = timed(pl.read_parquet, next(table.glob(f"*/symbol={symbol}")))
    yield Row(f"`history`, one symbol out of {size}", ours, "Polars reads its folder", least)
