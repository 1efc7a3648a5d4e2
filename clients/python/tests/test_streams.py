"""Whole messages, ticking views and full books."""

from itertools import islice

import pytest
from support import BOOKS, QUOTES, TRADES, Capture, Site, at, present

import tickwell

INCREMENTAL = "[book]\nincremental = true\n"


def test_a_follower_gives_each_message_whole(site: Site) -> None:
    tables = site.publish(Capture("BTCUSDT", "ETHBTC").change("BTCUSDT", "99:5").buys(1).change("BTCUSDT", "100:2"))
    messages = list(iter(tables.follow([QUOTES, BOOKS, TRADES], start="oldest", symbols="BTCUSDT").poll, None))
    assert [[len(rows) for rows in it.rows.values()] for it in messages] == [[1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]]
    assert all(row["event_id"] == it.event_id for it in messages for rows in it.rows.values() for row in rows)
    assert messages[-1].rows[QUOTES]["best_bid_size"].tolist() == [2]


def test_a_follower_names_the_table_that_restarted_or_overran(site: Site) -> None:
    notices: list[tickwell.Notice] = []
    follower = site.publish(Capture("BTCUSDT")).follow([QUOTES, TRADES], on_notice=notices.append)
    site.publish(Capture("BTCUSDT").buys(70), "[tables]\nrows = 64")
    assert sum(len(message.rows[TRADES]) for message in iter(follower.poll, None)) == 63
    assert list(map(str, notices)) == [
        "cdm_quotes was made anew by a restart",
        "cdm_trade_enriched was made anew by a restart",
        # Six were overwritten. The seventh's message, and the first quote's, may have been among theirs.
        "missed 7 rows of cdm_trade_enriched",
        "missed 1 rows of cdm_quotes",
    ]


def test_a_view_gives_what_was_added_modified_and_removed(site: Site) -> None:
    def bids(chunk: tickwell.Chunk) -> dict[str, float]:
        return {row["symbol"]: row["best_bid_price"] for row in chunk}

    view = site.hold(Capture("BTCUSDT", "ETHBTC")).view(QUOTES, columns=["best_bid_price"])
    assert bids(next(view).added) == {"BTCUSDT": 100, "ETHBTC": 100}
    assert view.poll() is None
    site.kill()
    with pytest.raises(tickwell.WriterDead):
        next(view)
    site.hold(Capture("BTCUSDT", "SOLUSDT").change("BTCUSDT", "100.5:1"))
    changes = next(view)
    parts = [bids(part) for part in (changes.added, changes.modified, changes.previous, changes.removed)]
    assert parts == [{"SOLUSDT": 100}, {"BTCUSDT": 100.5}, {"BTCUSDT": 100}, {"ETHBTC": 100}]
    assert bids(view.rows()) == {"BTCUSDT": 100.5, "SOLUSDT": 100}


def test_a_view_keeps_an_aggregate_of_a_live_market(site: Site) -> None:
    view, total = site.live().view(QUOTES), 0.0
    for changes in islice(view, 20):
        total += sum(part["best_bid_size"].sum() for part in (changes.added, changes.modified))
        total -= sum(part["best_bid_size"].sum() for part in (changes.previous, changes.removed))
        assert total == pytest.approx(view.rows()["best_bid_size"].sum())


def test_a_late_reader_gets_the_full_book(site: Site) -> None:
    tables = site.hold(Capture("BTCUSDT", "ETHBTC").change("BTCUSDT", "99:0 98.5:6", "103:5"), INCREMENTAL)
    books = tables.books("BTCUSDT")
    assert list(iter(books.poll, None)) == [tables.instrument("BTCUSDT").id]
    book = present(books.book("BTCUSDT"))
    assert (book.bids.tolist(), book.asks.tolist()) == ([(100, 1), (98.5, 6)], [(101, 3), (102, 4), (103, 5)])
    assert (book.update_id, book.event_time, book.bids_known_to) == (101, at(1), None)
    assert present(books.book("BTCUSDT", depth=1)).asks["price"].tolist() == [101]
    assert books.book("ETHBTC") is None

    site.kill()
    with pytest.raises(tickwell.WriterDead):
        next(books)
    with pytest.raises(tickwell.WriterDead):
        books.book("BTCUSDT")
    assert present(books.last_known("BTCUSDT")).update_id == 101
    site.publish(Capture("ETHBTC"), INCREMENTAL)
    with pytest.raises(tickwell.Restarted):
        books.poll()
    assert books.last_known("BTCUSDT") is None
