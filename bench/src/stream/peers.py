"""The peers of `stream_window`. For each line that names one, prints its nanoseconds a row and all its windows.

Each has several ways to write the query, and the fastest counts.
"""

import json
import sys
import time
from datetime import datetime, timedelta

import csp
import duckdb
import numpy as np

SECOND = 1_000_000_000
FILL = np.dtype([("time", "i8"), ("price", "f8"), ("size", "f8"), ("direction", "i8")])

Timing = tuple[float, list[float]]


def flat(seconds: np.ndarray, *values: np.ndarray) -> list[float]:
    return [float(value) for value in np.column_stack([seconds, *values])[np.argsort(seconds)].ravel()]


def with_duckdb(fills: np.ndarray) -> Timing:
    database = duckdb.connect(config={"threads": 1})
    database.register("columns", {name: np.ascontiguousarray(fills[name]) for name in FILL.names or ()})
    # Loading the table is not counted.
    database.execute("CREATE TABLE fills AS FROM columns")

    def timed(buys: str) -> Timing:
        started = time.perf_counter_ns()
        result = database.sql(
            f"SELECT time // {SECOND}, sum(size), max(price), {buys} FROM fills GROUP BY 1"
        ).fetchnumpy()
        return (time.perf_counter_ns() - started) / len(fills), flat(*map(np.asarray, result.values()))

    return min(map(timed, ["count(*) FILTER (direction = 1)", "count_if(direction = 1)", "sum((direction = 1)::INT)"]))


def with_csp(fills: np.ndarray, counts_feeding: bool) -> Timing:
    first, last = (int(fills["time"][place]) // SECOND for place in (0, -1))
    start, second, instant = datetime(1970, 1, 1) + timedelta(seconds=first), timedelta(seconds=1), timedelta(0, 0, 1)
    # Its windows include their end and not their start, and a reset must fall between one and the next row.
    # Of rows with one time it would keep the last, so they are put a nanosecond apart.
    ranks = np.arange(len(fills)) - np.searchsorted(fills["time"], fills["time"])
    times = (fills["time"] + 2_000 + ranks).astype("datetime64[ns]")
    columns = [np.ascontiguousarray(fills[name]) for name in ("size", "price")] + [(fills["direction"] == 1) * 1.0]

    def graph(way: str) -> None:
        timer, functions = csp.timer(second), [csp.stats.sum, csp.stats.max, csp.stats.sum]
        extent = (
            {"interval": second, "min_window": timedelta()} if way == "window" else {"reset": csp.delay(timer, instant)}
        )
        for place, (function, values) in enumerate(zip(functions, columns, strict=True)):
            column = csp.curve(float, (times, values))
            if way == "feeding":
                csp.add_graph_output(place, column, tick_count=1)
            else:
                csp.add_graph_output(place, function(column, trigger=timer, **extent))

    def timed(way: str) -> tuple[float, list[np.ndarray]]:
        started = time.perf_counter_ns()
        result = csp.run(graph, way, starttime=start, endtime=second * (last + 1 - first), output_numpy=True)
        return (time.perf_counter_ns() - started) / len(fills), [result[place][1] for place in range(3)]

    feeding = 0 if counts_feeding else timed("feeding")[0]
    whole, results = min(timed("window"), timed("reset"), key=lambda timing: timing[0])
    has_rows = ~np.isnan(results[1])
    return whole - feeding, flat(np.arange(first, last + 1)[has_rows], *(values[has_rows] for values in results))


def main() -> None:
    fills = np.fromfile(sys.argv[1], dtype=FILL)
    for name in map(str.strip, sys.stdin):
        print(json.dumps(with_duckdb(fills) if name == "duckdb" else with_csp(fills, name == "csp, fed")), flush=True)


if __name__ == "__main__":
    main()
