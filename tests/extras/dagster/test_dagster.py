import subprocess
import sys
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from history import BINARY, COMPUTATION, DAYS, SYMBOLS, assert_same, batch, label, rows, trades

from tickwell.dagster import Refused, definitions

STAGES = ["ingest", "state", "features", "labels"]


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        yield instance


def define(config, binary=BINARY, **options):
    return definitions(config, binary=binary, retry_policy=dg.RetryPolicy(max_retries=2), **options)


def run(defs, instance, stage, day, last=None):
    job = defs.resolve_job_def(f"tickwell_{stage}")
    if last is None:
        return job.execute_in_process(instance=instance, partition_key=str(day), raise_on_error=False)
    tags = {"dagster/asset_partition_range_start": str(day), "dagster/asset_partition_range_end": str(last)}
    return job.execute_in_process(instance=instance, tags=tags, raise_on_error=False)


def done(instance, stage):
    return sorted(instance.get_materialized_partitions(dg.AssetKey(["tickwell", stage])))


def retries(result):
    return sum(event.is_step_up_for_retry for event in result.all_events)


def failure(result):
    [event] = result.get_step_failure_events()
    return event.step_key, event.step_failure_data.error.to_string()


def test_lineage_partitions_and_jobs(exchange, tmp_path):
    defs = define(exchange.configure(tmp_path))
    daily = dg.build_schedule_from_partitioned_job(defs.jobs[-1], hour_of_day=12)
    dg.Definitions.validate_loadable(dg.Definitions.merge(defs, dg.Definitions(schedules=[daily])))
    specs = {spec.key.path[1]: spec for spec in defs.resolve_all_asset_specs()}
    assert {name: sorted(dep.asset_key.path[1] for dep in spec.deps) for name, spec in specs.items()} == {
        "ingest": [],
        "state": ["ingest", "state"],
        "features": ["features", "ingest", "state"],
        "labels": ["features", "state"],
    }
    for name in ["state", "features"]:
        [own] = [dep.partition_mapping for dep in specs[name].deps if dep.asset_key == specs[name].key]
        assert (own.start_offset, own.end_offset) == (-1, -1)
    assert specs["state"].partitions_def.get_partition_keys() == [str(day) for day in DAYS]
    assert "cdm_tick_bars" in specs["state"].metadata["tables"]
    assert specs["features"].metadata["tables"] == "cdm_time_bars_features"
    assert [job.name for job in defs.jobs] == [f"tickwell_{name}" for name in [*STAGES, "all"]]


def test_day_by_day_equals_one_batch(exchange, instance, tmp_path):
    exchange.publish(SYMBOLS, DAYS)
    defs, store = define(exchange.configure(tmp_path / "daily")), tmp_path / "daily/store"
    assert run(defs, instance, "all", DAYS[0]).success
    assert label(store, "SOLUSDT", DAYS[0], "rank")[-3:] == [None] * 3
    for day in DAYS[1:]:
        assert run(defs, instance, "all", day).success
    assert_same(store, batch(exchange.configure(tmp_path / "one")))
    assert all(done(instance, stage) == [str(day) for day in DAYS] for stage in STAGES)

    # The first day's last bar is ranked by the return up to the third close of the second day.
    def gain(symbol):
        return list(trades(symbol, DAYS[1]))[8][1] / list(trades(symbol, DAYS[0]))[-1][1]

    for place, symbol in enumerate(sorted(SYMBOLS, key=gain)):
        assert label(store, symbol, DAYS[0], "rank")[-1] == pytest.approx(place / 3)


def test_gaps_and_a_late_listing_change_nothing(exchange, instance, tmp_path):
    days = [*DAYS, DAYS[-1] + timedelta(days=1)]
    # Nothing has the third day, and SOLUSDT lacks the second too.
    exchange.publish(["BTCUSDT", "ETHUSDT"], days[:2] + days[3:])
    exchange.publish(["SOLUSDT"], days[:1] + days[3:])
    exchange.publish(["XRPUSDT"], days[3:])
    defs = define(exchange.configure(tmp_path / "daily", days=days))
    for day in days:
        assert run(defs, instance, "all", day).success
    assert_same(tmp_path / "daily/store", batch(exchange.configure(tmp_path / "one", days=days)))


def test_the_first_days_may_have_no_files(exchange, instance, tmp_path):
    exchange.publish(SYMBOLS, DAYS[2:])
    defs = define(exchange.configure(tmp_path / "daily"))
    for day in DAYS:
        result = run(defs, instance, "all", day)
        assert result.success, failure(result)
    assert_same(tmp_path / "daily/store", batch(exchange.configure(tmp_path / "one")))


def test_partitions_cannot_start_before_the_downloads(exchange, tmp_path):
    with pytest.raises(Refused, match="move that back"):
        define(exchange.configure(tmp_path, days=DAYS[2:]), start=DAYS[0])


