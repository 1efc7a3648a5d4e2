"""Arrow columns in the form from which Deephaven makes its usual types."""

import jpy
import pyarrow as pa

_Names = jpy.get_type("io.deephaven.api.util.NameValidator")


def schema_for(source: pa.Schema) -> pa.Schema:
    """Column for column. Java's keywords, such as a feature called `long`, get a prefix."""
    names = _Names.legalizeColumnNames(source.names, True)
    return pa.schema(zip(names, map(_type_for, source.types), strict=True))


def converted(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    # Unchecked, so that an id from 2^63 up keeps its bits.
    columns = [column.cast(kind, safe=False) for column, kind in zip(rows.columns, schema.types, strict=True)]
    return pa.Table.from_arrays(columns, schema=schema)


def _type_for(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_uint64(kind):
        # It would be a BigInteger, an object for each cell.
        return pa.int64()
    if pa.types.is_timestamp(kind):
        # Without a zone it is an Instant.
        return pa.timestamp("ns")
    if pa.types.is_dictionary(kind) or pa.types.is_large_string(kind):
        return pa.string()
    if pa.types.is_fixed_size_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_type_for(kind.value_type))
    return kind
