from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwell import _native


class Chunk:
    """A copy of some rows of one table. Polars, pandas, DuckDB and PyArrow take it as it is."""

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def to_numpy(self) -> NDArray[np.void]:
        """A new structured array."""
        return self._rows.numpy()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.arrow()

    @cached_property
    def _array(self) -> NDArray[np.void]:
        array = self.to_numpy()
        array.flags.writeable = False
        return array

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._array[column]

    def __iter__(self) -> Iterator[np.void]:
        return iter(self._array)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Chunk of {len(self)} rows>"
