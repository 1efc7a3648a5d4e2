"""The store as a Deephaven table. `tickwell.history` reads each partition when Deephaven first asks for it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Literal, NoReturn, TypedDict, Unpack
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
from deephaven.experimental.table_data_service import (
    TableDataService,
    TableDataServiceBackend,
    TableKey,
    TableLocationKey,
)
from deephaven.table import PartitionedTable, Table

from tickwell import _history
from tickwell._errors import Error
from tickwell._options import Columns, listed
from tickwell._store import _NO_SYMBOL, StoredTable, partitions
from tickwell.deephaven._types import converted, schema_for

_KEYS = pa.schema({"venue": pa.string(), "symbol": pa.string(), "date": pa.date32()})

OnFailure = Callable[[Exception], None]


class Options(TypedDict, total=False):
    """Those of `tickwell.history`."""

    symbols: str | Iterable[str] | None
    venue: str | None
    start: _history.Bound
    end: _history.Bound
    columns: Columns
    revisions: Literal["first", "final", "all"]
    store: str | os.PathLike[str]


def history(table: str, **options: Unpack[Options]) -> Table:
    """The rows of `tickwell.history`, with the partitioning columns `venue`, `symbol` and `date`. It opens no file yet."""
    return TableDataService(_Backend(table, options)).make_table(_Key(table), refreshing=False)


def partitioned_history(table: str, **options: Unpack[Options]) -> PartitionedTable:
    """The same, as a table for each venue, symbol and date."""
    return TableDataService(_Backend(table, options)).make_partitioned_table(_Key(table), refreshing=False)


def _versions(files: Iterable[Path]) -> list[tuple[int, int]]:
    return [(status.st_ino, status.st_mtime_ns) for status in map(os.stat, files)]


@dataclass(frozen=True)
class _Key(TableKey):  # type: ignore[misc, unused-ignore]
    table: str


@dataclass(frozen=True)
class _Partition(TableLocationKey):  # type: ignore[misc, unused-ignore]
    table: str
    folder: Path
    options: Options = field(repr=False, compare=False)
    """Those that choose its rows."""

    @cached_property
    def _opened(self) -> tuple[list[Path], list[tuple[int, int]], pl.LazyFrame]:
        files = list(self.folder.glob("*.parquet"))
        return files, _versions(files), _history.history(self.table, **self.options)

    def read(self, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        files, versions, rows = self._opened
        result = query(rows).collect()
        # Columns are read at different times, and those of two versions would not make true rows.
        if _versions(files) != versions:
            raise Error(f"{self.folder} was replaced after it was first read; make the table again")
        return result


class _Backend(TableDataServiceBackend):  # type: ignore[misc, unused-ignore]
    def __init__(self, table: str, options: Options) -> None:
        self._stored = StoredTable(options.get("store", "store"), table)
        self._options: Options = {**options, "store": self._stored.store}
        symbols = options.get("symbols")
        self._symbols = self._options["symbols"] = None if symbols is None else listed(symbols)
        # This also checks the options.
        rows = _history.history(table, **self._options).drop(_KEYS.names, strict=False)
        source = pl.DataFrame(schema=rows.collect_schema()).to_arrow().schema
        self._options["columns"] = None
        self._schema = schema_for(source)
        self._stored_names = dict(zip(self._schema.names, source.names, strict=True))

    def table_schema(self, _: _Key, give: Callable[[pa.Schema, pa.Schema], None], fail: OnFailure) -> None:
        give(self._schema, _KEYS)

    def table_locations(
        self, key: _Key, give: Callable[[_Partition, pa.Table], None], finish: Callable[[], None], fail: OnFailure
    ) -> None:
        start, end = self._options.get("start"), self._options.get("end")
        first, last = _history._bound(start, "start", date.min)[0], _history._bound(end, "end", date.max)[0]
        for instrument in self._stored.folders(self._options.get("venue"), self._symbols):
            for files in filter(None, partitions(instrument, first, last)):
                folder = Path(files[0]).parent
                values = (part.partition("=")[2] for part in folder.parts[-3:])
                venue, symbol, text = ("" if value == _NO_SYMBOL else unquote(value) for value in values)
                day = date.fromisoformat(text)
                options: Options = {
                    **self._options,
                    "venue": venue,
                    "symbols": f"{venue}:{symbol}",
                    "start": start if day == first else day,
                    "end": end if day == last else day,
                }
                keys = pa.table([[venue or None], [symbol or None], [day]], schema=_KEYS)
                give(_Partition(key.table, folder, options), keys)
        finish()

    def table_location_size(self, _: _Key, partition: _Partition, give: Callable[[int], None], fail: OnFailure) -> None:
        give(partition.read(lambda rows: rows.select(pl.len())).item())

    def column_values(
        self,
        _: _Key,
        partition: _Partition,
        column: str,
        offset: int,
        min_rows: int,
        max_rows: int,
        give: Callable[[pa.Table], None],
        fail: OnFailure,
    ) -> None:
        values = partition.read(lambda rows: rows.select(self._stored_names[column]).slice(offset, max_rows))
        give(converted(values.rechunk().to_arrow(), pa.schema([self._schema.field(column)])))

    def subscribe_to_table_locations(self, *_: object) -> NoReturn:
        raise NotImplementedError("a table of the store does not tick")

    subscribe_to_table_location_size = subscribe_to_table_locations
