"""The golden files of the format, and damaged copies of them."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pytest

import tickwell

GOLDEN = Path(__file__).parents[2] / "golden"
NAMES = {"101": ("alpha", "AAA-USD"), "202": ("beta", "币USD")}


def expected_rows() -> dict[str, list[dict[str, str]]]:
    tables = defaultdict(list)
    for line in (GOLDEN / "expected.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            table, *cells = line.split()
            row = dict(cell.split("=") for cell in cells)
            row["venue"], row["symbol"] = NAMES[row["instrument"]]
            tables[table].append(row)
    return tables


def numpy_rows(chunk: tickwell.Chunk) -> list[dict[str, Any]]:
    array = chunk.to_numpy()
    return [{name: array[name][[index]].tolist()[0] for name in array.dtype.names or ()} for index in range(len(array))]


def arrow_rows(chunk: tickwell.Chunk) -> list[dict[str, Any]]:
    table = pa.table(chunk)
    fields = [field.with_type(pa.int64()) if pa.types.is_timestamp(field.type) else field for field in table.schema]
    return list(table.cast(pa.schema(fields)).to_pylist())


def text(row: dict[str, Any], cell: str) -> str:
    name, _, index = cell.removesuffix("]").partition("[")
    value = row[name][int(index)] if index else row[name]
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return "null"
    return str(int(value) if isinstance(value, bool) else value)


@pytest.mark.parametrize("convert", [numpy_rows, arrow_rows])
def test_the_golden_files_hold_the_expected_rows(convert: Callable[[tickwell.Chunk], list[dict[str, Any]]]) -> None:
    tables, expected = tickwell.Tables(GOLDEN / "v1"), expected_rows()
    assert tables.names() == sorted(expected)
    for name, wanted in expected.items():
        rows = sorted(convert(tables.open(name).read_chunk()), key=lambda row: row["event_id"])
        assert [{cell: text(row, cell) for cell in cells} for row, cells in zip(rows, wanted, strict=True)] == wanted


def test_each_shard_has_its_own_position() -> None:
    tables = tickwell.Tables(GOLDEN / "v1")
    assert tables.open("cdm_quotes").position == {0: 7, 1: 0}
    assert sorted(tables.open("cdm_quotes", start={0: 10}).read()["mid_price"]) == [8, 100.07]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file[:5000], "truncated"),
        (lambda file: b"time,price\n" * 1000, "not a tickwell file"),
        (lambda file: file[:8] + b"\x63" + file[9:], "version 99"),
        (lambda file: file[:520] + b"?" + file[521:], "checksum"),
    ],
)
def test_a_bad_file_is_a_clear_exception(tmp_path: Path, damage: Callable[[bytes], bytes], cause: str) -> None:
    folder = shutil.copytree(GOLDEN / "v1", tmp_path / "tables")
    file = folder / "cdm_quotes.0.table"
    file.write_bytes(damage(file.read_bytes()))
    tables = tickwell.Tables(folder)
    for read in (tables.open, tables.view, tables.follow):
        with pytest.raises(tickwell.BadFile, match=f"cdm_quotes.0.table.*{cause}"):
            read("cdm_quotes")
