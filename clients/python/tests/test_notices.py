"""Overruns, restarts and failures of the writer cannot pass unnoticed."""

import pickle
import signal

import pytest
from support import BOOKS, PATIENCE, QUOTES, TRADES, Capture, Site, eventually, present

import tickwell

SHORT_LOGS = "[tables]\nrows = 64\n"


def test_an_overrun_is_raised_with_its_count_and_reading_goes_on(site: Site) -> None:
    reader = site.publish(Capture("BTCUSDT").buys(100), SHORT_LOGS).open(TRADES, start=0)
    with pytest.raises(tickwell.Overrun, match="missed 36 rows of cdm_trade_enriched") as raised:
        reader.read()
    assert pickle.loads(pickle.dumps(raised.value)).count == 36
    assert reader.read()["trade_id"].tolist() == list(range(37, 101))


def test_a_restart_comes_between_the_old_rows_and_the_new(site: Site) -> None:
    reader = site.publish(Capture("BTCUSDT").buys(2), SHORT_LOGS).open(TRADES)
    site.publish(Capture("BTCUSDT").buys(70), SHORT_LOGS)
    assert len(reader.read()) == 2
    assert reader.position == {0: 2}
    with pytest.raises(tickwell.Restarted) as raised:
        reader.read()
    assert type(raised.value) is tickwell.Restarted and raised.value.new_run
    with pytest.raises(tickwell.Overrun, match="missed 6 rows"):
        reader.read()
    assert len(reader.read()) == 64


def test_a_changed_schema_and_a_new_symbol_are_followed(site: Site) -> None:
    notices: list[tickwell.Notice] = []
    tables = site.publish(Capture("BTCUSDT"), "[book]\nlevels = 2")
    whole, selected = (tables.open(BOOKS, columns=names, on_notice=notices.append) for names in (None, ["spread"]))
    site.publish(Capture("1000PEPEUSDT"), "[book]\nlevels = 200")
    old, new = whole.read(), whole.read()
    assert (old["bid_price"].shape, new["bid_price"].shape) == ((1, 2), (1, 200))
    assert (old["symbol"].tolist(), new["symbol"].tolist()) == (["BTCUSDT"], ["1000PEPEUSDT"])
    assert [selected.read()["spread"].tolist() for _ in range(2)] == [[1], [1]]
    assert [type(notice) for notice in notices] == [tickwell.SchemaChanged] * 2


def test_history_may_go_before_the_first_read_but_no_row_from_after_the_opening(site: Site) -> None:
    tables = site.live(SHORT_LOGS)

    def written() -> int:
        return tables.open(QUOTES, start="newest").position[0]

    eventually(lambda: written() > 64)
    site.processes[0].send_signal(signal.SIGSTOP)
    prompt = tables.open(QUOTES)
    opened_at = written()
    # Only the rows that say that the books are invalid follow.
    site.processes[1].terminate()
    site.processes[1].wait(PATIENCE)
    assert written() > opened_at
    assert len(prompt.read()) == 64

    site.kill()
    tardy = site.live(SHORT_LOGS).open(QUOTES)
    opened_at = written()
    eventually(lambda: written() > opened_at + 64)
    with pytest.raises(tickwell.Overrun):
        tardy.read()


def test_a_loop_ends_in_an_exception_once_a_dead_writers_rows_are_read(site: Site) -> None:
    trade_ids = []
    with pytest.raises(tickwell.WriterDead):
        for trade in site.publish(Capture("BTCUSDT").buys(2)).open(TRADES):
            trade_ids.append(trade["trade_id"])
    assert trade_ids == [1, 2]


def test_a_callback_hears_once_of_each_death_and_the_loop_carries_on(site: Site) -> None:
    notices: list[tickwell.Notice] = []
    reader = site.publish(Capture("BTCUSDT")).open(TRADES, on_notice=notices.append)
    assert reader.next(0.2) is None
    site.publish(Capture("BTCUSDT").buys(1))
    assert next(reader)["trade_id"] == 1
    assert reader.next(0) is None
    assert [type(notice) for notice in notices] == [tickwell.WriterDead, tickwell.Restarted, tickwell.WriterDead]


def test_the_latest_row_is_current_only_while_the_writer_beats(site: Site) -> None:
    tables = site.live()
    reader = tables.open(QUOTES, start="newest")
    assert present(reader.latest("ETHUSDT"))["symbol"] == "ETHUSDT" and reader.latest(12345) is None
    assert tables.writer() == "alive"
    for sent, state, error in [
        (signal.SIGSTOP, "hung", tickwell.WriterHung),
        (signal.SIGKILL, "dead", tickwell.WriterDead),
    ]:
        site.processes[-1].send_signal(sent)
        eventually(lambda: tables.writer() == state)  # noqa: B023
        with pytest.raises(error):
            reader.latest("ETHUSDT")
        with pytest.raises(error):
            list(reader)
        assert not tables.safe_to_act("ETHUSDT") and tables.why_unsafe("ETHUSDT") == f"the writer is {state}"
        assert present(reader.last_known("ETHUSDT"))["valid"]


def test_a_look_up_says_that_the_columns_have_changed_until_the_reader_has_caught_up(site: Site) -> None:
    reader = site.publish(Capture("BTCUSDT"), "[book]\nlevels = 2").open(BOOKS, start="newest")
    site.publish(Capture("BTCUSDT"), "[book]\nlevels = 3")
    for call in (lambda: reader.last_known("BTCUSDT"), reader.read):
        with pytest.raises(tickwell.SchemaChanged) as raised:
            call()
        assert (raised.value.table, raised.value.new_run) == (BOOKS, True)
    assert present(reader.last_known("BTCUSDT"))["bid_price"].shape == (3,)


def test_a_follower_gives_a_second_replay_of_the_same_capture(site: Site) -> None:
    capture = Capture("BTCUSDT").buys(3)
    follower = site.publish(capture).follow([QUOTES, TRADES], on_notice=lambda _: None)
    site.publish(capture)
    assert [len(message.rows[TRADES]) for message in iter(follower.poll, None)] == [0, 1, 1, 1]
