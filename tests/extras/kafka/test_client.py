"""tickwell's topics, as confluent-kafka reads and writes them."""

import json
import math
import urllib.request

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

import tickwell
from conftest import eventually

SINKS = {"cdm_quotes": "quotes", "cdm_lob_l2": "books", "cdm_trade_enriched": "trades", "feed_events": "events"}


def read(brokers, topic):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "test", "enable.auto.commit": False})
    partitions = consumer.list_topics(topic, timeout=60).topics[topic].partitions
    count = sum(consumer.get_watermark_offsets(TopicPartition(topic, it), timeout=60)[1] for it in partitions)
    consumer.assign([TopicPartition(topic, it, OFFSET_BEGINNING) for it in partitions])
    messages = consumer.consume(count, timeout=60)
    consumer.close()
    return messages


def as_json(name, cell):
    """What docs/kafka.md says that a cell becomes."""
    if isinstance(cell, np.ndarray):
        return [as_json(name, element) for element in cell]
    if isinstance(cell, np.datetime64):
        return None if np.isnat(cell) else f"{cell}Z"
    if name == "event_id":
        return str(cell)
    if name in ("venue", "symbol"):
        return str(cell) or None
    return None if isinstance(cell, float) and math.isnan(cell) else cell.item()


def test_each_message_is_a_row_of_its_table(tmp_path, brokers, start, run):
    start("sim", "--listen", "127.0.0.1:0", "--market", "binance-usdm:BTCUSDT", "--market", "okx:SOL-USDT")
    eventually(lambda: "serving" in (tmp_path / "sim.log").read_text())
    sinks = "".join(f"sinks.{table} = '{topic}'\n" for table, topic in SINKS.items())
    metrics = "[metrics]\nlisten = '127.0.0.1:0'\n"
    appliance = run(f"{(tmp_path / 'sim.out').read_text()}{metrics}[kafka]\nbrokers = ['{brokers}']\n{sinks}")
    tables = tickwell.Tables(tmp_path / "tables")
    eventually(lambda: len(set(tables.open("cdm_trade_enriched").read()["symbol"])) == 2)
    url = (tmp_path / "run.log").read_text().split("serving metrics at ")[1].split()[0]
    sample = 'tickwell_kafka_missed_total{role="sink",name="cdm_quotes",topic="quotes"} 0'
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    eventually(lambda: sample in direct.open(url).read().decode())
    appliance.terminate()
    assert appliance.wait() == 0

    for table, topic in SINKS.items():
        rows, sequences = tables.open(table, on_notice=lambda _: None).read(), {}
        for message in read(brokers, topic):
            value = json.loads(message.value())
            sequences.setdefault((message.key(), message.partition()), []).append(value["_sequence"])
            row = rows[value.pop("_sequence")]
            assert message.key().decode() == (f"{row['venue']}:{row['symbol']}" if row["instrument"] else "")
            assert value == {"_shard": 0} | {name: as_json(name, row[name]) for name in rows.dtype.names}
        assert len(sequences) == len({key for key, _ in sequences}), "a key has one partition"
        assert all(each == sorted(each) for each in sequences.values())
        assert sorted(it for each in sequences.values() for it in each) == list(range(len(rows))) != []


def test_trades_arrive_in_every_compression_and_under_any_header(tmp_path, brokers, run):
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    for number, codec in enumerate(codecs, 1):
        producer = Producer({"bootstrap.servers": brokers, "compression.type": codec})
        trade = {"sym": "XAU", "at": f"2026-03-02T10:00:0{number}Z", "fill": {"px": f"2000.{number}", "qty": number}}
        producer.produce("fills", json.dumps(trade) + " " * 1000, key="XAU", headers=[("tickwell", b"\xff")])
        assert producer.flush(60) == 0
    poll = "name = 'desk'\nvenue = 'otc'\nsymbols = ['XAU']\ntopic = 'fills'\nsymbol = 'sym'\ntime = 'at'\n"
    columns = "into = 'trades'\ncolumns = { price = 'fill.px', size = 'fill.qty' }\n"
    run(f"[[poll]]\n{poll}{columns}[kafka]\nbrokers = ['{brokers}']\ngroup = 'box'\nstart = 'earliest'")
    tables = tickwell.Tables(tmp_path / "tables")
    eventually(lambda: len(tables.open("cdm_trade_enriched").read()) == len(codecs))
    trades = tables.open("cdm_trade_enriched").read()
    assert trades[["price", "size"]].tolist() == [(2000.1, 1), (2000.2, 2), (2000.3, 3), (2000.4, 4), (2000.5, 5)]
