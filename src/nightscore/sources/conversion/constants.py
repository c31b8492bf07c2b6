"""Converts the values of `--constant` to the columns that every review gets."""

from datetime import datetime

import pyarrow as pa

from nightscore.errors import InputError
from nightscore.sentiment import Tone
from nightscore.sources.conversion.normalization import normalize_column
from nightscore.sources.fields import FIELDS_BY_ROLE
from nightscore.sources.inference.dates import DateOrderDetector, parse_dates
from nightscore.sources.inference.labels import normalize_label
from nightscore.sources.inference.ratings import compute_star_labels, parse_ratings
from nightscore.sources.limits import MAX_METADATA_VALUE_BYTES
from nightscore.sources.metadata import is_personal_column
from nightscore.sources.options import ReadOptions, Scale
from nightscore.sources.schema import sanitize_text
from nightscore.sources.vocabulary.folding import get_name_key
from nightscore.sources.vocabulary.label_words import get_word_tone
from nightscore.sources.vocabulary.language_codes import parse_language

_ROLES_BY_KEY = {"tonelabel": "label"} | {
    get_name_key(name): role
    for role, field in FIELDS_BY_ROLE.items()
    for name in (role, field.name)
}
_LABELS_BY_TONE = {Tone.POSITIVE: True, Tone.NEGATIVE: False}


def get_metadata_constants(options: ReadOptions) -> dict[str, str]:
    """Return the constants whose name is not a field, by metadata key."""
    constants = {}
    for name, value in (options.constant or {}).items():
        if get_name_key(name) == "source":
            raise InputError(f"--constant cannot set the source. Pass --source {value!r}.")
        if get_name_key(name) in _ROLES_BY_KEY:
            continue
        if (
            is_personal_column(name)
            or len(sanitize_text(value).encode()) > MAX_METADATA_VALUE_BYTES
        ):
            raise InputError(
                f"--constant cannot set {name!r}, because metadata holds no personal field and no "
                f"value over {MAX_METADATA_VALUE_BYTES:,} bytes."
            )
        constants[sanitize_text(name).removeprefix("metadata.")] = sanitize_text(value)
    return constants


def convert_field_constants(options: ReadOptions, reference_time: datetime) -> dict[str, object]:
    """Return the value of each `REVIEW_SCHEMA` column that the constants in `options` determine.

    Raises:
        InputError: A value is invalid for its field, or the field identifies a review.
    """
    values: dict[str, object] = {}
    for name, text in (options.constant or {}).items():
        if not (role := _ROLES_BY_KEY.get(get_name_key(name))):
            continue
        if role in ("id", "text"):
            raise InputError(f"--constant cannot set {name!r}, which must differ between reviews.")
        if not (columns := _convert_constant(role, sanitize_text(text), options, reference_time)):
            raise InputError(f"--constant {name}={text!r} is not a valid {role}.")
        values |= columns
    return values


def _convert_constant(
    role: str, text: str, options: ReadOptions, reference_time: datetime
) -> dict[str, object] | None:
    cells = normalize_column(role, pa.array([text]))
    field = FIELDS_BY_ROLE[role]
    columns: dict[str, object] = {field.name: cells[0].as_py()}
    if field.data_type == "timestamp":
        detector = DateOrderDetector()
        detector.add_cells(cells, pa.array([1]))
        dayfirst = detector.infer_dayfirst(options.dayfirst, None, [])
        dates = parse_dates(cells, bool(dayfirst), reference_time)
        columns[field.name] = dates.timestamps[0].as_py()
        if role == "date":
            columns["local_time"] = dates.is_naive[0].as_py()
            columns["date_is_approximate"] = dates.is_approximate[0].as_py() or None
            columns["date_is_unreadable"] = None
    elif role == "rating":
        ratings, shares = parse_ratings(cells, Scale.parse(options.scale or "1-5"))
        columns["rating"], columns["rating_share"] = ratings[0].as_py(), shares[0].as_py()
        columns["star_label"] = compute_star_labels(shares)[0].as_py()
    elif role == "label":
        if not (tone := get_word_tone(normalize_label(text))):
            return None
        return {"label": _LABELS_BY_TONE.get(tone), "tone_label": tone, "star_label": None}
    elif role == "language":
        columns["language"] = parse_language(text)
    return None if columns[field.name] is None else columns
