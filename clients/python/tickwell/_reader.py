import sys

import numpy as np
from numpy.typing import NDArray

from tickwell import _native
from tickwell._chunk import Chunk
from tickwell._options import Ids, Symbol
from tickwell._stream import OnNotice, Stream, Wait, Waiter


def _only_row(rows: _native.Rows) -> np.void | None:
    return rows.numpy()[0] if rows else None


class Reader(Stream[np.void]):
    """One table's log, as a stream of rows."""

    def __init__(self, native: _native.Reader, ids: Ids, wait: Wait, on_notice: OnNotice) -> None:
        super().__init__(lambda: _only_row(native.read(1)), Waiter(native.wait, wait, on_notice))
        self._native = native
        self._ids = ids

    def read(self, max_rows: int | None = None) -> NDArray[np.void]:
        """As `read_chunk`, as a structured array."""
        return self.read_chunk(max_rows).to_numpy()

    def read_chunk(self, max_rows: int | None = None) -> Chunk:
        """The unread rows that are there now, up to the next notice. It never waits."""
        return self.chunks(sys.maxsize if max_rows is None else max_rows).poll() or Chunk(self._native.read(0))

    def chunks(self, max_rows: int = 4096) -> Stream[Chunk]:
        """The same rows as a stream of chunks, none of them empty."""
        if max_rows < 1:
            raise ValueError("`max_rows` must be at least 1")
        return Stream(lambda: Chunk(self._native.read(max_rows)) or None, self._waiter)

    def latest(self, symbol: Symbol) -> np.void | None:
        """The instrument's current row, if it has one. Raises `WriterDown` or `Restarted` rather than give an old one."""
        return _only_row(self._native.latest(self._ids.one(symbol), however_old=False))

    def last_known(self, symbol: Symbol) -> np.void | None:
        """The instrument's last row, however old: for tools, not for trading."""
        return _only_row(self._native.latest(self._ids.one(symbol), however_old=True))

    @property
    def position(self) -> dict[int, int]:
        """By shard, the sequence number of the next row. As `start`, it goes on from here."""
        return self._native.position()
