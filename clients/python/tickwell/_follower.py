from dataclasses import dataclass

from tickwell import _native
from tickwell._chunk import Chunk
from tickwell._stream import OnNotice, Stream, Wait, Waiter


@dataclass(frozen=True)
class Message:
    """All the rows that one message from a venue gave."""

    event_id: int
    rows: dict[str, Chunk]
    """By table. It has each that is followed, if only with no rows."""


class Follower(Stream[Message]):
    """Several tables as one stream of whole messages."""

    def __init__(self, native: _native.Follower, tables: list[str], wait: Wait, on_notice: OnNotice) -> None:
        def poll() -> Message | None:
            if (message := native.poll()) is None:
                return None
            event_id, rows = message
            return Message(event_id, dict(zip(tables, map(Chunk, rows), strict=True)))

        super().__init__(poll, Waiter(native.wait, wait, on_notice))
