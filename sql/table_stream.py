"""Streams a query into Arrow tables with COPY, which creates no Python object for a value."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from typing import Any

import pyarrow as pa
from pyarrow import csv

from nightscore.sql.named_queries import get_query
from nightscore.sql.row_stream import get_arrow_field
from nightscore.sql.transaction import Transaction

_BLOCK_BYTES = 8 << 20


class _BlockWriter:
    """Joins the rows of a COPY, each of which is one call of `write`, into blocks."""

    def __init__(self) -> None:
        # None marks the end.
        self.blocks = Queue[bytearray | None](maxsize=2)
        self._block = bytearray()

    def write(self, row: bytes) -> None:
        self._block += row
        if len(self._block) >= _BLOCK_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._block:
            self.blocks.put(self._block)
            self._block = bytearray()


@contextmanager
def stream_query_tables(
    transaction: Transaction, name: str, /, **parameters: Any
) -> Iterator[tuple[pa.Schema, Iterator[pa.Table]]]:
    """Yield the schema of the named query and its rows. A second thread fetches ahead."""
    transaction.execute("session.disable_parallel_plans")
    cursor, writer = transaction.cursor(), _BlockWriter()
    query = cursor.mogrify(get_query(name), parameters).decode()
    cursor.execute(f"SELECT * FROM ({query}) AS query LIMIT 0")
    schema = pa.schema(map(get_arrow_field, cursor.description))

    def copy_rows() -> None:
        try:
            cursor.copy_expert(f"COPY ({query}) TO STDOUT (FORMAT csv)", writer)
            writer.flush()
        finally:
            writer.blocks.put(None)

    def generate_tables() -> Iterator[pa.Table]:
        while (block := writer.blocks.get()) is not None:
            yield _parse_block(block, schema)
        future.result()

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(copy_rows)
        try:
            yield schema, generate_tables()
        finally:
            writer.blocks.shutdown(immediate=True)
            transaction.cancel_until_done(future)


def _parse_block(block: bytearray, schema: pa.Schema) -> pa.Table:
    """Parse Postgres CSV, in which NULL is an empty cell and an empty string is quoted."""
    # Without a first line to skip, Arrow would remove a byte order mark from the first value.
    content = b"header\n" + block
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(
            column_names=schema.names, skip_rows=1, block_size=len(content) + 1, use_threads=False
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            check_utf8=False,
        ),
    )
    return pa.Table.from_arrays(table.columns, schema=schema)
