"""Expands a column of JSON objects, in which replication tools store each whole review."""

import re
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from nightscore.sources.fields import REPLY_WORDS
from nightscore.sources.formats.json_reader import parse_object
from nightscore.sources.formats.json_records import (
    NestingDepthError,
    Record,
    create_record_batch,
    flatten_object,
)
from nightscore.sources.inference.column_aliases import get_likely_role
from nightscore.sources.inference.column_profile import Samples, has_min_match_ratio
from nightscore.sources.inference.roles.text_columns import is_prose
from nightscore.sources.raw_table import LIST_SUFFIX, Batch, get_column
from nightscore.sources.schema import MalformedRow

# Prefixed to the name of a table's own column if the objects have a key of that name.
OUTER_PREFIX = "row."


def find_json_column(columns: Samples, explicit_names: Collection[str]) -> str | None:
    """Return the column whose objects have the reviews' text, if no plain column has it."""
    object_columns = [
        name
        for name, values in columns.items()
        if not name.endswith(LIST_SUFFIX)
        and has_min_match_ratio(values, lambda value: value.startswith("{"))
    ]
    for name in columns if object_columns else ():
        # A column of short remarks beside the objects is not the reviews' text.
        is_remark = re.search("comment|remark", name.lower()) and not is_prose(columns[name])
        is_text = get_likely_role(name) == "text" and columns[name] and not is_remark
        if is_text and name not in object_columns:
            return None
    for name in object_columns:
        keys = {key for value in columns[name][:100] for key in _parse_cell(value) or ()}
        has_text = "text" in map(get_likely_role, keys) or not keys.isdisjoint(explicit_names)
        is_reply = re.search(REPLY_WORDS, name.lower())
        if has_text and not is_reply and name not in explicit_names:
            return name
    return None


def _parse_cell(cell: str) -> Record | None:
    try:
        value = parse_object(cell.strip() or "{}")
        return flatten_object(value) if isinstance(value, dict) else None
    except ValueError, RecursionError, NestingDepthError:
        return None


def expand_json_column(batch: Batch, name: str) -> Batch:
    """Add a column for each key in column `name`. A row with invalid JSON becomes malformed."""
    cells = get_column(batch, name).fill_null("").to_pylist()
    records = [_parse_cell(cell) for cell in cells]
    rows = zip(batch.lines.to_pylist(), cells, records, strict=True)
    malformed = [
        MalformedRow(line, cell, "not valid JSON") for line, cell, record in rows if record is None
    ]
    batch = batch.filter_rows(pa.array([record is not None for record in records], pa.bool_()))
    valid_records = [record for record in records if record is not None]
    inner = create_record_batch(batch.lines.to_pylist(), valid_records, []).cells
    # The objects may have a key with the name of their own column.
    inner = inner.rename_columns(
        [f"{name}.{key}" if key == name else key for key in inner.column_names]
    )
    outer_names = [
        OUTER_PREFIX + column if column in inner.column_names else column
        for column in batch.cells.column_names
    ]
    table = pa.table([*batch.cells.columns, *inner.columns], outer_names + inner.column_names)
    return replace(batch, cells=table, malformed=batch.malformed + malformed)
