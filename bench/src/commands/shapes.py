"""History that is wide or long rather than dense: thousands of symbols, files or days."""

import shutil
from collections.abc import Iterator

import market
import polars as pl
from labels import history
from measure import Cost, Row, Site, bars_only, once, timed

ROWS = 200_000
BARS = bars_only("1h")
FLOOR = "Polars reads the input and writes the same partitions"


def partitioned(site: Site, table: str) -> Cost:
    stored, out = site.stored(table).collect(), site.folder / "floor"
    shutil.rmtree(out, ignore_errors=True)
    return once(lambda: stored.write_parquet(out, compression="snappy", partition_by=["venue", "symbol", "date"]))


def rows(site: Site) -> Iterator[Row]:
    wide = market.generic(market.trades(ROWS, market.DAY, instruments=2000))
    long = market.generic(market.trades(ROWS, 500 * market.DAY))
    for what, parts in (
        ("500 days in a file each", long.group_by(pl.col("time").dt.date())),
        ("300 symbols in a file each", market.generic(market.trades(ROWS, market.DAY, 300)).group_by("symbol")),
        ("2,000 symbols in one file", [(("all",), wide)]),
    ):
        folder = site.folder / what.replace(" ", "-")
        folder.mkdir()
        for (name,), part in parts:
            market.write_csv(part, folder / f"{name}.csv")
        site.configure(BARS)
        reading = timed(pl.read_csv, folder / "*.csv", schema=wide.schema)
        ours = site.batch(folder)
        assert site.stored("cdm_time_bars").select(pl.sum("trade_count")).collect().item() == ROWS, what
        yield Row(f"`batch`: 200k trades, {what}", ours, FLOOR, reading + partitioned(site, "cdm_time_bars"))

        ours = site.timed("replay", folder, "--out", "out")
        writing = sum((site.written(pl.read_parquet(path)) for path in site.folder.glob("out/*")), Cost(0, 0))
        yield Row(
            f"`replay`: 200k trades, {what}", ours, "Polars reads the input and writes the rows", reading + writing
        )

        if what.startswith("300"):
            continue
        site.configure(f'{BARS}[[label]]\ntype = "fixed_horizon_return"\nhorizon = 3')
        ours = site.timed("batch", "--stage", "label")
        reading = timed(site.stored("cdm_time_bars").select("event_time", "open", "high", "low", "close").collect)
        size = " ".join(what.split()[:2])
        yield Row(f"`fixed_horizon_return`, {size}", ours, FLOOR, reading + partitioned(site, "cdm_labels"))
        yield from history(site, size)
