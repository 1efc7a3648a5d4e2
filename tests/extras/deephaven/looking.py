"""What a Deephaven table holds, as Python values."""

import pyarrow as pa
from deephaven.arrow import to_arrow
from deephaven.table_listener import listen
from support import eventually


def rows(table, *columns):
    """Times are in nanoseconds."""
    arrow = to_arrow(table.view(list(columns)).snapshot() if table.is_refreshing else table.view(list(columns)))
    plain = [column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column for column in arrow.columns]
    return list(zip(*(column.to_pylist() for column in plain), strict=True))


def ticks_to(table, columns, expected):
    try:
        eventually(lambda: rows(table, *columns.split()) == expected)
    except AssertionError:
        assert rows(table, *columns.split()) == expected


def types(table):
    return {name: column.data_type.j_name for name, column in table.definition.items()}


class Failure:
    """What a listener of the table is told. Make it before the table can fail."""

    def __init__(self, table):
        self.errors = []
        self.handle = listen(table, lambda update, is_replay: None, on_error=self.errors.append)

    def message(self):
        eventually(lambda: self.errors)
        return str(self.errors[0])
