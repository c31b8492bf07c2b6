"""A query result that is fetched in batches, and its conversion to Arrow and pandas."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

type Row = tuple[Any, ...]

FETCH_BATCH_SIZE = 5000

# The OIDs of the built-in types, from pg_type.
_BOOL, _INT8, _INT2, _INT4, _TEXT, _FLOAT4, _FLOAT8 = 16, 20, 21, 23, 25, 700, 701
_VARCHAR, _DATE, _TIMESTAMP, _TIMESTAMPTZ, _NUMERIC = 1043, 1082, 1114, 1184, 1700
_JSON, _JSONB = 114, 3802

# The metadata of an Arrow string field whose values are JSON.
JSON_FIELD_METADATA = {b"format": b"json"}

_PANDAS_DTYPES = {
    _BOOL: "boolean",
    _TIMESTAMP: "datetime64[us]",
    _TIMESTAMPTZ: "datetime64[us, UTC]",
    **dict.fromkeys((_INT2, _INT4, _INT8), "Int64"),
    **dict.fromkeys((_FLOAT4, _FLOAT8, _NUMERIC), "float64"),
    **dict.fromkeys((_TEXT, _VARCHAR), "str"),
}


class RowStream:
    """The rows of a server-side psycopg2 cursor. They can be read once, in its transaction."""

    def __init__(self, cursor: Any, fetch_batch: Callable[[], list[Row]]) -> None:
        # A server-side cursor has no description before the first fetch.
        first_batch = fetch_batch()
        self.column_names: list[str] = [column.name for column in cursor.description]
        self._type_oids: list[int] = [column.type_code for column in cursor.description]
        later_batches = iter(fetch_batch, [])
        self.batches: Iterator[list[Row]] = filter(None, chain([first_batch], later_batches))

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(self.batches)

    def to_dataframe(self) -> pd.DataFrame:
        """Fetch all rows. The dtypes follow the column types, so a NULL does not change them."""
        import pandas as pd

        # By index, because column names may repeat.
        dtypes = dict(enumerate(_PANDAS_DTYPES.get(oid, "object") for oid in self._type_oids))
        frame = pd.DataFrame(list(self), columns=list(dtypes), dtype=object)
        return frame.astype(dtypes).set_axis(self.column_names, axis="columns")


def get_arrow_field(column: Any) -> pa.Field:
    """Return the field for a column of `cursor.description`. Types without a mapping are text."""
    import pyarrow as pa

    arrow_types = {
        _BOOL: pa.bool_(),
        _DATE: pa.date32(),
        _TIMESTAMPTZ: pa.timestamp("us", "UTC"),
        **dict.fromkeys((_INT2, _INT4, _INT8), pa.int64()),
        **dict.fromkeys((_FLOAT4, _FLOAT8), pa.float64()),
    }
    metadata = JSON_FIELD_METADATA if column.type_code in (_JSON, _JSONB) else None
    return pa.field(column.name, arrow_types.get(column.type_code, pa.string()), metadata=metadata)


def to_arrow_table(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Convert `rows` to a table. `schema` lists their columns in order."""
    import pyarrow as pa

    return pa.table(list(zip(*rows, strict=True)), schema) if rows else schema.empty_table()
