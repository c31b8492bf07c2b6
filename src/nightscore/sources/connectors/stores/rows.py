"""Converts the reviews of a store to the standard schema."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from nightscore.sources.connectors.stores.base import MalformedEntry, Review
from nightscore.sources.inference.ratings import compute_star_labels
from nightscore.sources.metadata import encode_metadata
from nightscore.sources.schema import REVIEW_SCHEMA, Chunk, MalformedRow, sanitize_text

_MALFORMED_REASON = "The store's entry lacks a field or has an invalid value"


def build_chunk(
    reviews: Sequence[Review],
    malformed_entries: Sequence[MalformedEntry],
    constants: Mapping[str, str],
) -> Chunk:
    """Return one chunk, with `constants` as the values of their columns in every row."""
    records = [
        _to_record(review) | {**constants, "line": line} for line, review in enumerate(reviews, 1)
    ]
    rows = pa.Table.from_pylist(records, REVIEW_SCHEMA)
    rows = rows.set_column(
        REVIEW_SCHEMA.get_field_index("star_label"),
        "star_label",
        compute_star_labels(rows["rating_share"].combine_chunks()),
    )
    malformed = [
        MalformedRow(line, reason=_MALFORMED_REASON, **_sanitize_values(entry._asdict()))
        for line, entry in enumerate(malformed_entries, len(reviews) + 1)
    ]
    return Chunk(rows, malformed)


def _sanitize_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: sanitize_text(value).strip() or None if isinstance(value, str) else value
        for name, value in values.items()
    }


def _to_record(review: Review) -> dict[str, Any]:
    return _sanitize_values(dict(review)) | {
        "local_time": False,
        "rating_share": None if review.rating is None else (review.rating - 1) / 4,
        "metadata": encode_metadata(review.metadata),
    }
