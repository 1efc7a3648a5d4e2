from dataclasses import dataclass

from tickwell import _native
from tickwell._chunk import Chunk
from tickwell._stream import OnNotice, Stream, Wait, Waiter


@dataclass(frozen=True)
class Changes:
    """What became of the latest rows since the last look. An instrument has one change at most."""

    added: Chunk
    modified: Chunk
    previous: Chunk
    """The rows of `modified` as the view last gave them, in the same order."""
    removed: Chunk


class View(Stream[Changes]):
    """The latest row of each instrument in one table, as a stream of changes. The first has them all as added."""

    def __init__(self, native: _native.View, wait: Wait, on_notice: OnNotice) -> None:
        def poll() -> Changes | None:
            parts = native.poll()
            return None if parts is None else Changes(*map(Chunk, parts))

        super().__init__(poll, Waiter(native.wait, wait, on_notice))
        self._native = native

    def rows(self) -> Chunk:
        """Every row, as of the last changes given."""
        return Chunk(self._native.rows())
