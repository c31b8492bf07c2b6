"""Reads pandas DataFrames."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa

from nightscore.sources.formats.arrow import convert_arrow_table
from nightscore.sources.limits import CHUNK_BYTES, CHUNK_ROWS
from nightscore.sources.raw_table import RawTable, cast_to_text, deduplicate_names
from nightscore.sources.schema import sanitize_text


def read_dataframe(data: pd.DataFrame | pd.Series) -> RawTable:
    """Open `data` as a raw table, with rows numbered from 1.

    Named index levels become columns. Integer column labels, which are pandas' default, mean that
    the table has no header.
    """
    frame = data.to_frame() if isinstance(data, pd.Series) else data
    has_header = not all(map(pd.api.types.is_integer, frame.columns))
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    if index_names:
        frame = frame.reset_index(index_names)
    table = pa.table(
        [_convert_series(series) for _, series in frame.items()],
        names=deduplicate_names([str(label) for label in frame.columns]),
    )
    batch_size = max(1, min(CHUNK_ROWS, CHUNK_BYTES * len(table) // max(table.nbytes, 1)))
    batches = (
        convert_arrow_table(table[offset : offset + batch_size], first_line=offset + 1)
        for offset in range(0, max(len(table), 1), batch_size)
    )
    return RawTable("dataframe", batches, has_header=has_header)


def _convert_series(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    # Arrow would coerce the mixed types of an object column, such as naive and aware times.
    is_typed = series.dtype != object and not isinstance(series.dtype, pd.PeriodDtype)
    if is_typed or all(isinstance(value, dict) for value in series.dropna()):
        with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
            return pa.array(series, from_pandas=True)
    cells = (
        None if is_missing else cast_to_text(value)
        for value, is_missing in zip(series, series.isna(), strict=True)
    )
    return pa.array([cell and sanitize_text(cell) for cell in cells], pa.large_string())
