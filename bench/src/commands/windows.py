"""Each kind of window, of streams and of formulas, in a `batch` that stores next to nothing."""

from collections.abc import Iterator

import market
from measure import Row, Site

STREAM_WINDOWS = [
    "TIME_WINDOW(event_time, '1m')",
    "TIME_WINDOW(event_time, '1h', '10s')",
    "SESSION_WINDOW(event_time, '1s')",
    "COUNT_WINDOW(100)",
    "COUNT_WINDOW(10000, 100)",
    "STATE_WINDOW(floor(price))",
    "EVENT_WINDOW(size > 5, size < 0.005)",
]

FORMULAS = [
    "rolling_std(price, 10_000)",
    'rolling_std(price, "1h")',
    'rolling_max(price, "1h")',
    "rolling_corr(price, size, 10_000)",
    'ema(price, "1h")',
    'lag(price, "1h")',
    "rolling_median(price, 10_000)",
    'rolling_entropy(price, "1h")',
    "rolling_rank_corr(price, size, 100)",
]


def rows(site: Site) -> Iterator[Row]:
    trades = market.binance(market.trades(500_000, market.DAY))
    path = market.write_csv(trades, site.folder / "COIN0USDT-aggTrades-2024-03-18.csv")
    kept = '[store]\ntables = ["kept"]\n[[stream]]\nname = "kept"\n'

    def stream(window: str) -> str:
        return f'{kept}sql = "SELECT sum(size), max(price) FROM cdm_trade_enriched GROUP BY symbol, {window}"'

    def feature(formula: str) -> str:
        definition = f"[[feature]]\nname = 'x'\ninput = 'cdm_trade_enriched'\nformula = '{formula}'"
        return f'{kept}sql = "SELECT x FROM cdm_trade_enriched_features WHERE x < -2"\n{definition}'

    site.configure(f'{kept}sql = "SELECT price FROM cdm_trade_enriched WHERE size < 0"')
    least = site.batch(path)
    for window in STREAM_WINDOWS:
        site.configure(stream(window))
        yield Row(f"`{window}`, 500k trades", site.batch(path), "The same `batch` with a filter alone", least)
        assert len(site.stored("kept").collect()) > 10, window
    site.configure(feature("price + 1"))
    least = site.batch(path)
    for formula in FORMULAS:
        site.configure(feature(formula))
        yield Row(f"`{formula}`, 500k trades", site.batch(path), "The same `batch` with `price + 1`", least)
