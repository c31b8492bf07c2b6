"""Bulk inserts in COPY's binary format, which Postgres reads without scanning each text."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sql.transaction import Transaction

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_POSTGRES_EPOCH_MICROSECONDS = 946_684_800_000_000
_JSONB_VERSION = b"\x01"
_NUMPY_TYPES = {pa.int64(): ">i8", pa.float64(): ">f8", pa.bool_(): "u1"}


def encode_binary_rows(
    table_name: str,
    rows: pa.Table,
    *,
    uuid_columns: Collection[str] = (),
    jsonb_columns: Collection[str] = (),
) -> BinaryCopy:
    """Return the statement that inserts `rows`. A column that is entirely null takes its default.

    Args:
        table_name: A table whose columns have exactly the types of `rows`: bigint, double
            precision, boolean, timestamptz (in microseconds) or text.
        rows: The rows, of at most 2 GB.
        uuid_columns: The string columns that hold 32 hex digits and no null.
        jsonb_columns: The string columns that hold JSON.
    """
    names = [name for name in rows.column_names if rows[name].null_count < len(rows)]
    parts = [len(names).to_bytes(2)]
    for name in names:
        column = rows[name].chunk(0) if rows[name].num_chunks == 1 else rows[name].combine_chunks()
        if name in uuid_columns:
            digests = bytes.fromhex("".join(column.to_pylist()))
            values = _to_binary_array(np.frombuffer(digests, "V16"))
        elif name in jsonb_columns:
            values = pc.binary_join_element_wise(_JSONB_VERSION, column.cast(pa.binary()), b"")
        else:
            values = _encode_values(column)
        lengths = pc.if_else(column.is_valid(), pc.binary_length(values), -1)
        parts += [_to_binary_array(lengths.to_numpy().astype(">i4")), values]
    tuples = pc.binary_join_element_wise(*parts, b"", null_handling="replace")
    data = tuples.buffers()[2].slice(0, pc.sum(pc.binary_length(tuples)).as_py())
    statement = f"COPY {table_name} ({', '.join(names)}) FROM STDIN (FORMAT binary)"
    return BinaryCopy(statement, data)


class BinaryCopy:
    """A COPY statement with its encoded rows, which can be executed once."""

    def __init__(self, statement: str, data: pa.Buffer) -> None:
        self._statement = statement
        self._readers = [pa.BufferReader(part) for part in (_HEADER, data, b"\xff\xff")]

    def execute(self, transaction: Transaction) -> None:
        """Insert the rows."""
        with transaction.cursor() as cursor:
            cursor.copy_expert(self._statement, self, size=1 << 17)

    def read(self, size: int) -> bytes:
        """Return at most `size` bytes of the header, rows and trailer, or none at the end."""
        return next(filter(None, (reader.read(size) for reader in self._readers)), b"")


def _encode_values(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return column.cast(pa.binary())
    if pa.types.is_timestamp(column.type):
        column = pc.subtract(column.cast(pa.int64()), _POSTGRES_EPOCH_MICROSECONDS)
    numbers = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False)
    values = _to_binary_array(numbers.astype(_NUMPY_TYPES[column.type]))
    return pc.if_else(column.is_valid(), values, None) if column.null_count else values


def _to_binary_array(values: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(values.tobytes())]
    return pa.Array.from_buffers(pa.binary(values.itemsize), len(values), buffers).cast(pa.binary())
