import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tickwell import _native
from tickwell._options import Ids, Symbol
from tickwell._stream import OnNotice, Stream, Wait, Waiter

_LEVEL = np.dtype([("price", "f8"), ("size", "f8")])


@dataclass(frozen=True, eq=False)
class Book:
    """A copy of one instrument's book after a whole message. The sides have `price` and `size`, best first."""

    event_id: int
    event_time: np.datetime64
    update_id: int
    bids: NDArray[np.void]
    asks: NDArray[np.void]
    bids_known_to: float | None
    """The price beyond which levels may be missing, if the venue cut its snapshot off."""
    asks_known_to: float | None


class Books(Stream[int]):
    """Full books, as a stream of the ids of the instruments whose book has changed, appeared or become invalid.

    The books move on only as the stream is read.
    """

    def __init__(self, native: _native.Books, ids: Ids, wait: Wait, on_notice: OnNotice) -> None:
        super().__init__(native.poll, Waiter(native.wait, wait, on_notice))
        self._native = native
        self._ids = ids

    def book(self, symbol: Symbol, depth: int = sys.maxsize) -> Book | None:
        """The book to `depth` levels a side, if it is known and valid. Raises `WriterDown` rather than give an old one."""
        return self._copy(symbol, depth, however_old=False)

    def last_known(self, symbol: Symbol, depth: int = sys.maxsize) -> Book | None:
        """The same whatever the writer's state: for tools, not for trading."""
        return self._copy(symbol, depth, however_old=True)

    def _copy(self, symbol: Symbol, depth: int, however_old: bool) -> Book | None:
        if (book := self._native.book(self._ids.one(symbol), depth, however_old)) is None:
            return None
        event_id, time_ns, update_id, ((bids, bids_to), (asks, asks_to)) = book
        time = np.datetime64(time_ns, "ns")
        return Book(
            event_id, time, update_id, np.frombuffer(bids, _LEVEL), np.frombuffer(asks, _LEVEL), bids_to, asks_to
        )
