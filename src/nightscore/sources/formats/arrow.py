"""Converts typed Arrow tables, from Parquet files and DataFrames, to batches of strings."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.batching import create_batch
from nightscore.sources.raw_table import LIST_SUFFIX, Batch, cast_to_text, deduplicate_names


def convert_arrow_table(table: pa.Table, first_line: int) -> Batch:
    """Cast every cell to a string, numbering the rows from `first_line`.

    Struct columns are flattened, and a list of strings gets one line for each. Other lists, such as
    embeddings, are omitted.
    """
    lines = list(range(first_line, first_line + len(table)))
    while any(pa.types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    names, columns, omitted_names = [], [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not pa.types.is_nested(column.type):
            names.append(name)
            columns.append(_cast_to_strings(column))
        elif pa.types.is_list(column.type) and pa.types.is_string(column.type.value_type):
            names.append(name + LIST_SUFFIX)
            columns.append(pc.binary_join(column, "\n").combine_chunks())
        else:
            omitted_names.append(name)
    batch = create_batch(deduplicate_names(names), lines, columns, [])
    return replace(batch, omitted_columns=omitted_names)


def _cast_to_strings(column: pa.ChunkedArray) -> pa.Array | list[str | None]:
    if pa.types.is_floating(column.type):
        # Arrow would format a large integer value, such as an id or a Unix time, with an exponent.
        # The round trip through a string keeps a float32 4.7 from becoming 4.699999809.
        numbers = column.cast(pa.string()).cast(pa.float64())
        return [cast_to_text(value) for value in numbers.to_pylist()]
    try:
        if not isinstance(column.type, pa.BaseExtensionType):
            return pc.cast(column, pa.string()).combine_chunks()
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        pass
    return [cast_to_text(value) for value in column.to_pylist()]
