"""Converts the spooled cells of each role to `REVIEW_SCHEMA`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sentiment import Tone
from nightscore.sources.conversion.normalization import remove_rounded_ids
from nightscore.sources.fields import FIELDS_BY_ROLE
from nightscore.sources.inference.column_aliases import REJECT_ID
from nightscore.sources.inference.dates import DateKind, ParsedDates, parse_dates
from nightscore.sources.inference.labels import LabelMapping, get_label_tone, normalize_label
from nightscore.sources.inference.ratings import (
    compute_star_labels,
    parse_exported_scale,
    parse_rating,
    parse_ratings,
)
from nightscore.sources.limits import MAX_ATTRIBUTE_LENGTH, is_valid_source_name
from nightscore.sources.options import Scale
from nightscore.sources.raw_table import convert_distinct, set_null_where
from nightscore.sources.schema import REVIEW_SCHEMA
from nightscore.sources.vocabulary.label_words import get_word_tone
from nightscore.sources.vocabulary.language_codes import parse_language

# The cells of each role, and those of an export's own columns by their name.
type CellsByName = Mapping[str, pa.Array]

_MAX_SCALES_PER_BATCH = 20
_KEY_FIELDS = ("title", "product", "author", "reviewed_at", "rating")
_DROPPED_VALUE_NOTES = {
    "id": "Ids dropped because a spreadsheet rounded them, as in 1.2E+17",
    "date": "Dates dropped because they cannot be parsed",
    "updated": "Update times dropped because they cannot be parsed",
    "rating": "Ratings dropped because they are not a number on the scale",
    "label": "Labels dropped because their meaning is unknown",
}


@dataclass
class RowConverter:
    """Converts batches by what the first pass inferred, and counts the values that become null.

    Attributes:
        dayfirst: Whether the day precedes the month in an ambiguous date.
        reference_time: The time from which relative dates count back.
        has_dates: Whether any row of the input has a date cell.
        is_utc: Whether a date without a time zone is in UTC.
        scale: The rating scale, if it is known.
        is_recommendation: Whether the rating is a 0-10 recommendation score.
        label_mapping: The meaning of the label values, or None if they are held back.
        derives_labels: Whether a row without a label gets one from its rating.
        constants: The columns that have one value for every row.
    """

    dayfirst: bool
    reference_time: datetime
    has_dates: bool
    is_utc: bool
    scale: Scale | None
    is_recommendation: bool
    label_mapping: LabelMapping | None
    derives_labels: bool
    constants: Mapping[str, object]
    _dropped_counts: Counter[str] = field(default_factory=Counter)

    @property
    def notes(self) -> list[str]:
        """The count of the dropped values of each role."""
        return [
            f"{_DROPPED_VALUE_NOTES.get(role, f'Invalid {role} values dropped')}: {count:,}."
            for role, count in (+self._dropped_counts).items()
        ]

    def convert_cells(
        self, lines: pa.Array, cells: CellsByName
    ) -> tuple[pa.Table, dict[str, pa.Array]]:
        """Return the rows, and the columns that replace theirs in a key."""
        columns = {column.name: pa.nulls(len(lines), column.type) for column in REVIEW_SCHEMA}
        columns |= {column.name: cells[role] for role, column in FIELDS_BY_ROLE.items()}
        date_columns, is_relative = self._convert_dates(cells)
        columns |= date_columns | self._convert_ratings(cells) | self._convert_labels(cells)
        columns |= {
            "line": lines,
            "metadata": cells["metadata"],
            "external_id": remove_rounded_ids(cells["id"]),
            "language": convert_distinct(cells["language"], parse_language, pa.string()),
            "country": _remove_long_values(cells["country"]),
            "app_version": _remove_long_values(cells["app_version"]),
        }
        for role in ("id", "rating", "language", "country", "app_version"):
            self._count_dropped(role, columns[FIELDS_BY_ROLE[role].name], cells)
        columns |= _convert_export_columns(cells, columns)
        if "day" in cells:
            days = set_null_where(cells["date"].is_valid(), cells["day"])
            times = parse_dates(days, self.dayfirst, self.reference_time).timestamps
            columns["default_day"] = times.cast(pa.date32()).cast(pa.string())
        if self.derives_labels:
            star_labels = compute_star_labels(columns["rating_share"], self.is_recommendation)
            columns["star_label"] = pc.if_else(columns["tone_label"].is_null(), star_labels, None)

        key_overrides = {name: columns[name] for name in _KEY_FIELDS if name in self.constants}
        if is_relative.true_count:
            key_overrides["reviewed_at"] = set_null_where(is_relative, columns["reviewed_at"])
        for name, value in self.constants.items():
            columns[name] = pa.repeat(pa.scalar(value, REVIEW_SCHEMA.field(name).type), len(lines))
        return pa.table(columns, schema=REVIEW_SCHEMA), key_overrides

    def _count_dropped(self, role: str, values: pa.Array, cells: CellsByName) -> None:
        self._dropped_counts[role] += values.null_count - cells[role].null_count

    def _convert_dates(self, cells: CellsByName) -> tuple[dict[str, pa.Array], pa.Array]:
        """Return the date columns, and a mask of the rows whose date is relative."""
        dates, updates = (
            parse_dates(cells[role], self.dayfirst, self.reference_time)
            for role in ("date", "updated")
        )
        self._count_dropped("date", dates.timestamps, cells)
        self._count_dropped("updated", updates.timestamps, cells)
        if updates.timestamps.null_count < len(updates.timestamps):
            pairs = zip(dates, updates, strict=True)
            dates = ParsedDates(*(pc.if_else(cells["date"].is_valid(), *pair) for pair in pairs))
        columns = {
            "reviewed_at": dates.timestamps,
            # An approximate time cannot order the versions of a review.
            "updated_at": set_null_where(updates.is_approximate, updates.timestamps),
            "local_time": pc.and_(dates.is_naive, not self.is_utc),
            "date_is_approximate": _keep_true(dates.is_approximate),
            "date_is_unreadable": _keep_true(pc.and_(dates.timestamps.is_null(), self.has_dates)),
        }
        is_relative = pc.equal(dates.kinds, pa.scalar(DateKind.RELATIVE, pa.int8()))
        return columns, is_relative.fill_null(False)

    def _convert_ratings(self, cells: CellsByName) -> dict[str, pa.Array]:
        ratings, shares = parse_ratings(cells["rating"], self.scale)
        # A rejects export has a scale per row.
        if (scales := cells.get("rating_scale")) is not None:
            for scale_text in scales.drop_null().unique()[:_MAX_SCALES_PER_BATCH].to_pylist():
                mask = pc.equal(scales, scale_text).fill_null(False)
                scale = parse_exported_scale(scale_text) or self.scale
                scale_ratings, scale_shares = parse_ratings(cells["rating"], scale)
                ratings = pc.if_else(mask, scale_ratings, ratings)
                shares = pc.if_else(mask, scale_shares, shares)
        return {"rating": ratings, "rating_share": shares}

    def _convert_labels(self, cells: CellsByName) -> dict[str, pa.Array]:
        mapping = self.label_mapping or {}
        values = convert_distinct(cells["label"], normalize_label, pa.string())
        if self.label_mapping is not None:
            known_count = pc.is_in(values, pa.array(list(mapping), pa.string())).true_count
            self._dropped_counts["label"] += len(values) - values.null_count - known_count
        tones = convert_distinct(values, lambda value: get_label_tone(value, mapping), pa.string())
        return {"label": convert_distinct(values, mapping.get, pa.bool_()), "tone_label": tones}


def _convert_export_columns(cells: CellsByName, columns: CellsByName) -> dict[str, pa.Array]:
    """Return the columns that a file from `export` or `rejects export` states directly."""
    converters = {
        REJECT_ID: ("reject_id", _parse_int64),
        "review_id": ("exported_review_id", _parse_int64),
        "rating_share": ("rating_share", _parse_share),
        "date_is_approximate": ("date_is_approximate", _parse_true),
        "tone_label": ("tone_label", lambda text: text.lower() if text.lower() in Tone else None),
    }
    if "review_id" in cells:
        converters["source"] = ("row_source", _parse_source_name)
    converted = {
        name: convert_distinct(cells[column], parse, REVIEW_SCHEMA.field(name).type)
        for column, (name, parse) in converters.items()
        if column in cells
    }
    if "tone_label" in converted:
        # The label of a review export may come from its rating, which gives no tone.
        own_tones = [] if "review_id" in cells else [columns["tone_label"]]
        converted["tone_label"] = pc.coalesce(*own_tones, converted["tone_label"])
    if "day" in cells:
        # A review that has a day but no date came from a source without dates.
        has_no_date = pc.and_(cells["day"].is_null(), columns["reviewed_at"].is_null())
        is_unreadable = pc.if_else(
            cells["date"].is_null(), has_no_date, columns["date_is_unreadable"]
        )
        converted["date_is_unreadable"] = _keep_true(is_unreadable)
    return converted


def _keep_true(mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, True, None)


def _remove_long_values(cells: pa.Array) -> pa.Array:
    return set_null_where(pc.greater(pc.utf8_length(cells), MAX_ATTRIBUTE_LENGTH), cells)


def _parse_int64(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 19 else None


def _parse_share(text: str) -> float | None:
    return rating.value if (rating := parse_rating(text)) and 0 <= rating.value <= 1 else None


def _parse_true(text: str) -> bool | None:
    return text == "1" or get_word_tone(text) == Tone.POSITIVE or None


def _parse_source_name(text: str) -> str | None:
    return text if is_valid_source_name(text) else None
