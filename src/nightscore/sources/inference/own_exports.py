"""Recognizes the files that nightscore writes, and the columns that any model wrote."""

import re
from collections.abc import Iterable

from nightscore.sources.fields import FIELDS_BY_ROLE
from nightscore.sources.inference.column_aliases import REJECT_ID
from nightscore.sources.inference.column_profile import Samples, has_min_match_ratio, is_fraction
from nightscore.sources.vocabulary.folding import get_name_key, normalize_name

# Only a file from `export` has all of these.
_REVIEW_EXPORT_KEYS = {"reviewid", "source", "externalid", "status", "modelversion"}
# The columns of `export` and `rejects export` that have no role and are not metadata.
_REVIEW_EXPORT_COLUMNS = (
    *("review_id", "source", "day", "rating_share", "metadata", "date_is_approximate"),
    *("tone_label", "status", "sentiment", "probability", "uncertain", "model_version", "run_id"),
    *("scored_at", "tone", "predicted_stars", "words", "topics"),
)
_REJECTS_EXPORT_COLUMNS = (
    *(REJECT_ID, "rating_scale", "metadata", "tone_label"),
    *("reason", "source", "file", "line", "raw"),
)
_MODEL_COLUMN_PATTERN = re.compile(
    r"(sentiment )?(probability|prob|confidence|compound|subjectivity)( score)?"
    r"|model( version)?(?<!^model)|(sentiment|polarity|vader|textblob) (scores?|compound|polarity)"
)


def find_export_columns(names: Iterable[str]) -> dict[str, str]:
    """Return the export's own columns by their standard name, or nothing for any other file."""
    names_by_key = {get_name_key(name): name for name in names}
    standard_names: tuple[str, ...] = ()
    if get_name_key(REJECT_ID) in names_by_key:
        standard_names = _REJECTS_EXPORT_COLUMNS
    elif names_by_key.keys() >= _REVIEW_EXPORT_KEYS:
        standard_names = _REVIEW_EXPORT_COLUMNS
    keys = {name: get_name_key(name) for name in standard_names}
    return {name: names_by_key[key] for name, key in keys.items() if key in names_by_key}


def map_export_columns(columns: Samples) -> dict[str, str] | None:
    """Return the column of each role in a file from `export` or `rejects export`, else None."""
    if not (export_columns := find_export_columns(columns)):
        return None
    names_by_key = {get_name_key(name): name for name in columns}
    # A rejects export names its columns after the roles, and a review export after the fields.
    keys = {
        role: get_name_key(role if REJECT_ID in export_columns else field.name)
        for role, field in FIELDS_BY_ROLE.items()
    }
    return {role: names_by_key[key] for role, key in keys.items() if key in names_by_key}


def find_model_output_columns(columns: Samples) -> list[str]:
    """Return the columns of fractional scores, and the predicted classes that accompany them."""
    keys = {name: get_name_key(name) for name in columns}
    output_columns = [
        name
        for name, values in columns.items()
        if keys[name] in ("score", "polarity", "sentiment")
        and has_min_match_ratio(values, is_fraction)
    ]
    has_model_column = any(_MODEL_COLUMN_PATTERN.fullmatch(normalize_name(name)) for name in keys)
    if not output_columns and not has_model_column:
        return []
    # `predict --file` appends these, with a prefix if the input had a column of the same name.
    if {"probability", "uncertain", "tone"} <= set(columns):
        return [
            name
            for name in ("sentiment", "tone", "stars")
            if name in columns and f"predicted_{name}" not in columns
        ]
    if any("pred" in key for key in keys.values()):
        return output_columns
    class_columns = [
        name for name in keys if re.search("(sentiment(label)?|polarity)$", keys[name])
    ]
    # A classifier writes a plain `label` beside its score.
    return output_columns + (class_columns or [name for name in keys if keys[name] == "label"])
