"""Finds the column whose name indicates a role, and whose values are plausible for it."""

import re
from collections.abc import Callable

from nightscore.sources.inference.column_aliases import (
    get_alias_rank,
    get_exact_role,
    is_excluded_from_role,
    is_question,
    matches_role_pattern,
)
from nightscore.sources.inference.column_profile import (
    Sample,
    Samples,
    get_distinct_ratio,
    has_min_match_ratio,
    is_any_date,
    is_label_word,
    is_number,
    is_row_counter,
    is_typed_value,
    is_version,
)
from nightscore.sources.inference.labels import normalize_label
from nightscore.sources.inference.rating_columns import (
    is_recommendation_score,
)
from nightscore.sources.inference.ratings import parse_rating, parse_wrapped_rating
from nightscore.sources.inference.roles.text_columns import find_prose_column
from nightscore.sources.vocabulary.column_terms import find_concepts
from nightscore.sources.vocabulary.folding import get_name_key, normalize_name
from nightscore.sources.vocabulary.language_codes import parse_language

_MAX_LABEL_VALUES = 12


def _are_texts(values: Sample) -> bool:
    return not has_min_match_ratio(
        values,
        lambda value: is_typed_value(value) or (len(value) < 25 and parse_rating(value)),
        0.9,
    )


def _are_labels(values: Sample) -> bool:
    distinct_count = len(set(map(normalize_label, values)))
    return distinct_count <= _MAX_LABEL_VALUES and not has_min_match_ratio(values, is_version)


def _are_short(values: Sample) -> bool:
    return has_min_match_ratio(values, lambda value: len(value) <= 60, 0.9)


# Whether a sample is plausible for a role. A role without an entry accepts any values.
_VALUE_CHECKS: dict[str, Callable[[Sample], bool]] = {
    "text": _are_texts,
    "label": _are_labels,
    "rating": lambda values: has_min_match_ratio(values, parse_wrapped_rating),
    "date": lambda values: has_min_match_ratio(values, is_any_date),
    "updated": lambda values: has_min_match_ratio(values, is_any_date),
    "product": lambda values: not has_min_match_ratio(values, is_label_word),
    "country": lambda values: _are_short(values) and not has_min_match_ratio(values, is_number),
    "app_version": _are_short,
    "language": lambda values: has_min_match_ratio(values, parse_language),
}
# These aliases often mean something else, so they are used only if the values are plausible.
_AMBIGUOUS_ALIASES = {
    *("time", "at", "data", "day", "when", "posted", "published", "submitted"),
    *("note", "nota", "rate", "feedback", "reviews", "comments"),
}


def find_by_alias(role: str, columns: Samples) -> str | None:
    """Find a column whose name is an alias of `role`, or a translation of one."""
    names = _list_alias_columns(role, columns)
    if role == "id":
        return next((name for name in names if _is_review_id(name, columns[name])), None)
    if role in ("label", "rating", "app_version"):
        names.sort(key=lambda name: not columns[name])
    return next((name for name in names if _is_plausible(role, name, columns[name])), None)


def find_by_pattern(role: str, columns: Samples) -> str | None:
    """Find a column by the words of a longer name, such as "Any other comments?"."""
    candidates = {
        name: values
        for name, values in sorted(columns.items())
        if matches_role_pattern(name, role)
        and not get_exact_role(name)
        and _is_plausible(role, name, values)
        and (role != "label" or not values or has_min_match_ratio(values, _is_label_value))
    }
    if role == "text":
        return find_prose_column(candidates, min_word_count=0)
    if role == "rating":
        return _choose_rating_column(candidates, columns)
    return max(candidates, key=lambda name: len(candidates[name]), default=None)


def find_by_alias_ignoring_values(role: str, columns: Samples) -> str | None:
    """Find a column by its name alone, so that its invalid values are counted in a note."""
    names = _list_alias_columns(role, columns) if role in ("text", "rating", "date") else []
    return next(
        (
            name
            for name in names
            if get_name_key(name) not in _AMBIGUOUS_ALIASES and get_exact_role(name) == role
        ),
        None,
    )


def _list_alias_columns(role: str, columns: Samples) -> list[str]:
    """Return the columns whose name is an alias of `role`, best first."""
    ranks = {name: rank for name in columns if (rank := get_alias_rank(name, role)) is not None}
    return sorted(ranks, key=lambda name: (ranks[name], name))


def _is_plausible(role: str, name: str, values: Sample) -> bool:
    """Return whether the `values` of a column are consistent with `role`."""
    if role == "label" and is_recommendation_score(name, values):
        return False
    if not values:
        return True
    if role == "rating" and get_name_key(name) in _AMBIGUOUS_ALIASES:
        return has_min_match_ratio(values, parse_rating)
    return _VALUE_CHECKS.get(role, bool)(values)


def _is_review_id(name: str, values: Sample) -> bool:
    """Return False for a generic `id` that is a product id or a pandas row index."""
    key = get_name_key(name)
    if key in ("reviewid", "reviewsid", "externalid"):
        return True
    has_duplicates = len(values) >= 10 and get_distinct_ratio(values) < 0.4
    return not has_duplicates and not (key == "id" and is_row_counter(values, start=0))


def _choose_rating_column(candidates: Samples, columns: Samples) -> str | None:
    """Return the overall rating, else a recommendation score, else the only candidate."""
    scores = [
        name
        for name, values in sorted(columns.items())
        if is_recommendation_score(name, values)
        # A question's other words, such as "probability" or "purchase", do not change its role.
        and (is_question(name) or not is_excluded_from_role(name, "rating"))
    ]
    for name in candidates:
        if "overall" in normalize_name(name) or "overall" in find_concepts(name).concepts:
            return name
    # Aspect ratings, such as food and service, are not the review's rating.
    if len(candidates) == 1 and not scores:
        return next(iter(candidates))
    return next(iter(scores), None)


def _is_label_value(cell: str) -> bool:
    return is_label_word(cell) or bool(re.fullmatch(r"-?\d+", normalize_label(cell)))
