"""The peers of `features_20`. For each line that names one, prints its nanoseconds a row and its last results."""

import json
import sys
import time
from datetime import datetime, timedelta
from typing import Literal

import csp
import numpy as np
import polars as pl

WINDOWS = [20, 100, 1_000, 10_000]

Timing = tuple[float, list[float]]


def with_polars(prices: np.ndarray) -> Timing:
    price = pl.col("price")
    rolling = [price.rolling_mean, price.rolling_std, price.rolling_min, price.rolling_max]
    columns = [function(window) for function in rolling for window in WINDOWS]
    columns += [price.ewm_mean(span=window, adjust=False) for window in WINDOWS]
    query = pl.LazyFrame({"price": prices}).select(column.alias(str(place)) for place, column in enumerate(columns))

    def timed(engine: Literal["in-memory", "streaming"]) -> Timing:
        started = time.perf_counter_ns()
        result = query.collect(engine=engine)
        return (time.perf_counter_ns() - started) / len(prices), list(result.row(-1))

    return min(timed("in-memory"), timed("streaming"))


def with_csp(prices: np.ndarray) -> Timing:
    start = datetime(2024, 1, 1)
    times = np.datetime64(start, "ns") + np.arange(len(prices)) * np.timedelta64(1, "ms")

    def graph(has_statistics: bool) -> None:
        price = csp.curve(float, (times, prices))
        columns = [price]
        if has_statistics:
            rolling = [csp.stats.mean, csp.stats.stddev, csp.stats.min, csp.stats.max]
            columns = [function(price, window) for function in rolling for window in WINDOWS]
            columns += [csp.stats.ema(price, span=float(window), adjust=False) for window in WINDOWS]
        for place, column in enumerate(columns):
            csp.add_graph_output(place, column, tick_count=1)

    def timed(has_statistics: bool) -> Timing:
        started = time.perf_counter_ns()
        result = csp.run(graph, has_statistics, starttime=start, endtime=timedelta(days=1))
        return (time.perf_counter_ns() - started) / len(prices), [result[place][-1][1] for place in range(len(result))]

    # Feeding the rows in is not counted.
    (feeding, _), (whole, last) = timed(False), timed(True)
    return whole - feeding, last


def main() -> None:
    prices = np.fromfile(sys.argv[1])
    for name in sys.stdin:
        print(json.dumps({"polars": with_polars, "csp": with_csp}[name.strip()](prices)), flush=True)


if __name__ == "__main__":
    main()
