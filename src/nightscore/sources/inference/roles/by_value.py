"""Infers roles from values, in a table that has no header or whose names indicate none."""

import re

from nightscore.sources.inference.column_aliases import (
    get_likely_role,
    is_excluded_from_role,
    is_question,
)
from nightscore.sources.inference.column_profile import (
    Sample,
    Samples,
    are_written_dates,
    get_mean_word_count,
    has_min_match_ratio,
    is_label_word,
    is_number,
    is_row_counter,
)
from nightscore.sources.inference.labels import normalize_label
from nightscore.sources.inference.ratings import parse_rating
from nightscore.sources.inference.roles.column_roles import ColumnRoles
from nightscore.sources.inference.roles.text_columns import find_prose_column
from nightscore.sources.vocabulary.folding import normalize_name
from nightscore.sources.vocabulary.label_words import is_sentiment_word

# Names such as col3, Q1 and "Unnamed: 2".
_PLACEHOLDER_PATTERN = re.compile(r"((col|column|field|var|unnamed|question|[a-z]) ?)?\d+|[a-z]")
# Small whole numbers in such a column are not ratings.
_QUANTITY_PATTERN = re.compile(
    r"\b(nr|no|n|idx|index|row|page|rank|votes?|likes?|helpful\w*|useful|funny|thumbs|qty|quantity"
    r"|price|size|level|tier|priority|nights?|days?|weeks?|months?|years?|hours?|many|often|long)\b"
)


def _are_sentiment_words(values: Sample) -> bool:
    """Return whether `values` are words such as "positive" and "negative"."""
    return has_min_match_ratio(values, lambda value: is_sentiment_word(normalize_label(value)), 0.9)


def are_explicit_ratings(values: Sample) -> bool:
    """Return whether `values` are written as only ratings are: "4/5", "4 stars" or "★★★★☆"."""
    pattern = re.compile(r"[★⭐]|\bstars?\b|(/|out of) ?(5|10)$", re.IGNORECASE)
    return has_min_match_ratio(
        values, lambda cell: pattern.search(cell) and parse_rating(cell), 0.9
    )


def are_possible_ratings(name: str, values: Sample) -> bool:
    """Return whether a column has varying whole numbers that fit a scale of five or ten points."""
    if _QUANTITY_PATTERN.search(normalize_name(name)) or is_row_counter(values, start=1):
        return False
    if not has_min_match_ratio(values, re.compile(r"([1-9]|10)([.,]0)?").fullmatch, 0.95):
        return False
    ratings = {rating.value for value in values if (rating := parse_rating(value))}
    return len(ratings) > 1 and 4 <= max(ratings) <= 10


def find_column_by_values(role: str, columns: Samples, text_column: str | None) -> str | None:
    """Return the only column whose values indicate `role`, and whose name does not rule it out."""
    # If even the text has an unknown name, the header is in an unknown language or code.
    has_unknown_names = get_likely_role(text_column or "") is None

    def is_match(name: str, values: Sample) -> bool:
        if role == "label":
            return _are_sentiment_words(values)
        if role == "date":
            return are_written_dates(values)
        is_placeholder = _PLACEHOLDER_PATTERN.fullmatch(normalize_name(name))
        # An unnamed first column is a row index.
        is_uninformative = name != "1" and (
            has_unknown_names or is_placeholder or is_question(name)
        )
        return are_explicit_ratings(values) or (
            is_uninformative and are_possible_ratings(name, values)
        )

    names = [
        name
        for name, values in columns.items()
        if get_likely_role(name) is None
        and not is_excluded_from_role(name, role)
        and is_match(name, values)
    ]
    return names[0] if len(names) == 1 else None


def infer_roles_from_values(columns: Samples, roles: ColumnRoles, notes: list[str]) -> None:
    """Add the roles for which exactly one column has matching values, for a headerless table."""
    mapping = roles.mapping

    def are_labels(values: Sample) -> bool:
        distinct = set(map(normalize_label, values))
        is_binary = distinct == {"0", "4"} or any(
            distinct <= {"1", other} for other in ("0", "2", "-1")
        )
        if has_min_match_ratio(values, lambda value: is_sentiment_word(normalize_label(value))):
            return True
        # In a wide table, a yes/no column could mean anything.
        return (is_binary or has_min_match_ratio(values, is_label_word, 0.9)) and len(columns) <= 3

    def are_ratings(values: Sample) -> bool:
        ratings = [rating.value for value in values if (rating := parse_rating(value))]
        is_numeric = len(ratings) >= 0.9 * len(values) and get_mean_word_count(values) < 2
        return is_numeric and min(ratings) >= 1 and 2 < max(ratings) <= 10

    if "text" not in mapping:
        non_numeric_columns = {
            name: values
            for name, values in roles.get_unmapped_columns(columns).items()
            if not has_min_match_ratio(values, is_number)
        }
        mapping["text"] = find_prose_column(non_numeric_columns, min_word_count=0)
    predicates = {"label": are_labels, "rating": are_ratings, "date": are_written_dates}
    for role, predicate in predicates.items():
        candidates = [
            name
            for name, values in roles.get_unmapped_columns(columns).items()
            if values and predicate(values)
            if not (name == "1" and is_row_counter(values, start=1))
        ]
        if role not in mapping and len(candidates) == 1:
            mapping[role] = candidates[0]
    if roles.get_unmapped_columns(columns):
        notes.append("There is no header. Map further columns by position, as in --id 1.")
