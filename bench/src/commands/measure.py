"""Running things, and what they cost."""

import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec

import polars as pl

# What is quick is repeated, and the least counts.
ROUNDS = 5
ENOUGH_SECONDS = 0.15

P = ParamSpec("P")


@dataclass(frozen=True, order=True)
class Cost:
    """In seconds. `cpu` is user and system time, of all threads."""

    cpu: float
    wall: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cpu + other.cpu, self.wall + other.wall)


@dataclass(frozen=True)
class Row:
    what: str
    ours: Cost
    floor: str
    least: Cost

    @property
    def ratio(self) -> float:
        return self.ours.cpu / self.least.cpu


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def once(work: Callable[[], object], cpu: Callable[[], float] = time.process_time) -> Cost:
    cpu_before, started = cpu(), time.perf_counter()
    work()
    return Cost(cpu() - cpu_before, time.perf_counter() - started)


def least_of(attempt: Callable[[], Cost]) -> Cost:
    costs: list[Cost] = []
    while len(costs) < ROUNDS and sum(cost.cpu for cost in costs) < ENOUGH_SECONDS:
        costs.append(attempt())
    return min(costs)


def timed(work: Callable[P, object], *args: P.args, **options: P.kwargs) -> Cost:
    """Of a call in this process."""
    return least_of(lambda: once(lambda: work(*args, **options)))


@dataclass(frozen=True)
class Site:
    program: Path
    folder: Path
    tables: Path

    def configure(self, text: str) -> None:
        (self.folder / "tickwell.toml").write_text(f'{text}\n[tables]\ndir = "{self.tables}"\n')

    @contextmanager
    def started(self, *args: str | Path, output: int = subprocess.PIPE) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(
            ["tickwell", *args],
            executable=self.program,
            cwd=self.folder,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def call(self, *args: str | Path, may_fail: bool = False) -> None:
        with self.started(*args, output=subprocess.DEVNULL) as process:
            errors = process.communicate()[1]
        assert process.returncode == 0 or (may_fail and process.returncode == 1), f"{args}: {errors}"

    def timed(self, *args: str | Path, afresh: str | None = None, may_fail: bool = False) -> Cost:
        """Of a command. The folder `afresh` is removed before each round."""

        def attempt() -> Cost:
            if afresh:
                shutil.rmtree(self.folder / afresh, ignore_errors=True)
            return once(lambda: self.call(*args, may_fail=may_fail), children_cpu)

        return least_of(attempt)

    def batch(self, *args: str | Path) -> Cost:
        return self.timed("batch", "--venue", "binance-usdm", *args, afresh="store")

    def stored(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder / "store" / table, hive_partitioning=True)

    def written(self, rows: pl.DataFrame) -> Cost:
        """What Polars takes to write them as Parquet, with the store's codec."""
        return timed(rows.write_parquet, self.folder / "floor.parquet", compression="snappy")


def bars_only(interval: str) -> str:
    return f'[[bar]]\ntype = "time"\ninterval = "{interval}"\n[store]\ntables = ["cdm_time_bars"]\n'
