"""Runs one stage over some days, so that the store ends as one `batch` over all the days would leave it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from logging import Logger
from pathlib import Path

from tickwell._command import Command, Failed, NoData, selection
from tickwell._store import _values

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Stages:
    command: Command
    origin: date
    """The first partition."""

    def run(self, stage: str, first: date, last: date, logger: Logger) -> None:
        def log(line: str) -> None:
            (logger.warning if line.startswith("warning") or " WARN " in line else logger.info)(line)

        if stage == "ingest":
            # A day's rows depend on all the files before it. Unlike `ingest`, `batch` goes on past a hole.
            self.command.run("batch", "--stage=ingest", *selection(self.origin, last), log=log)
            self._check_published(last)
        else:
            self._compute(stage, selection(first, last), log)
            self._fill_gaps(stage, first, last, log)

    def _check_published(self, day: date) -> None:
        """A day's files come out during the next. One that was missing the day before too is not waited for."""
        if day < datetime.now(UTC).date() - _DAY:
            return
        urls = self._missing(day)
        if day > self.origin:
            urls -= {url.replace(str(day - _DAY), str(day)) for url in self._missing(day - _DAY)}
        if urls:
            raise Failed(f"not published yet: {', '.join(sorted(url.rpartition('/')[2] for url in urls))}")

    def _missing(self, day: date) -> set[str]:
        return set(self.command.run("ingest", "--dry-run", *selection(day, day)).splitlines())

    def _compute(self, stage: str, options: list[str], log: Callable[[str], None]) -> None:
        try:
            self.command.run("batch", f"--stage={stage}", *options, log=log)
        except NoData:
            log("warning: the input has no data for these days, so they have no rows")

    def _fill_gaps(self, stage: str, first: date, last: date, log: Callable[[str], None]) -> None:
        """Days without input get their gap's event and their filled bars only when the input is seen to go on."""
        outline = self.command.outline()
        gaps = _gaps_before(outline.store, outline.tables[stage], first, last)
        # The appliance may have archived others here.
        names = gaps and gaps.keys() & self.command.outline("--input", *selection(first, last)).instruments
        if names and (start := max(self.origin, min(gaps[name] for name in names))) < first:
            log(f"rows resume after a gap, so the days from {start} are computed again")
            self._compute(stage, selection(start, last, sorted(names)), log)


def _gaps_before(store: Path, tables: list[str], first: date, last: date) -> dict[str, date]:
    """The instruments whose rows resume in these days, each with the first day of its gap."""
    stored = defaultdict[str, set[date]](set)
    for table in filter(Path.is_dir, (store / table for table in tables)):
        for venue, symbols in _values(str(table), "venue"):
            for symbol, dates in _values(symbols, "symbol"):
                stored[f"{venue}:{symbol}"].update(date.fromisoformat(day) for day, _ in _values(dates, "date"))
    gaps = {}
    for name, days in stored.items():
        before = max((day for day in days if day < first), default=first)
        if before < first - _DAY and any(first <= day <= last for day in days):
            gaps[name] = before + _DAY
    return gaps
