"""Builds the DataFrames that expectations read, and converts date bounds to match them.

Dates and bounds are wall-clock times of the reporting zone, labelled as UTC. A date that was read
with no zone is stored in that form already.
"""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sentiment import Sentiment
from nightscore.sources.fields import FIELDS_BY_ROLE, MAX_LENGTHS
from nightscore.sources.schema import TIMESTAMP
from nightscore.tasks.ingest.validation.expectations import Expectation
from nightscore.tasks.model_input import get_effective_labels

USER_COLUMNS = ("source", *(field.name for field in FIELDS_BY_ROLE.values()), "size_bytes")
_DATE_COLUMNS = ("reviewed_at", "updated_at")


def measure_sizes(rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Return `size_bytes`, and the length in characters of each column that has a limit."""
    lengths = {name: pc.utf8_length(rows[name]).fill_null(0) for name in MAX_LENGTHS}
    return {"size_bytes": _compute_size_bytes(rows), **lengths}


def list_used_columns(expectations: Iterable[Expectation]) -> list[str]:
    """Return the columns that `expectations` may read. Great Expectations hashes every cell."""
    words: set[str] = set()
    for expectation in expectations:
        if "table_column" in expectation.type or "column_index" in expectation.kwargs:
            return list(USER_COLUMNS)
        words.update(re.findall(r"\w+", str(expectation.kwargs)))
    return [name for name in USER_COLUMNS if name in words] or ["size_bytes"]


def build_user_frame(rows: pa.Table, column_names: list[str], time_zone: ZoneInfo) -> pd.DataFrame:
    """Return the columns `column_names` of `rows`, as the user's expectations see them."""

    def build_column(name: str) -> pa.ChunkedArray:
        if name == "size_bytes":
            return _compute_size_bytes(rows)
        if name == "label":
            labels = get_effective_labels(rows)
            return pc.if_else(labels, Sentiment.POSITIVE.value, Sentiment.NEGATIVE.value)
        if name in _DATE_COLUMNS:
            local_times = rows[name].to_pandas().dt.tz_convert(time_zone).dt.tz_localize(None)
            converted = pa.array(local_times).cast(TIMESTAMP)
            return pc.if_else(rows["local_time"].fill_null(False), rows[name], converted)
        return rows[name]

    frame: pd.DataFrame = pa.table({name: build_column(name) for name in column_names}).to_pandas()
    return frame


def convert_date_bounds(expectation: Expectation, time_zone: ZoneInfo) -> Expectation:
    """Return `expectation` with its bounds as timestamps. A plain date stands for its whole day."""
    kwargs = dict(expectation.kwargs)
    if kwargs.get("column") in _DATE_COLUMNS:
        for name, is_end_of_day in (
            ("min_value", bool(kwargs.get("strict_min"))),
            ("max_value", not kwargs.get("strict_max")),
        ):
            if name in kwargs:
                kwargs[name] = _convert_bound(kwargs[name], time_zone, is_end_of_day)
    return expectation.model_copy(update={"kwargs": kwargs})


def _convert_bound(bound: Any, time_zone: ZoneInfo, is_end_of_day: bool) -> Any:
    if isinstance(bound, str):
        try:
            bound = (datetime if len(bound) > len("2026-01-31") else date).fromisoformat(bound)
        except ValueError:
            return bound
    if isinstance(bound, datetime):
        return (bound.astimezone(time_zone) if bound.tzinfo else bound).replace(tzinfo=UTC)
    if isinstance(bound, date):
        return datetime.combine(bound, time.max if is_end_of_day else time.min, UTC)
    return bound


def _compute_size_bytes(rows: pa.Table) -> pa.ChunkedArray:
    return pc.add(*(pc.binary_length(rows[name]).fill_null(0) for name in ("text", "title")))
