"""Times every command and Python call beside a floor, and prints a Markdown table with the farthest from it first."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import appliance
import importers
import labels
import outputs
import shapes
import windows
from measure import Row, Site

GROUPS = {module.__name__: module.rows for module in (appliance, importers, labels, outputs, shapes, windows)}


def line(row: Row) -> str:
    times = (
        f"{seconds * 1e3:,.{0 if seconds >= 0.1 else 1}f}" for seconds in (row.ours.wall, row.ours.cpu, row.least.cpu)
    )
    return f"| {row.what} | {' | '.join(times)} | {row.ratio:.1f}× | {row.floor} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the tickwell binary")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder and leave it, for a profiler")
    args = parser.parse_args()
    # Polars reads it at its first query. More threads would add their spinning to the floors.
    os.environ["POLARS_MAX_THREADS"] = "1"
    target = Path(__file__).resolve().parents[3] / "target"
    target.mkdir(exist_ok=True)
    rows = []
    for group in args.only:
        with tempfile.TemporaryDirectory(dir=target) as scratch, tempfile.TemporaryDirectory(dir="/dev/shm") as shared:
            folder = (args.keep or Path(scratch)).resolve() / group
            folder.mkdir(parents=True)
            for row in GROUPS[group](Site(args.program.resolve(), folder, Path(shared))):
                print(line(row), file=sys.stderr)
                rows.append(row)
    print("| What | Wall, ms | CPU, ms | Floor's CPU, ms | Ratio | Floor |\n|---|---|---|---|---|---|")
    print(*map(line, sorted(rows, key=lambda row: -row.ratio)), sep="\n")


main()
