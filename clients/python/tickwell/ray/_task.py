"""What runs on a worker."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Protocol

from tickwell._command import Command, Failed, NoData, Refused, Tied, selection


class Destination(Protocol):
    def check(self) -> None:
        """On a worker: refuses one that cannot write here."""

    def write(self, batch: Callable[[Path], object]) -> Path | None:
        """On a worker: runs `batch` on a store, and gives a receipt."""

    def accept(self, receipt: Path | None) -> None:
        """On the driver, for the one try of a task that succeeded."""


@dataclass(frozen=True)
class Job:
    command: Command
    fingerprint: str
    has_feeds: bool
    """The sets are then those of the configuration, and may have no input."""
    first: date | None
    last: date | None
    destination: Destination


@dataclass(frozen=True)
class Result:
    instruments: list[str]
    messages: list[str]
    receipt: Path | None


def compute(job: Job, tied: Tied) -> Result:
    try:
        return _compute(job, tied)
    except (Failed, Refused) as error:
        raise type(error)(f"{tied.instruments[0]}, on {socket.gethostname()}: {error}") from None


def _compute(job: Job, tied: Tied) -> Result:
    command, names, messages = job.command, tied.instruments, list[str]()

    def batch(symbols: list[str], *options: str) -> None:
        command.run("batch", *options, *selection(job.first, job.last, symbols), log=messages.append)

    job.destination.check()
    if command.outline().fingerprint != job.fingerprint:
        raise Refused(f"its tickwell, its {command.config} or the files that this names are not as on the driver")
    if tied.downloads:
        batch(tied.downloads, "--stage=ingest")
    # One `batch` passes over an instrument without input, but refuses it when it is named.
    if job.has_feeds:
        names = command.outline("--input", *selection(job.first, job.last, names)).instruments
    receipt = None
    try:
        if names:
            receipt = job.destination.write(lambda store: batch(names, "--stage=state,feature", f"--store={store}"))
    except NoData:
        names = []
    messages += [f"warning: the input has no data of {name}" for name in tied.instruments if name not in names]
    return Result(names, messages, receipt)
