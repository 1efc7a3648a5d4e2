"""What has happened in a live table since the last update cycle. Nothing here calls Java."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from tickwell._chunk import Chunk
from tickwell._errors import Error, Notice, WriterDead, WriterDown, WriterHung
from tickwell._reader import Reader
from tickwell._view import View

IS_GONE = "__tickwell_is_gone"

# In this time the default logs take 400,000 books a second, or more of other rows.
_BETWEEN_READS_SECONDS = 0.02

_IS_FIRST = (pc.field("revision") == 0) & ~pc.field("retracted")


class Source(Protocol):
    schema: pa.Schema

    def news(self) -> Iterator[pa.Table | Notice]:
        """In order. A writer that is down is among them for as long as it is. Errors are raised."""

    def close(self) -> None: ...


def reader_schema(reader: Reader) -> pa.Schema:
    return pa.table(Chunk(reader._native.read(0))).schema


def _arrow(chunk: Chunk, schema: pa.Schema) -> pa.Table:
    rows = pa.table(chunk)
    if rows.schema != schema:
        raise Error("its columns have changed; make the table again, and name `columns` to outlast changes to others")
    return rows


class Log:
    """Every row. A thread copies them out, since a log may hold less than one cycle's worth."""

    def __init__(self, name: str, reader: Reader, writer: Callable[[], str], first_only: bool) -> None:
        self.schema = reader_schema(reader)
        self._reader, self._writer, self._first_only = reader, writer, first_only
        self._unseen: deque[Chunk | Exception] = deque()
        self._reading, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, name=f"tickwell {name}", daemon=True)
        self._thread.start()

    def news(self) -> Iterator[pa.Table | Notice]:
        # Asked first, so that a writer's last rows come before its death.
        writer = self._writer()
        # A read stops short of a notice, and the rows go on after it.
        while self._read() and writer != "alive":
            pass
        chunks: list[Chunk] = []
        for _ in range(len(self._unseen)):
            item = self._unseen.popleft()
            if isinstance(item, Chunk):
                chunks.append(item)
                continue
            yield from self._joined(chunks)
            chunks = []
            if not isinstance(item, Notice):
                raise item
            yield item
        yield from self._joined(chunks)
        if writer != "alive":
            yield (WriterDead if writer == "dead" else WriterHung)(f"the writer is {writer}")

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _joined(self, chunks: list[Chunk]) -> Iterator[pa.Table]:
        if chunks:
            rows = pa.concat_tables(_arrow(chunk, self.schema) for chunk in chunks).combine_chunks()
            yield rows.filter(_IS_FIRST) if self._first_only else rows

    def _keep_reading(self) -> None:
        while not self._closed.wait(_BETWEEN_READS_SECONDS):
            self._read()

    def _read(self) -> bool:
        """Whether there may be more."""
        with self._reading:
            try:
                chunk = self._reader.read_chunk()
            except (Error, OSError) as event:
                self._unseen.append(event)
                return isinstance(event, Notice)
            if chunk:
                self._unseen.append(chunk)
            return bool(chunk)


class Latest:
    """The changes to each instrument's latest row, with the column `IS_GONE`. All are gone while the writer is down."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._outage: type[WriterDown] | None = None
        self._columns = pa.table(view.rows()).schema
        self.schema = self._columns.append(pa.field(IS_GONE, pa.bool_()))

    def news(self) -> Iterator[pa.Table | Notice]:
        try:
            changes = self._view.poll()
        except WriterDown as notice:
            yield notice
            if not self._outage:
                yield self._marked(self._view.rows(), is_gone=True)
            self._outage = type(notice)
            return
        # A dead writer's rows do not come back: the view has to have seen the next one's.
        if self._outage is WriterHung or (self._outage and changes):
            self._outage = None
            yield self._marked(self._view.rows(), is_gone=False)
        elif changes:
            parts = [(changes.added, False), (changes.modified, False), (changes.removed, True)]
            yield from (self._marked(chunk, is_gone) for chunk, is_gone in parts if chunk)

    def close(self) -> None:
        """It has no thread."""

    def _marked(self, chunk: Chunk, is_gone: bool) -> pa.Table:
        return _arrow(chunk, self._columns).append_column(IS_GONE, pa.repeat(is_gone, len(chunk)))
