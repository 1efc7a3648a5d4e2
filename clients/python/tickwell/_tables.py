import os
from collections.abc import Iterable
from typing import Literal

from tickwell import _native
from tickwell._books import Books
from tickwell._chunk import Chunk
from tickwell._follower import Follower
from tickwell._options import Columns, Ids, Origin, Selection, Start, Symbol, Symbols, listed
from tickwell._reader import Reader
from tickwell._stream import OnNotice, Wait
from tickwell._view import View


class Tables:
    """A folder of tables, whether or not its writer is running."""

    def __init__(self, folder: str | os.PathLike[str] = _native.DEFAULT_DIR) -> None:
        # Readers look in the folder again after each restart, by when the working directory may be another.
        self._native = _native.Tables(os.path.abspath(folder))
        self._ids = Ids(self._native)

    def names(self) -> list[str]:
        """The tables' names, sorted."""
        return self._native.names()

    def writer(self) -> Literal["alive", "hung", "dead"]:
        """The state of the worst shard."""
        return self._native.writer()

    def instruments(self) -> Chunk:
        """The last description of every instrument."""
        return Chunk(self._native.instruments())

    def instrument(self, symbol: Symbol) -> _native.Instrument:
        """One instrument, which turns prices and sizes into exact integers. This lists the folder, so keep it."""
        return self._native.instrument(self._ids.one(symbol))

    def safe_to_act(self, symbol: Symbol) -> bool:
        """Whether the writer is alive, the book valid, the venue trading the instrument, and its feed on time."""
        return self.why_unsafe(symbol) is None

    def why_unsafe(self, symbol: Symbol) -> str | None:
        """The reason if the instrument is not safe to act on."""
        return self._native.why_unsafe(self._ids.one(symbol))

    def open(
        self,
        table: str,
        *,
        start: Start = "oldest",
        symbols: Symbols = None,
        columns: Columns = None,
        wait: Wait = "block",
        on_notice: OnNotice = None,
    ) -> Reader:
        """Reads a table's log. See `tickwell.open`."""
        selection = Selection.of(table, self._ids.filter(symbols), columns)
        return Reader(_native.Reader(self._native, selection, Origin.of(start)), self._ids, wait, on_notice)

    def follow(
        self,
        tables: Iterable[str],
        *,
        start: Start = "newest",
        symbols: Symbols = None,
        wait: Wait = "block",
        on_notice: OnNotice = None,
    ) -> Follower:
        """Reads several tables, a whole message at a time. `start` is "oldest", "newest" or a time."""
        names, ids, origin = list(dict.fromkeys(listed(tables))), self._ids.filter(symbols), Origin.of(start)
        if origin.sequence is not None or origin.position:
            raise ValueError("each table has its own sequence numbers; start several at a time instead")
        selections = [Selection(name, ids, None) for name in names]
        return Follower(_native.Follower(self._native, selections, origin), names, wait, on_notice)

    def view(
        self,
        table: str,
        *,
        symbols: Symbols = None,
        columns: Columns = None,
        wait: Wait = "block",
        on_notice: OnNotice = None,
    ) -> View:
        """Follows the latest row of each instrument in a table."""
        return View(
            _native.View(self._native, Selection.of(table, self._ids.filter(symbols), columns)), wait, on_notice
        )

    def books(self, symbols: Symbols = None, *, wait: Wait = "block", on_notice: OnNotice = None) -> Books:
        """Keeps full books, from `cdm_lob_incremental`."""
        return Books(_native.Books(self._native, self._ids.filter(symbols)), self._ids, wait, on_notice)


def open(
    table: str,
    tables: str | os.PathLike[str] = _native.DEFAULT_DIR,
    *,
    start: Start = "oldest",
    symbols: Symbols = None,
    columns: Columns = None,
    wait: Wait = "block",
    on_notice: OnNotice = None,
) -> Reader:
    """Reads the log of `table` in the folder `tables`.

    start: "oldest", "newest", a sequence number, the first `recv_time` wanted, or an earlier reader's `position`.
    symbols: the instruments wanted. Others' rows are passed over without being copied.
    columns: those wanted besides the common ones. The rows then keep their type when the table gains columns.
    wait: "block" sleeps until woken, "backoff" polls less and less often, and "spin" takes a core.
    on_notice: is called with each overrun, restart and failure of the writer, which are otherwise raised.
    """
    return Tables(tables).open(table, start=start, symbols=symbols, columns=columns, wait=wait, on_notice=on_notice)
