"""Live tables as ticking Deephaven tables."""

import os
from collections.abc import Callable, Iterator
from typing import Literal, Self

import pyarrow as pa
from deephaven.arrow import to_table
from deephaven.execution_context import get_exec_ctx
from deephaven.liveness_scope import liveness_scope
from deephaven.stream import blink_to_append_only
from deephaven.stream.table_publisher import TablePublisher, table_publisher
from deephaven.table import Table

from tickwell._errors import Error, Notice, WriterDown
from tickwell._history import _REVISION_KEYS
from tickwell._native import DEFAULT_DIR
from tickwell._options import Columns, Start, Symbols, listed
from tickwell._stream import OnNotice
from tickwell._tables import Tables
from tickwell.deephaven._sources import IS_GONE, Latest, Log, Source, reader_schema
from tickwell.deephaven._types import converted, schema_for

# Java takes no buffer of 2 GiB.
_BYTES_AT_ONCE = 16 << 20


class _Feed:
    """Adds a source's news to a blink table as each update cycle begins."""

    def __init__(self, name: str, source: Source, on_notice: OnNotice) -> None:
        self.is_attached = False
        self._name, self._on_notice = name, on_notice
        self._source: Source | None = source
        self._failure = ""
        self._outage: type[Notice] | None = None
        self._context = get_exec_ctx()
        self._schema = schema_for(source.schema)

    def blink_table(self) -> Table:
        definition = to_table(self._schema.empty_table()).definition
        return table_publisher(f"tickwell {self._name}", definition, self._flush, self.stop)[0]

    def stop(self, why: str = "it was closed") -> None:
        self._failure = self._failure or f"tickwell's {self._name} has stopped: {why}"
        # Java keeps the feed until it next collects garbage, and the source's files should not stay mapped till then.
        source, self._source = self._source, None
        if source:
            source.close()

    def _flush(self, publisher: TablePublisher) -> None:
        has_added = False
        if self.is_attached and (source := self._source):
            try:
                with self._context, liveness_scope():
                    for rows in self._rows(source):
                        publisher.add(to_table(converted(rows, self._schema)))
                        has_added = True
            except Exception as error:  # noqa: BLE001 (the table reports it)
                self.stop(f"{type(error).__name__}: {error}")
        # A failure would discard this cycle's rows, so it waits for the next.
        if self._failure and not has_added:
            publisher.publish_failure(Error(self._failure))

    def _rows(self, source: Source) -> Iterator[pa.Table]:
        known, self._outage = self._outage, None
        for item in source.news():
            if not isinstance(item, Notice):
                parts = 1 + item.get_total_buffer_size() // _BYTES_AT_ONCE
                step = 1 + len(item) // parts
                yield from (item.slice(first, step) for first in range(0, len(item), step))
            elif self._on_notice is None:
                raise item
            elif type(item) is not known:
                known = None
                self._on_notice(item)
            if isinstance(item, WriterDown):
                self._outage = type(item)


class TickingTable(Table):  # type: ignore[misc, unused-ignore]
    """An ordinary table that can also be closed. Releasing it does that too."""

    def __init__(self, feed: _Feed, shape: Callable[[Table], Table]) -> None:
        try:
            super().__init__(shape(feed.blink_table()).j_table)
        except BaseException:
            feed.stop()
            raise
        # Rows that came earlier would have blinked away unseen.
        feed.is_attached = True
        self._feed = feed

    def close(self) -> None:
        """Stops reading. The table and those made from it then fail, so that none passes for current."""
        self._feed.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def append(
    table: str,
    tables: str | os.PathLike[str] = DEFAULT_DIR,
    *,
    start: Start = "oldest",
    symbols: Symbols = None,
    columns: Columns = None,
    revisions: Literal["first", "all"] = "first",
    blink: bool = False,
    on_notice: OnNotice = None,
) -> TickingTable:
    """Every row of `table` in the folder `tables`. `start`, `symbols` and `columns` are as for `tickwell.open`.

    revisions: bars and windows as "first" published, as `tickwell.history` has them, or "all" their rows.
    blink: keep each row for one update cycle only. Aggregations still count them all.
    on_notice: is called with each overrun, restart and failure of the writer, which otherwise fail the table.
    """
    if revisions not in ("first", "all"):
        raise ValueError(f"`revisions` of a ticking table is 'first' or 'all', not {revisions!r}")
    folder = Tables(tables)
    known = reader_schema(folder.open(table)).names
    first_only = revisions == "first" and "revision" in known and any(key in known for key in _REVISION_KEYS)
    if first_only and columns is not None:
        columns = dict.fromkeys([*listed(columns), "revision"])
    reader = folder.open(table, start=start, symbols=symbols, columns=columns)
    feed = _Feed(table, Log(table, reader, folder.writer, first_only), on_notice)
    return TickingTable(feed, lambda rows: rows if blink else blink_to_append_only(rows))


def latest(
    table: str,
    tables: str | os.PathLike[str] = DEFAULT_DIR,
    *,
    symbols: Symbols = None,
    columns: Columns = None,
    on_notice: OnNotice = None,
) -> TickingTable:
    """The latest row of each instrument of `table` in the folder `tables`, as in `tickwell.Tables.view`.

    on_notice: is called when the writer is dead or hung. The table is then empty until it is back, and does not fail.
    """
    feed = _Feed(table, Latest(Tables(tables).view(table, symbols=symbols, columns=columns)), on_notice)
    return TickingTable(feed, _current)


def _current(changes: Table) -> Table:
    rows = changes.last_by("instrument").where(f"{IS_GONE} = false")
    return rows.view([name for name in changes.column_names if name != IS_GONE])
