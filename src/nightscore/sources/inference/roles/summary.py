"""Tells the user which roles were found, and which columns may have been overlooked."""

from nightscore.sources.inference.column_aliases import get_likely_role
from nightscore.sources.inference.column_profile import (
    Sample,
    Samples,
    are_written_dates,
    has_min_match_ratio,
    is_date,
    is_fraction,
)
from nightscore.sources.inference.ratings import parse_rating
from nightscore.sources.inference.roles.by_value import are_explicit_ratings, are_possible_ratings
from nightscore.sources.inference.roles.column_roles import ColumnRoles
from nightscore.sources.inference.roles.messages import format_column_names
from nightscore.sources.inference.roles.text_columns import is_prose
from nightscore.sources.vocabulary.column_terms import find_concepts
from nightscore.sources.vocabulary.folding import normalize_name


def describe_roles(roles: ColumnRoles, columns: Samples, unused_columns: Samples) -> list[str]:
    """Return a note of the roles, and one for each type of value that `unused_columns` have."""
    assignments = [
        f"{role} = "
        + format_column_names(roles.text_columns if role == "text" else [name], columns)
        for role, name in roles.mapping.items()
        if name
    ]
    notes = [f"Columns found: {'; '.join(assignments)}."]
    types = {name: _get_apparent_role(name, values) for name, values in unused_columns.items()}
    for role, noun in (("text", "text"), ("rating", "a rating"), ("date", "a date")):
        if names := [name for name in types if types[name] == role]:
            notes.append(
                f"Looks like {noun} but is not used as one: {format_column_names(names, columns)}. "
                f"Pass --{role} to use it."
            )
    return notes


def _get_apparent_role(name: str, values: Sample) -> str | None:
    words = {*normalize_name(name).split(), *find_concepts(name).concepts}
    named_role = get_likely_role(name)
    has_date_name = named_role in ("date", "updated") or words & {"date", "time", "at"}
    if are_written_dates(values) or (has_date_name and has_min_match_ratio(values, is_date)):
        return "date"
    has_rating_name = named_role == "rating" or words & {"rating", "score", "stars"}
    if has_rating_name and words.isdisjoint({"count", "num", "number", "total", "max", "min"}):
        if has_min_match_ratio(
            values, lambda value: parse_rating(value) and not is_fraction(value)
        ):
            return "rating"
    elif are_explicit_ratings(values) or are_possible_ratings(name, values):
        return "rating"
    return "text" if is_prose(values) else None