def test_a_backfill_is_one_run_of_each_stage(exchange, instance, tmp_path):
    exchange.publish(SYMBOLS, DAYS)
    defs = define(exchange.configure(tmp_path / "ranged"))
    for stage in STAGES:
        assert run(defs, instance, stage, DAYS[0], DAYS[-1]).success
        assert done(instance, stage) == [str(day) for day in DAYS]
    assert_same(tmp_path / "ranged/store", batch(exchange.configure(tmp_path / "one")))


def test_a_failed_stage_is_rerun_alone(exchange, instance, tmp_path):
    days = DAYS[:2]
    exchange.publish(SYMBOLS, days)
    config, store = exchange.configure(tmp_path / "daily", days=days), tmp_path / "daily/store"
    defs = define(config)
    assert run(defs, instance, "all", days[0]).success
    # It appears only after the state stage, which looks at the features' partitions too.
    obstacle = store / f"cdm_time_bars_features/venue=binance-usdm/symbol=SOLUSDT/date={days[1]}"
    saboteur = tmp_path / "saboteur"
    saboteur.write_text(f'#!/bin/sh\n[ "$2" != --stage=feature ] || touch "{obstacle}"\nexec "{BINARY}" "$@"\n')
    saboteur.chmod(0o755)
    result = run(define(config, binary=saboteur), instance, "all", days[1])
    step, message = failure(result)
    assert (step, retries(result)) == ("tickwell__features", 2) and "Not a directory" in message
    assert [len(done(instance, stage)) for stage in STAGES] == [2, 2, 1, 1]

    obstacle.unlink()
    bars = {path: path.stat().st_ino for path in store.glob("cdm_time_bars/**/*.parquet")}
    assert run(defs, instance, "features", days[1]).success and run(defs, instance, "labels", days[1]).success
    assert bars and bars == {path: path.stat().st_ino for path in bars}
    assert_same(store, batch(exchange.configure(tmp_path / "one", days=days)))


def test_a_passing_fault_is_retried(exchange, instance, tmp_path):
    exchange.publish(SYMBOLS, DAYS[:1])
    faults = [503]
    exchange.on_request = lambda name: faults.pop() if faults and name.startswith("SOLUSDT") else None
    result = run(define(exchange.configure(tmp_path)), instance, "ingest", DAYS[0])
    assert result.success and retries(result) == 1
    assert len(list(tmp_path.glob("downloads/*/*/*.zip"))) == 4


def test_a_wrong_configuration_is_not_retried(exchange, instance, tmp_path):
    defs = define(exchange.configure(tmp_path))
    config = exchange.configure(tmp_path, COMPUTATION.replace("ema(", "emma("))
    result = run(defs, instance, "all", DAYS[0])
    assert retries(result) == 0 and "emma" in failure(result)[1]
    with pytest.raises(Refused, match="emma"):
        define(config)


def test_a_stage_waits_for_the_one_before(exchange, instance, tmp_path):
    result = run(define(exchange.configure(tmp_path)), instance, "state", DAYS[1])
    assert retries(result) == 0 and f"materialise tickwell/ingest for {DAYS[1]} first" in failure(result)[1]


def test_yesterday_is_not_ingested_until_it_is_published(exchange, instance, tmp_path):
    days = [datetime.now(UTC).date() - timedelta(days=ago) for ago in (2, 1)]
    # XRPUSDT has gone for good.
    exchange.publish(SYMBOLS[:2], days)
    exchange.publish(["SOLUSDT"], days[:1])
    defs = define(exchange.configure(tmp_path, days=days))
    result = run(defs, instance, "ingest", days[1])
    if datetime.now(UTC).date() - days[1] > timedelta(days=1):
        pytest.skip("midnight has passed")
    assert f"not published yet: SOLUSDT-aggTrades-{days[1]}.zip\n" in failure(result)[1]
    exchange.publish(["SOLUSDT"], days[1:])
    assert run(defs, instance, "ingest", days[1]).success


def test_imported_files_need_only_the_state(instance, tmp_path):
    folder = tmp_path / "a $(b) 'c'"
    folder.mkdir()
    config = folder / "tickwell.toml"
    config.write_text('[[import]]\nfiles = "*.csv"\n[[bar]]\ntype = "time"\ninterval = "1h"\n')
    with pytest.raises(Refused, match="where the partitions start"):
        define(config)
    defs = define(config, start="2024-10-18")
    assert [job.name for job in defs.jobs] == ["tickwell_state", "tickwell_all"]
    (folder / "ES.csv").write_text("time,price,size\n2024-10-18T09:10:00Z,5,1\n2024-10-18T09:20:00Z,7,2\n")
    assert run(defs, instance, "state", DAYS[0]).success
    [bar] = rows(folder / "store")["cdm_time_bars/venue=file/symbol=ES/date=2024-10-18"]
    assert (bar["open"], bar["close"], bar["volume"]) == (5, 7, 3)


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(Refused, match="there is no program `no-tickwell`"):
        definitions(tmp_path / "tickwell.toml", binary="no-tickwell")
    code = "import sys; sys.modules['dagster'] = None; import tickwell.dagster"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr
    assert "pip install 'tickwell[dagster]'" in said
