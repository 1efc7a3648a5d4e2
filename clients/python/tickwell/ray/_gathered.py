"""Tasks that write to their own disks, and send the files to the driver's machine.

Sets of instruments have no partition or checkpoint in common, so a new store is just all their files together.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tickwell._command import Command, Refused
from tickwell.ray._shared import check_exchange

_PIECE_BYTES = 16 << 20


class _Receiver:
    def __init__(self, inbox: Path) -> None:
        self.inbox = inbox

    def sees_inbox(self) -> bool:
        return self.inbox.is_dir()

    def append(self, path: Path, piece: bytes) -> None:
        target = self.inbox / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("ab") as file:
            file.write(piece)
            file.flush()
            os.fdatasync(file)


@dataclass(frozen=True)
class Gathered:
    receiver: Any
    inbox: Path
    draft: Path

    def check(self) -> None:
        pass

    def write(self, batch: Callable[[Path], object]) -> Path:
        # Each try has a folder of its own in the inbox, so the half that a killed one has sent is never used.
        receipt = Path(os.urandom(16).hex())
        with tempfile.TemporaryDirectory(prefix="tickwell-backfill-") as name:
            batch(Path(name))
            for path in _files(Path(name)):
                with Path(name, path).open("rb") as file:
                    while piece := file.read(_PIECE_BYTES):
                        ray.get(self.receiver.append.remote(receipt / path, piece))
        return receipt

    def accept(self, receipt: Path | None) -> None:
        if receipt:
            for path in _files(self.inbox / receipt):
                (self.draft / path).parent.mkdir(parents=True, exist_ok=True)
                (self.inbox / receipt / path).replace(self.draft / path)


@contextmanager
def gathered(store: Path, command: Command) -> Iterator[Gathered]:
    """The store appears only when every task has succeeded."""
    if os.path.lexists(store):
        raise Refused(f"`gather` makes a new store, and {store} exists: name another as `store`")
    store.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".backfill-", dir=store.parent) as name:
        check_exchange(Path(name), store)
        inbox, draft = Path(name, "inbox"), Path(name, "draft")
        inbox.mkdir()
        draft.mkdir()
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        receiver = ray.remote(num_cpus=0, scheduling_strategy=here)(_Receiver).remote(inbox)
        try:
            if not ray.get(receiver.sees_inbox.remote()):
                raise Refused(f"the driver's Ray node does not see {store.parent}: run the driver on a node, as a job")
            yield Gathered(receiver, inbox, draft)
        finally:
            ray.kill(receiver)
        draft.rename(store)
    command.run("views", f"--store={store}")


def _files(store: Path) -> list[Path]:
    """Those at the top describe the whole store, and are made anew."""
    return [path.relative_to(store) for path in store.glob("*/**/*") if path.is_file()]
