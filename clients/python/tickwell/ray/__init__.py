"""Spreads `tickwell batch` over a Ray cluster. `docs/ray.md` describes it."""

try:
    import ray
except ImportError as missing:
    raise ImportError("`tickwell.ray` needs Ray: pip install 'tickwell[ray]'") from missing

import sys
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from tickwell._command import Command, Failed, Refused, StrPath, Tied, day, selection
from tickwell._options import listed
from tickwell.ray._gathered import gathered
from tickwell.ray._shared import shared
from tickwell.ray._task import Job, compute

__all__ = ["Failed", "Refused", "backfill"]


def backfill(
    config: StrPath = "tickwell.toml",
    *,
    start: date | str | None = None,
    end: date | str | None = None,
    symbols: str | Iterable[str] | None = None,
    store: StrPath | None = None,
    gather: bool = False,
    cpus: int = 1,
    retries: int = 3,
    binary: StrPath = "tickwell",
) -> list[str]:
    """Does what `tickwell batch` does, with a task for each set of tied instruments. Gives those that had data.

    gather: tasks write to their own disks, and send the files here to make a new store. Otherwise they share the store.
    cpus: of each task.
    retries: further tries for a task that fails or loses its worker.
    """
    names = [] if symbols is None else listed(symbols)
    if symbols is not None and not names:
        raise ValueError("`symbols` is empty; None means every instrument")
    if cpus < 1 or retries < 0:
        raise ValueError("`cpus` is at least 1, and `retries` at least 0")
    command, first, last = Command.of(binary, config), day(start), day(end)
    outline = command.outline(*selection(first, last, names))
    has_feeds = bool(outline.sets)
    if not has_feeds:
        outline = command.outline("--input", *selection(first, last, names))
    folder = outline.store if store is None else Path(store).absolute()

    with gathered(folder, command) if gather else shared(folder) as destination:
        job = Job(replace(command, threads=cpus), outline.fingerprint, has_feeds, first, last, destination)
        computed = _run(job, outline.sets, cpus, retries)
        if not computed:
            raise Refused("the input has no data of these instruments and dates")
    # Ranks need the bars of all the instruments, and labels read nothing but the store.
    if outline.tables["label"]:
        command.run("batch", "--stage=label", f"--store={folder}", *selection(first, last, computed), log=_say)
    return computed


def _run(job: Job, sets: list[Tied], cpus: int, retries: int) -> list[str]:
    # Ray tries again by itself when a worker or its node dies.
    task = ray.remote(num_cpus=cpus, max_retries=retries, retry_exceptions=[Failed])(compute)
    pending = [task.options(name=f"tickwell {tied.instruments[0]}").remote(job, tied) for tied in sets]
    computed: list[str] = []
    try:
        while pending:
            [done], pending = ray.wait(pending)
            result = ray.get(done)
            _say(*result.messages)
            job.destination.accept(result.receipt)
            computed += result.instruments
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, Failed | Refused):
            raise error.cause from None
        raise
    finally:
        _stop(pending)
    return sorted(computed)


def _stop(pending: list[Any]) -> None:
    """So that nothing is written after the caller has been told of a failure."""
    # Asking lets a task clear up, but does not reach workers that ignore SIGINT, as those started in the background do.
    for force, patience in [(False, 3), (True, None)]:
        for task in pending:
            ray.cancel(task, force=force)
        _, pending = ray.wait(pending, num_returns=len(pending), timeout=patience)


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
