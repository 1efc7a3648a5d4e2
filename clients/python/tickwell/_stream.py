import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Literal, TypeVar

from tickwell import _native
from tickwell._errors import Notice, WriterDown

Item = TypeVar("Item")
Wait = Literal["block", "backoff", "spin"]
OnNotice = Callable[[Notice], object] | None

# Python sees a signal or a cancellation only between two calls of the extension.
_LONGEST_WAIT_SECONDS = 0.05


@dataclass
class Waiter:
    """Waits for one source, and passes on its notices."""

    wait_once: Callable[[_native.Wait], bool]
    how: Wait
    on_notice: OnNotice
    # A failure lasts, and the callback hears of it once.
    _failure: type[Notice] | None = None

    def __post_init__(self) -> None:
        _native.Wait(self.how, 0)

    def take(self, poll: Callable[[], Item | None]) -> Item | None:
        while True:
            try:
                item = poll()
            except Notice as notice:
                self._tell(notice)
                if isinstance(notice, WriterDown):
                    return None
            else:
                if item is not None:
                    self._failure = None
                return item

    def wait(self, seconds: float) -> None:
        self._note(lambda: self._wait_briefly(seconds))

    async def wait_async(self) -> None:
        # Waiting takes no row, so cancelling it loses none.
        waited = asyncio.get_running_loop().run_in_executor(self._thread, self._wait_briefly, math.inf)
        with suppress(WriterDown):
            await waited
        self._note(waited.result)

    @cached_property
    def _thread(self) -> ThreadPoolExecutor:
        # In the loop's own pool, a few idle streams would keep the others waiting.
        return ThreadPoolExecutor(1, "tickwell")

    def _wait_briefly(self, seconds: float) -> bool:
        return self.wait_once(_native.Wait(self.how, min(max(seconds, 0), _LONGEST_WAIT_SECONDS)))

    def _note(self, is_ready: Callable[[], bool]) -> None:
        try:
            if not is_ready():
                self._failure = None
        except WriterDown as notice:
            self._tell(notice)

    def _tell(self, notice: Notice) -> None:
        if self.on_notice is None:
            raise notice
        if type(notice) is not self._failure:
            self._failure = type(notice) if isinstance(notice, WriterDown) else None
            self.on_notice(notice)


class Stream(Generic[Item]):
    """Something to poll, wait for, or loop over with `for` or `async for`. Waiting releases the GIL.

    A `Notice` is raised, or given to `on_notice` if there is one. Either way the stream goes on from where it was.
    """

    def __init__(self, poll: Callable[[], Item | None], waiter: Waiter) -> None:
        self._poll = poll
        self._waiter = waiter

    def poll(self) -> Item | None:
        """The next item, if it is there already."""
        return self._waiter.take(self._poll)

    def next(self, timeout: float | None = None) -> Item | None:
        """The next item, or None after `timeout` seconds without one."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while (item := self.poll()) is None:
            remaining = deadline - time.monotonic()
            self._waiter.wait(remaining)
            if remaining <= 0:
                break
        return item

    def __iter__(self) -> Iterator[Item]:
        return self

    def __next__(self) -> Item:
        while (item := self.poll()) is None:
            self._waiter.wait(math.inf)
        return item

    def __aiter__(self) -> AsyncIterator[Item]:
        return self

    async def __anext__(self) -> Item:
        # Or a busy table would starve the loop's other tasks.
        await asyncio.sleep(0)
        while (item := self.poll()) is None:
            await self._waiter.wait_async()
        return item
