"""Calls the `tickwell` binary, which alone knows what a configuration means."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from tickwell._errors import Error

StrPath = str | os.PathLike[str]

_TETHER = Path(__file__).with_name("_tether.py")
_WRONG_CALL = 2
_NO_DATA = "error: the input has no data of these instruments"


class Failed(Error):
    """The binary failed or was killed. Another try may succeed."""


class Refused(Error):
    """The call, the configuration or the machine is wrong, so another try would fail too."""


class NoData(Refused):
    """The input has nothing of these instruments and days."""


@dataclass(frozen=True)
class Tied:
    """Instruments that features or groups tie together, or one alone."""

    instruments: list[str]
    downloads: list[str]
    """Those whose history has to be downloaded for them."""


@dataclass(frozen=True)
class Outline:
    fingerprint: str
    store: Path
    start: date | None
    end: date | None
    tables: dict[str, list[str]]
    """By stage."""
    sets: list[Tied]

    @property
    def instruments(self) -> list[str]:
        return [name for tied in self.sets for name in tied.instruments]


@dataclass(frozen=True)
class Command:
    binary: str
    config: Path
    threads: int | None = None

    @classmethod
    def of(cls, binary: StrPath, config: StrPath) -> "Command":
        """It runs later, by when the working directory may be another. A bare name is looked up only then."""
        name = os.fspath(binary)
        return cls(os.path.abspath(name) if os.sep in name else name, Path(config).absolute())

    def run(self, *arguments: str, log: Callable[[str], object] = lambda line: None) -> str:
        """Gives its output, and passes `log` each line of its messages. It never outlives the caller."""
        program = shutil.which(self.binary)
        if program is None:
            raise Refused(f"there is no program `{self.binary}`: install tickwell, or give its path as `binary`")
        with subprocess.Popen(
            [sys.executable, "-I", "-S", _TETHER, str(os.getpid()), program, *arguments, f"--config={self.config}"],
            env=os.environ | ({"RAYON_NUM_THREADS": str(self.threads)} if self.threads else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as run:
            try:
                output, said = _wait(run)
            finally:
                run.kill()
        if run.returncode == _WRONG_CALL:
            raise (NoData if _NO_DATA in said else Refused)(said)
        if run.returncode < 0:
            raise Failed(f"tickwell {arguments[0]} ended on a signal: {signal.strsignal(-run.returncode)}\n{said}")
        if run.returncode > 0:
            raise Failed(said)
        for line in filter(None, said.splitlines()):
            log(line)
        return output

    def outline(self, *options: str) -> Outline:
        found = json.loads(self.run("validate", "--json", *options))
        start, end = day(found["start_date"]), day(found["end_date"])
        sets = [Tied(tied["instruments"], tied["downloads"]) for tied in found["sets"]]
        return Outline(found["fingerprint"], Path(found["store"]), start, end, found["tables"], sets)


def _wait(run: "subprocess.Popen[str]") -> tuple[str, str]:
    # Ray cancels a task with an exception that cannot break into a system call.
    while True:
        with suppress(subprocess.TimeoutExpired):
            output, said = run.communicate(timeout=0.2)
            return output, said.strip()


def day(value: date | str | None) -> date | None:
    if isinstance(value, datetime):
        raise TypeError(f"expected a date such as 2024-10-18, not the time {value}")
    return date.fromisoformat(value) if isinstance(value, str) else value


def selection(start: date | None, end: date | None, symbols: Iterable[str] = ()) -> list[str]:
    """As options."""
    dates = [f"--{name}-date={value}" for name, value in (("start", start), ("end", end)) if value]
    return dates + [f"--symbol={symbol}" for symbol in symbols]
