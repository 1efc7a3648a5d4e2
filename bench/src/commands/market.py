"""A seeded random market, and its spellings in the vendors' formats."""

import gzip
import struct
from pathlib import Path

import numpy as np
import polars as pl

DAY = 86_400
START_NS = 19_800 * DAY * 10**9
TICKS_A_UNIT = 100


def symbols(count: int) -> list[str]:
    return [f"COIN{number}USDT" for number in range(count)]


def trades(rows: int, seconds: float, instruments: int = 1) -> pl.DataFrame:
    """In order of `time`, which is in nanoseconds. `ticks` is the price in hundredths."""
    random = np.random.default_rng(rows)
    return pl.DataFrame(
        {
            "time": START_NS + np.sort(random.integers(0, int(seconds * 1e6), rows)) * 1000,
            "symbol": pl.Series(symbols(instruments)).gather(random.integers(0, instruments, rows)),
            "step": random.integers(-3, 4, rows),
            "size": np.ceil(random.lognormal(5, 1.5, rows)) / 1000,
            "bought": random.random(rows) < 0.5,
        }
    ).with_columns(
        ticks=300_000 + pl.col("step").cum_sum().over("symbol"),
        id=10**9 + pl.int_range(pl.len()).over("symbol"),
        side=pl.when("bought").then(pl.lit("buy")).otherwise(pl.lit("sell")),
    )


def price(ticks_away: int | pl.Expr = 0) -> pl.Expr:
    return ((pl.col("ticks") + ticks_away) / TICKS_A_UNIT).round(2)


def binance(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        agg_trade_id="id",
        price=price(),
        quantity="size",
        first_trade_id="id",
        last_trade_id="id",
        transact_time=pl.col("time") // 10**6,
        is_buyer_maker=~pl.col("bought"),
    )


def generic(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.col("time").cast(pl.Datetime("ns", "UTC")), "symbol", price().alias("price"), "size", "side")


def tardis(rows: pl.DataFrame, **columns: str | pl.Expr) -> pl.DataFrame:
    micros = pl.col("time") // 1000
    return rows.select(
        exchange=pl.lit("binance-futures"), symbol="symbol", timestamp=micros, local_timestamp=micros + 2500, **columns
    )


def tardis_levels(rows: pl.DataFrame) -> pl.DataFrame:
    """A snapshot of 1,000 levels a side, and then messages of ten changes, most of them near the best prices."""
    number = pl.int_range(pl.len())
    is_snapshot = number < 2000
    away = 1 + pl.when(is_snapshot).then(number // 2).otherwise((pl.col("size") * 100).cast(pl.Int64) % 1000)
    is_bid = pl.when(is_snapshot).then(number % 2 == 0).otherwise("bought")
    first_of_message = pl.when(is_snapshot).then(0).otherwise(number // 10 * 10)
    return tardis(
        rows.with_columns(pl.col("time").gather(first_of_message), ticks=300_000),
        is_snapshot=is_snapshot,
        side=pl.when(is_bid).then(pl.lit("bid")).otherwise(pl.lit("ask")),
        price=price(pl.when(is_bid).then(-away).otherwise(away)),
        amount=pl.when(is_snapshot | (pl.col("step") > -2)).then("size").otherwise(0),
    )


def tardis_snapshots(rows: pl.DataFrame, levels: int) -> pl.DataFrame:
    columns = {}
    for level in range(levels):
        for side, away in (("asks", level + 1), ("bids", -level)):
            columns[f"{side}[{level}].price"] = price(away)
            columns[f"{side}[{level}].amount"] = pl.col("size").shift(away, fill_value=1)
    return tardis(rows, **columns)


def write_csv(rows: pl.DataFrame, path: Path) -> Path:
    text = rows.write_csv().encode()
    path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)
    return path


def write_dbn(rows: pl.DataFrame, levels: int, path: Path) -> Path:
    """Version 2 of `trades`, `mbp-1` or `mbp-10`, by the number of levels. A tenth of a book's records are trades."""
    kind, schema = {0: (0x00, 4), 1: (0x01, 1), 10: (0x0A, 2)}[levels]
    level = [("bid", "i8"), ("ask", "i8"), ("sizes", "u4", 2), ("orders", "u4", 2)]
    header = [("words", "u1"), ("kind", "u1"), ("publisher", "u2"), ("instrument", "u4"), ("event", "u8")]
    order = [("price", "i8"), ("size", "u4"), ("action", "S1"), ("side", "S1"), ("flags", "u1"), ("depth", "u1")]
    receipt = [("received", "u8"), ("delay", "i4"), ("sequence", "u4")]
    records = np.zeros(len(rows), [*header, *order, *receipt, ("levels", level, levels)])
    tick, last_of_event = 10**9 // TICKS_A_UNIT, 0x80
    records["words"], records["kind"], records["publisher"], records["instrument"] = records.itemsize // 4, kind, 1, 7
    records["event"], records["received"], records["flags"] = rows["time"], rows["time"] + 2500, last_of_event
    records["price"], records["size"] = rows["ticks"] * tick, (rows["size"] * 10).ceil()
    records["action"] = np.where((rows["id"] % 10 == 0) | (levels == 0), b"T", b"A")
    records["side"] = np.where(rows["bought"], b"B", b"A")
    records["levels"]["bid"] = records["price"][:, None] - tick * np.arange(levels)
    records["levels"]["ask"] = records["price"][:, None] + tick * np.arange(1, levels + 1)
    records["levels"]["sizes"] = records["size"][:, None, None]
    # One symbol, mapped to the instrument for a year.
    mapping = struct.pack("<I71sIII71s", 1, b"ESM4", 1, 2024_01_01, 2025_01_01, b"7")
    about = struct.pack("<16sHQQQBBBH53x", b"GLBX.MDP3", schema, START_NS, START_NS + 365 * DAY * 10**9, 0, 1, 0, 0, 71)
    metadata = about + struct.pack("<II71sII", 0, 1, b"ESM4", 0, 0) + mapping
    path.write_bytes(b"DBN\x02" + struct.pack("<I", len(metadata)) + metadata + records.tobytes())
    return path
