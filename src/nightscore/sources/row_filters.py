"""Removes the rows of a table that are not reviews."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.inference.column_aliases import get_likely_role, is_question
from nightscore.sources.inference.column_profile import is_number
from nightscore.sources.raw_table import (
    Batch,
    RawTable,
    get_column,
    is_blank,
    to_array,
)
from nightscore.sources.schema import MalformedRow

_UNIT_PATTERN = re.compile(r"-+|%|stars|\(.{1,20}\)|\[.{1,20}\]")
_TOTAL_PATTERN = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)


def filter_review_batches(table: RawTable) -> Iterator[Batch]:
    """Yield the batches without blank rows. Repeated headers, units and totals become malformed."""
    # Each batch is delayed by one iteration, because only the last can end in a totals row.
    pending = None
    for batch in table.batches:
        batch = _drop_blank_rows(batch)
        if table.has_header and table.has_fixed_columns:
            batch = _reject_repeated_headers(batch)
        if pending is None and table.has_header:
            batch = _reject_units_row(batch)
        if pending is not None and not batch.row_count:
            continue
        if pending is not None:
            yield pending
        pending = batch
    if pending is not None:
        yield _reject_totals_row(pending)


def _drop_blank_rows(batch: Batch) -> Batch:
    blank_mask = pa.repeat(True, len(batch.lines))
    for column in batch.cells.columns:
        blank_mask = pc.and_(blank_mask, is_blank(to_array(column)))
        if not blank_mask.true_count:
            return batch
    # A JSON record without scalar fields still counts as a row.
    return batch.filter_rows(pc.invert(blank_mask)) if batch.cells.num_columns else batch


def _reject_repeated_headers(batch: Batch) -> Batch:
    """Reject the copies of the header that concatenated files contain."""
    names = [name for name in batch.cells.column_names if not name.isdecimal()][-3:]
    if len(names) < 2:
        return batch
    matches = (pc.equal(get_column(batch, name), name) for name in names)
    return _reject_rows(batch, pc.fill_null(reduce(pc.and_, matches), False), "a repeated header")


def _reject_units_row(batch: Batch) -> Batch:
    if not len(batch.lines):
        return batch
    row = zip(batch.cells.column_names, _get_row(batch, 0), strict=True)
    cells = {name: cell.strip() for name, cell in row if cell.strip()}
    are_units = all(map(_UNIT_PATTERN.fullmatch, cells.values()))
    if not (
        are_units and any(get_likely_role(name) == "rating" or is_question(name) for name in cells)
    ):
        return batch
    return _reject_rows(batch, pc.equal(batch.lines, batch.lines[0]), "a row of units")


def _reject_totals_row(batch: Batch) -> Batch:
    row_count = len(batch.lines)
    if row_count < 2 or batch.cells.num_columns < 2:
        return batch
    caption, *sums = [cell.strip() for cell in _get_row(batch, row_count - 1) if cell.strip()]
    if not (_TOTAL_PATTERN.fullmatch(caption) and all(map(is_number, sums))):
        return batch
    return _reject_rows(batch, pc.equal(batch.lines, batch.lines[-1]), "a row of totals")


def _get_row(batch: Batch, index: int) -> list[str]:
    return [column[index].as_py() or "" for column in batch.cells.columns]


def _reject_rows(batch: Batch, mask: pa.Array, reason: str) -> Batch:
    if not mask.true_count:
        return batch
    rejected = [
        MalformedRow(batch.lines[index].as_py(), ",".join(_get_row(batch, index)), reason)
        for index in pc.indices_nonzero(mask).to_pylist()
    ]
    return replace(batch.filter_rows(pc.invert(mask)), malformed=batch.malformed + rejected)
