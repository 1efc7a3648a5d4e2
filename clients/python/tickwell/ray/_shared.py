"""Tasks that write straight into one store, and the proof that they can."""

import ctypes
import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tickwell._command import Refused

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_WAY_OUT = "With `gather=True` the nodes need share no store"


@dataclass(frozen=True)
class Shared:
    probe: Path
    """A folder in the store, which the driver keeps locked."""

    def check(self) -> None:
        store = self.probe.parent
        if not self.probe.is_dir():
            raise Refused(f"it does not see the driver's store at {store}. {_WAY_OUT}")
        try:
            with _locked(self.probe, fcntl.LOCK_SH):
                raise Refused(f"it does not see the driver's locks in {store}. {_WAY_OUT}")
        except BlockingIOError:
            check_exchange(self.probe, store)

    def write(self, batch: Callable[[Path], object]) -> None:
        batch(self.probe.parent)

    def accept(self, receipt: Path | None) -> None:
        pass


@contextmanager
def shared(store: Path) -> Iterator[Shared]:
    is_new = not store.exists()
    store.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".backfill-", dir=store) as name:
            # Workers may be of another user, who can write to the store.
            probe = store / Path(name).name
            probe.chmod(store.stat().st_mode)
            check_exchange(probe, store)
            with _locked(probe, fcntl.LOCK_EX):
                yield Shared(probe)
    finally:
        if is_new and not any(store.iterdir()):
            store.rmdir()


def check_exchange(folder: Path, store: Path) -> None:
    """A commit that replaces rows needs it, so without it only the rerun of a task would fail."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        one, other = Path(name, "one"), Path(name, "other")
        one.mkdir()
        (other / "mark").mkdir(parents=True)
        ctypes.CDLL(None).renameat2(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)
        if not (one / "mark").exists():
            raise Refused(
                f"the file system of {store} cannot exchange two folders, which a store needs. "
                "Put the store on a local disk of the driver, and pass `gather=True`"
            )


@contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    """The store locks folders too, and some file systems share only the locks of files."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
