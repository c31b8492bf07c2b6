"""Buffers the rows of an input between layout inference and conversion."""

import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import asdict

import pyarrow as pa

from nightscore.sources.limits import MB
from nightscore.sources.raw_table import Batch
from nightscore.sources.schema import MalformedRow


class Spool:
    """Batches in Arrow IPC format, which is much faster to read than the input is to parse.

    They are kept in memory up to 4 MB, and in an anonymous temporary file beyond that.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(4 * MB)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # The offset and size of each batch's rows, and of its malformed rows.
        self._byte_ranges: list[list[tuple[int, int]]] = []

    def add(self, batch: Batch) -> None:
        """Append `batch`. Add every batch before iterating."""
        malformed = pa.Table.from_pylist([asdict(row) for row in batch.malformed])
        rows = batch.cells.append_column("line", batch.lines)
        self._byte_ranges.append([self._write_table(rows), self._write_table(malformed)])

    def __iter__(self) -> Iterator[Batch]:
        for byte_ranges in self._byte_ranges:
            rows, malformed = (self._read_table(*byte_range) for byte_range in byte_ranges)
            yield Batch(
                rows["line"].combine_chunks(),
                rows.drop_columns("line"),
                [MalformedRow(**row) for row in malformed.to_pylist()],
            )

    def _write_table(self, table: pa.Table) -> tuple[int, int]:
        offset = self._file.tell()
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        return offset, self._file.tell() - offset

    def _read_table(self, offset: int, size: int) -> pa.Table:
        self._file.seek(offset)
        # Arrow's pool reuses its pages, where a large `bytes` object takes a fault for each.
        buffer = pa.allocate_buffer(size)
        self._file.readinto(buffer)
        return pa.ipc.open_stream(buffer).read_all()
