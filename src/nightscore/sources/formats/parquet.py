"""Reads Parquet files."""

import io
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from nightscore.errors import InputError
from nightscore.sources.files.compression import check_decompressed_size
from nightscore.sources.formats.arrow import convert_arrow_table
from nightscore.sources.limits import CHUNK_BYTES, CHUNK_ROWS, MAX_ROW_SIZE, MB
from nightscore.sources.raw_table import Batch, RawTable

# Small reads bound memory even if dictionary encoding stores a long, repeated text only once.
_ROWS_PER_READ = 32


def read_parquet(stream: IO[bytes], max_bytes: int | None) -> RawTable:
    """Open a seekable Parquet stream as a raw table."""
    return RawTable("parquet", _iter_batches(stream, max_bytes))


def _iter_batches(stream: IO[bytes], max_bytes: int | None) -> Iterator[Batch]:
    compressed_bytes = stream.seek(0, io.SEEK_END)
    try:
        file = pq.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        check_decompressed_size(
            compressed_bytes, sum(group.total_byte_size for group in groups), max_bytes
        )
        if any(group.total_byte_size > MAX_ROW_SIZE * max(group.num_rows, 1) for group in groups):
            raise InputError(f"a row exceeds the limit of {MAX_ROW_SIZE // MB} MB.")
        first_line, total_bytes = 1, 0
        pending, row_count, pending_bytes = [], 0, 0
        for record_batch in file.iter_batches(_ROWS_PER_READ, use_threads=False):
            pending.append(record_batch)
            row_count += len(record_batch)
            pending_bytes += record_batch.get_total_buffer_size()
            if row_count + _ROWS_PER_READ > CHUNK_ROWS or pending_bytes >= CHUNK_BYTES:
                total_bytes += pending_bytes
                check_decompressed_size(compressed_bytes, total_bytes, max_bytes)
                yield convert_arrow_table(pa.Table.from_batches(pending), first_line)
                first_line += row_count
                pending, row_count, pending_bytes = [], 0, 0
        yield convert_arrow_table(pa.Table.from_batches(pending, file.schema_arrow), first_line)
    except pa.ArrowException:
        raise InputError("the Parquet file is corrupt or truncated. Export it again.") from None
