"""Dagster assets and jobs that run the stages of `tickwell batch`. `docs/dagster.md` describes them."""

try:
    import dagster as dg
except ImportError as missing:
    raise ImportError("`tickwell.dagster` needs Dagster: pip install 'tickwell[dagster]'") from missing

from datetime import date, timedelta

from tickwell._command import Command, Failed, Refused, StrPath, day, selection
from tickwell.dagster._stages import Stages

__all__ = ["Failed", "Refused", "definitions"]

_RETRIES = dg.RetryPolicy(max_retries=3, delay=30, backoff=dg.Backoff.EXPONENTIAL)

# The stage of each asset, the assets that it comes after, and what it is.
_ASSETS = {
    "ingest": ("ingest", [], "Downloaded files of history"),
    "state": ("state", ["ingest"], "Instruments, events, quotes, books, trades and bars"),
    "features": ("feature", ["ingest", "state"], "Features and streams"),
    "labels": ("label", ["state", "features"], "What happened after each bar"),
}


def definitions(
    config: StrPath = "tickwell.toml",
    *,
    start: date | str | None = None,
    end: date | str | None = None,
    name: str = "tickwell",
    retry_policy: dg.RetryPolicy | None = _RETRIES,
    binary: StrPath = "tickwell",
) -> dg.Definitions:
    """An asset and a job for each stage that the configuration has, partitioned by UTC day, and a job of them all.

    start, end: the first and last partitions, in place of the dates under `[ingest]`.
    name: the assets' prefix and group, and the start of the jobs' names.
    """
    command = Command.of(binary, config)
    outline = command.outline(*selection(day(start), day(end)))
    first, last = day(start) or outline.start, day(end) or outline.end
    if first is None:
        raise Refused("say where the partitions start, with `start` or with `start_date` under [ingest]")
    # `batch` reads no download before `start_date` but those of its own days, so such a day would start cold.
    if outline.start and first < outline.start and any(tied.downloads for tied in outline.sets):
        raise Refused(f"`start` is before `start_date` under [ingest], {outline.start}: move that back to {first}")
    if last and last < first:
        raise Refused(f"the start date, {first}, is after the end date, {last}")
    days = dg.DailyPartitionsDefinition(
        start_date=str(first), end_date=last and str(last + timedelta(days=1)), timezone="UTC"
    )
    stages = Stages(command, first)

    def asset(own: str, upstream: list[dg.AssetKey]) -> dg.AssetsDefinition:
        (stage, _, description), key = _ASSETS[own], dg.AssetKey([name, own])

        def compute(context: dg.AssetExecutionContext) -> None:
            _check_materialised(context, upstream)
            keys = context.partition_key_range
            try:
                stages.run(stage, date.fromisoformat(keys.start), date.fromisoformat(keys.end), context.log)
            except Refused as refusal:
                raise dg.Failure(str(refusal), allow_retries=False) from None

        day_before = dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1)
        checkpoint = [dg.AssetDep(key, partition_mapping=day_before)] if stage in ("state", "feature") else []
        tables = outline.tables.get(stage)
        return dg.asset(
            key=key,
            description=description,
            metadata={"store": str(outline.store), "tables": ", ".join(tables)} if tables else None,
            group_name=name,
            deps=[*upstream, *checkpoint],
            partitions_def=days,
            backfill_policy=dg.BackfillPolicy.single_run(),
            retry_policy=retry_policy,
        )(compute)

    has = {"ingest": any(tied.downloads for tied in outline.sets), **outline.tables}
    assets: dict[str, dg.AssetsDefinition] = {}
    for own, (stage, needs, _) in _ASSETS.items():
        if has[stage]:
            assets[own] = asset(own, [assets[other].key for other in needs if other in assets])
    parts = {own: [one] for own, one in assets.items()} | {"all": list(assets.values())}
    jobs = [dg.define_asset_job(f"{name}_{own}", selection=part) for own, part in parts.items()]
    return dg.Definitions(assets=list(assets.values()), jobs=jobs)


def _check_materialised(context: dg.AssetExecutionContext, upstream: list[dg.AssetKey]) -> None:
    """Dagster lets a run start without them, and a stage would then pass with the rows of whatever it found."""
    for key in upstream:
        if lacking := set(context.partition_keys) - context.instance.get_materialized_partitions(key):
            raise dg.Failure(f"materialise {key.to_user_string()} for {min(lacking)} first", allow_retries=False)
