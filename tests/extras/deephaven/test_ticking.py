import importlib
import signal
import sys
import threading
from collections import defaultdict
from fractions import Fraction
from pathlib import Path

import pytest
from deephaven import agg
from deephaven.execution_context import get_exec_ctx
from deephaven.liveness_scope import liveness_scope
from deephaven.update_graph import exclusive_lock
from looking import Failure, rows, ticks_to, types
from support import BOOKS, QUOTES, START_MS, TRADES, Capture, eventually

import tickwell
from tickwell.deephaven import append, latest

BARS = "cdm_time_bars"
SHORT_LOGS = "[tables]\nrows = 64\n"


def between_cycles():
    return exclusive_lock(get_exec_ctx().update_graph)


def reading_threads():
    return [thread.name for thread in threading.enumerate() if thread.name.startswith("tickwell")]


def ignore(notice):
    pass


@pytest.mark.parametrize("blink", [False, True])
def test_an_aggregation_ticks_to_the_totals_of_the_wanted_symbols(site, blink):
    symbols = ["BTCUSDT", "ETHUSDT", "SOLUSDT"]
    site.publish(Capture(*symbols))
    with between_cycles():
        trades = append(TRADES, site.tables, symbols=symbols[:2], blink=blink, on_notice=ignore)
        sums = [agg.count_("trades"), agg.sum_(["size", "notional"]), agg.max_("price")]
        totals = trades.agg_by(sums, "symbol").sort("symbol")
    assert trades.is_blink == blink

    fills = defaultdict(list)
    for round in range(3):
        capture = Capture(*symbols)
        for number in range(600):
            # Binary fractions, so that the sums are exact in any order.
            symbol, price, size = symbols[number % 3], 100 + round + Fraction(number % 7, 4), Fraction(1 + number, 8)
            capture.buy(symbol, str(float(price)), str(float(size)))
            fills[symbol].append((price, size))
        site.publish(capture)
        expected = [
            (symbol, len(its), sum(size for _, size in its), sum(price * size for price, size in its), max(its)[0])
            for symbol, its in sorted(fills.items())[:2]
        ]
        ticks_to(totals, "symbol trades size notional price", expected)


def test_a_running_appliance_gives_each_trade_once(site):
    site.live()
    ids = append(TRADES, site.tables, start="newest", columns=["trade_id"], on_notice=ignore).sort("trade_id")
    spans = ids.agg_by([agg.count_("count"), agg.first("first=trade_id"), agg.last("last=trade_id")], "symbol")
    seen = set()

    def has_ticked_often():
        for symbol, count, first, last in rows(spans, "symbol", "count", "first", "last"):
            assert count == last - first + 1
            seen.add((symbol, count))
        return len(seen) > 8

    eventually(has_ticked_often)


def test_columns_have_deephavens_own_types_and_nulls(site):
    config = f"[book]\nlevels = 3\n[[feature]]\nname = 'long'\ninput = '{TRADES}'\nformula = 'price * 2'\n"
    site.hold(Capture("BTCUSDT"), config)
    books, trades = append(BOOKS, site.tables), append(TRADES, site.tables)
    assert {name: types(books)[name] for name in ["symbol", "event_time", "event_id", "valid", "vwap", "bid_size"]} == {
        "symbol": "java.lang.String",
        "event_time": "java.time.Instant",
        "event_id": "long",
        "valid": "java.lang.Boolean",
        "vwap": "double",
        "bid_size": "[D",
    }
    ticks_to(books, "venue valid bid_price ask_size", [("binance-spot", True, [100, 99, None], [3, 4, None])])
    ticks_to(trades, "event_time ret trade_direction", [((START_MS + 1) * 10**6, None, 1)])
    ticks_to(append(f"{TRADES}_features", site.tables), "column_long", [(2,)])
    ticks_to(latest("instruments", site.tables), "venue symbol expiry", [("binance-spot", "BTCUSDT", None)])
    ticks_to(append("feed_events", site.tables).head(1), "venue symbol kind", [("binance-spot", None, "connect")])


def test_an_id_beyond_a_long_keeps_its_bits(site):
    capture = Capture("BTCUSDT")
    capture.trade_ids["BTCUSDT"] = 2**63 + 4
    site.hold(capture)
    ticks_to(append(TRADES, site.tables), "trade_id", [(5 - 2**63,)])


def test_bars_are_as_first_published_unless_all_revisions_are_asked_for(site):
    capture = Capture("BTCUSDT").buy("BTCUSDT", "10", "1")
    capture.ms = 1500
    capture.buy("BTCUSDT", "11", "2")
    capture.message("BTCUSDT", "trade", e="trade", T=START_MS + 900, t=3, p="12", q="4", m=False)
    site.publish(capture, "[[bar]]\ntype = 'time'\ninterval = '1s'\n")
    ticks_to(append(BARS, site.tables, columns="volume", on_notice=ignore), "volume", [(1,), (2,)])
    ticks_to(append(BARS, site.tables, revisions="all", on_notice=ignore), "volume revision", [(1, 0), (5, 1), (2, 0)])


