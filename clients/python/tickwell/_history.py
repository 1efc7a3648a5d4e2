"""The Parquet store as lazy Polars frames."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Literal

import numpy as np

from tickwell._options import Columns, listed, nanoseconds
from tickwell._store import StoredTable, overlap, partitions, unknown

if TYPE_CHECKING:
    import polars as pl

Bound = str | date | datetime | np.datetime64 | None

_EPOCH = date(1970, 1, 1)
_DAY_NS = 86_400 * 10**9
_PARTITION = ["venue", "symbol", "date"]

# In a table that has `revision`, a row revises the one before it that has the same value in one of these.
_REVISION_KEYS = ["window_start", "open_time"]


def history(
    table: str,
    *,
    symbols: str | Iterable[str] | None = None,
    venue: str | None = None,
    start: Bound = None,
    end: Bound = None,
    columns: Columns = None,
    revisions: Literal["first", "final", "all"] = "first",
    store: str | os.PathLike[str] = "store",
) -> pl.LazyFrame:
    """The stored rows of `table`: by venue, symbol and date, and then in the order in which they became known.

    symbols: one or several of `venue:symbol`, or a bare symbol that only one venue has.
    start, end: dates, both included; or times with a zone, which keep the rows with start <= `event_time` < end.
    columns: those wanted besides `venue`, `symbol` and `event_time`.
    revisions: bars and windows as "first" published, which is what a strategy saw; as "final"; or "all" their rows.
    """
    try:
        import polars as pl
    except ImportError as missing:
        raise ImportError("`tickwell.history` needs Polars: pip install polars") from missing

    if revisions not in ("first", "final", "all"):
        raise ValueError(f"`revisions` is 'first', 'final' or 'all', not {revisions!r}")
    names = None if symbols is None else listed(symbols)
    if names == []:
        raise ValueError("`symbols` is empty; None means every instrument")
    stored = StoredTable(store, table)
    known = [*_PARTITION, *stored.columns]
    wanted = known if columns is None else list(dict.fromkeys(["venue", "symbol", "event_time", *listed(columns)]))
    if missing_column := next((name for name in wanted if name not in known), None):
        raise unknown("column", missing_column, known, table)

    (first_day, start_ns), (last_day, end_ns) = _bound(start, "start", date.min), _bound(end, "end", date.max)
    if first_day > last_day or (start_ns is not None and end_ns is not None and start_ns > end_ns):
        raise ValueError("`start` is after `end`")
    days = [files for folder in stored.folders(venue, names) for files in partitions(folder, first_day, last_day)]
    rows = _scan(stored, [file for files in days for file in files])
    if any(map(overlap, days)):
        rows = rows.sort(*_PARTITION, "recv_time", maintain_order=True)

    key = next((key for key in _REVISION_KEYS if key in known and "revision" in known), None)
    if key and revisions == "first":
        rows = rows.filter(pl.col("revision") == 0, ~pl.col("retracted"))
    elif key and revisions == "final":
        # Revision 0 begins anew, as bars that are not on the clock can share their key.
        is_last = (pl.col("revision").shift(-1, fill_value=0) == 0) | pl.col(key).shift(-1).ne_missing(pl.col(key))
        rows = rows.sort(*_PARTITION, key, maintain_order=True).filter(is_last.over(*_PARTITION) & ~pl.col("retracted"))
    if start_ns is not None:
        rows = rows.filter(pl.col("event_time") >= pl.lit(start_ns, pl.Int64).cast(pl.Datetime("ns", "UTC")))
    if end_ns is not None:
        rows = rows.filter(pl.col("event_time") < pl.lit(end_ns, pl.Int64).cast(pl.Datetime("ns", "UTC")))
    return rows.select(wanted)


def _bound(bound: Bound, name: str, otherwise: date) -> tuple[date, int | None]:
    """The day at which the range begins or ends, and the time, if one is given."""
    if isinstance(bound, str):
        try:
            bound = date.fromisoformat(bound) if len(bound) <= len("2024-10-18") else datetime.fromisoformat(bound)
        except ValueError:
            raise ValueError(f"`{name}` is like 2024-10-18 or 2024-10-18T09:30:00Z, not {bound!r}") from None
    if isinstance(bound, datetime | np.datetime64):
        time_ns = nanoseconds(bound, name)
        # A bar that ends at midnight is filed under the day before.
        return _EPOCH + timedelta(days=(time_ns - 1) // _DAY_NS), time_ns
    if bound is None or isinstance(bound, date):
        return bound or otherwise, None
    raise TypeError(f"`{name}` is a date or a time, not {bound!r}")


def _scan(stored: StoredTable, files: list[str]) -> pl.LazyFrame:
    """It opens no file yet."""
    import polars as pl

    types: dict[str, pl.DataType] = {
        "DOUBLE": pl.Float64(),
        "DOUBLE[]": pl.List(pl.Float64),
        "BIGINT": pl.Int64(),
        "UBIGINT": pl.UInt64(),
        "BOOLEAN": pl.Boolean(),
        "VARCHAR": pl.String(),
        "TIMESTAMPTZ_NS": pl.Datetime("ns", "UTC"),
    }
    schema = {name: types[kind] for name, kind in stored.columns.items()}
    # Polars takes any folder with `=` in its name for a partition, also above the store.
    above = {part.partition("=")[0]: pl.String() for part in stored.store.parts if "=" in part}
    keys = above | {"venue": pl.String(), "symbol": pl.String(), "date": pl.Date()}
    if not files:
        return pl.LazyFrame(schema=keys | schema)
    return pl.scan_parquet(
        files,
        glob=False,
        schema=schema,
        hive_partitioning=True,
        hive_schema=keys,
        missing_columns="insert",
        extra_columns="ignore",
    )
