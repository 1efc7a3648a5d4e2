"""`batch` of each format, to minute bars alone, so that reading is most of the work."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import market
import polars as pl
from measure import Cost, Row, Site, bars_only, timed

ROWS = 1_000_000


def rows(site: Site) -> Iterator[Row]:
    trades = market.trades(ROWS, market.DAY)
    half, tenth, generic = trades.head(ROWS // 2), trades.head(ROWS // 10), market.generic(trades)

    def row(what: str, path: Path, least: Cost, trade_count: int | None = ROWS, settings: str = "") -> Row:
        site.configure(bars_only("1m") + settings)
        ours = site.batch(path)
        if trade_count:
            assert site.stored("cdm_time_bars").select(pl.sum("trade_count")).collect().item() == trade_count, what
        return Row(f"`batch`: {what}", ours, "Polars reads it", least)

    def csv(what: str, name: str, table: pl.DataFrame, has_trades: bool = True, settings: str = "") -> Row:
        path = market.write_csv(table, site.folder / name)
        least = timed(pl.read_csv, path, schema=table.schema)
        return row(what, path, least, len(table) if has_trades else None, settings)

    small = csv("Binance CSV, 1,000 trades", "COIN0USDT-aggTrades-2024-03-18.csv", market.binance(trades.head(1000)))
    yield Row(small.what, small.ours, "An empty process, and Polars reads it", small.least + site.timed("--version"))
    name = "COIN0USDT-aggTrades-2024-03"
    yield csv("Binance CSV, 1M trades", f"{name}.csv", market.binance(trades))
    packed = site.folder / f"{name}.zip"
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(site.folder / f"{name}.csv", f"{name}.csv")
    yield row("Binance zip, 1M trades", packed, timed(lambda: pl.read_csv(zipfile.ZipFile(packed).read(f"{name}.csv"))))

    quote = {"ask_amount": pl.col("size"), "ask_price": market.price(1), "bid_price": market.price()}
    for what, kind, table in (
        ("500k trades", "trades", market.tardis(half, id="id", side="side", price=market.price(), amount="size")),
        ("500k quotes", "quotes", market.tardis(half, **quote, bid_amount=pl.col("size").reverse())),
        ("500k changes of levels", "incremental_book_L2", market.tardis_levels(half)),
        ("25k books of 25 levels", "book_snapshot_25", market.tardis_snapshots(trades.head(25_000), 25)),
    ):
        yield csv(f"Tardis gzip, {what}", f"binance-futures_{kind}_COIN0USDT.csv.gz", table, kind == "trades")

    for what, levels, source in (
        ("1M trades", 0, trades),
        ("500k of `mbp-1`", 1, half),
        ("100k of `mbp-10`", 10, tenth),
    ):
        path, twin = market.write_dbn(source, levels, site.folder / f"{levels}.dbn"), site.folder / "twin.parquet"
        columns = {f"{side}{n}": pl.col(side) + n for n in range(2 * levels) for side in ("ticks", "size")}
        source.select("time", "ticks", "size", "bought", "id", **columns).write_parquet(twin, compression="snappy")
        ours = row(f"DBN, {what}", path, timed(pl.read_parquet, twin), len(source) // (10 if levels else 1))
        yield Row(ours.what, ours.ours, "Polars reads as much from Parquet", ours.least)

    yield csv("CSV with ISO times, 1M trades", "iso.csv", generic)
    yield csv("CSV from newest to oldest, 500k trades", "falling.csv", market.generic(half).reverse())
    padding = {f"extra{number}": pl.col("size") for number in range(200)}
    yield csv("CSV of 205 columns, 50k trades", "wide.csv", generic.head(50_000).with_columns(**padding))

    path, spelling = site.folder / "quoted.csv", "%d.%m.%Y %H:%M:%S%.f"
    local = market.generic(half).with_columns(pl.col("time").dt.strftime(spelling))
    local.write_csv(path, separator=";", decimal_comma=True, quote_style="always")
    as_time = pl.col("time").str.to_datetime(spelling, time_zone="Europe/Berlin")
    least = timed(lambda: pl.read_csv(path, separator=";", decimal_comma=True).with_columns(as_time))
    in_berlin = '[[import]]\ntime_zone = "Europe/Berlin"\n'
    yield row("quoted CSV with local times and decimal commas, 500k trades", path, least, len(local), in_berlin)
    yield row("the same by `time_format`", path, least, len(local), f'{in_berlin}time_format = "{spelling}"')

    path = site.folder / "trades.parquet"
    generic.write_parquet(path)
    yield row("Parquet, 1M trades", path, timed(pl.read_parquet, path))