def test_the_latest_rows_follow_a_restart_and_are_gone_while_the_writer_is_down(site):
    notices = []
    site.hold(Capture("BTCUSDT", "ETHUSDT", "SOLUSDT").change("ETHUSDT", "100:7"))
    quotes = latest(QUOTES, site.tables, symbols=["BTCUSDT", "ETHUSDT"], on_notice=notices.append)
    depth = quotes.view("best_bid_size").sum_by()
    ticks_to(depth, "best_bid_size", [(8,)])
    assert quotes.column_names == list(tickwell.open(QUOTES, site.tables).read().dtype.names)

    site.processes[-1].send_signal(signal.SIGSTOP)
    ticks_to(quotes, "symbol", [])
    site.processes[-1].send_signal(signal.SIGCONT)
    ticks_to(depth, "best_bid_size", [(8,)])
    site.kill()
    ticks_to(quotes, "symbol", [])
    assert [type(notice) for notice in notices[-2:]] == [tickwell.WriterHung, tickwell.WriterDead]

    site.hold(Capture("ETHUSDT").change("ETHUSDT", "100:5"))
    ticks_to(quotes, "symbol best_bid_size", [("ETHUSDT", 5)])
    with between_cycles():
        site.kill()
        site.hold(Capture("BTCUSDT").change("BTCUSDT", "100:9"))
    ticks_to(quotes, "symbol best_bid_size", [("BTCUSDT", 9)])


@pytest.mark.parametrize(("sent", "state"), [(signal.SIGKILL, "dead"), (signal.SIGSTOP, "hung")])
def test_a_writer_that_is_down_fails_the_tables_and_what_is_made_of_them(site, sent, state):
    site.hold(Capture("BTCUSDT"))
    failures = [Failure(make(TRADES, site.tables).count_by("trades")) for make in (append, latest)]
    site.processes[-1].send_signal(sent)
    for failure in failures:
        assert f"Writer{state.title()}" in failure.message()
    assert reading_threads() == []


def test_the_last_rows_come_before_the_failure(site):
    site.publish(Capture("BTCUSDT").buys(3))
    with between_cycles():
        trades = append(TRADES, site.tables)
        failure = Failure(trades)
    assert "the writer is dead" in failure.message()
    assert trades.size == 3


def test_missed_rows_fail_the_table_or_are_reported(site):
    notices = []
    site.hold(Capture("BTCUSDT").buys(99), SHORT_LOGS)
    with between_cycles():
        strict = append(TRADES, site.tables, start=0)
        failure = Failure(strict)
    assert "missed 36 rows of cdm_trade_enriched" in failure.message()
    assert strict.size == 0
    lenient = append(TRADES, site.tables, start=0, on_notice=notices.append)
    ticks_to(lenient, "trade_id", [(number,) for number in range(37, 101)])
    assert notices[0].count == 36


def test_a_restart_fails_the_table_or_is_reported_and_so_is_each_death_once(site):
    notices = []
    site.hold(Capture("BTCUSDT"))
    failure, lenient = Failure(append(TRADES, site.tables)), append(TRADES, site.tables, on_notice=notices.append)
    for count in (2, 3):
        with between_cycles():
            site.kill()
            site.publish(Capture("BTCUSDT").buys(1))
        ticks_to(lenient.count_by("trades"), "trades", [(count,)])
    assert "made anew by a restart" in failure.message()
    cycle = get_exec_ctx().update_graph.j_update_graph.clock().currentStep
    first = cycle()
    eventually(lambda: cycle() > first + 3)
    assert [type(notice) for notice in notices] == [tickwell.Restarted, tickwell.WriterDead] * 2


def test_other_columns_fail_the_table_unless_the_wanted_ones_are_still_there(site):
    site.hold(Capture("BTCUSDT"), "[book]\nlevels = 2")
    failures = [Failure(make(BOOKS, site.tables, on_notice=ignore)) for make in (append, latest)]
    failures.append(Failure(append(BOOKS, site.tables, columns=["bid_price"], on_notice=ignore)))
    spreads = append(BOOKS, site.tables, columns=["spread"], on_notice=ignore)
    ticks_to(spreads, "spread", [(1,)])
    site.kill()
    site.hold(Capture("BTCUSDT").change("BTCUSDT", "100.5:1"), "[book]\nlevels = 3")
    for failure, cause in zip(failures, ["columns have changed", "columns have changed", "bid_price"], strict=True):
        assert cause in failure.message()
    ticks_to(spreads, "spread", [(1,), (1,), (0.5,)])


def test_an_error_in_the_callback_fails_the_table(site):
    site.publish(Capture("BTCUSDT"))
    with between_cycles():
        failure = Failure(append(TRADES, site.tables, on_notice=lambda notice: 1 / 0))
    assert "ZeroDivisionError" in failure.message()


def test_closing_or_releasing_a_table_ends_its_thread_and_unmaps_its_file(site):
    def is_mapped():
        return f"{site.tables}/{TRADES}." in Path("/proc/self/maps").read_text()

    site.hold(Capture("BTCUSDT"))
    with append(TRADES, site.tables) as trades:
        failure = Failure(trades)
        assert reading_threads() == [f"tickwell {TRADES}"] and is_mapped()
    assert reading_threads() == []
    assert "it was closed" in failure.message()

    with liveness_scope():
        ticks_to(append(TRADES, site.tables).count_by("trades"), "trades", [(1,)])
        assert len(reading_threads()) == 1
    eventually(lambda: reading_threads() == [] and not is_mapped())


def test_wrong_arguments_are_refused_at_once(site):
    site.publish(Capture("BTCUSDT"))
    for make in (append, latest):
        for table, options in [("nothing", {}), (TRADES, {"symbols": "nothing"}), (TRADES, {"columns": "nothing"})]:
            with pytest.raises(tickwell.NotFound, match="nothing"):
                make(table, site.tables, **options)
    with pytest.raises(ValueError, match="'first' or 'all'"):
        append(TRADES, site.tables, revisions="final")
    assert reading_threads() == []


def test_without_the_extra_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "deephaven", None)
    monkeypatch.delitem(sys.modules, "tickwell.deephaven")
    with pytest.raises(ImportError, match=r"pip install 'tickwell\[deephaven\]'"):
        importlib.import_module("tickwell.deephaven")
