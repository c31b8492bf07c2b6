"""Infers the roles of a table that has a header."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from nightscore.sources.fields import ROLES
from nightscore.sources.inference.column_aliases import (
    get_exact_role,
)
from nightscore.sources.inference.column_profile import (
    Samples,
    has_min_match_ratio,
)
from nightscore.sources.inference.own_exports import find_model_output_columns
from nightscore.sources.inference.rating_columns import (
    find_average_ratings,
)
from nightscore.sources.inference.ratings import parse_rating
from nightscore.sources.inference.roles.by_value import find_column_by_values
from nightscore.sources.inference.roles.column_roles import ColumnMapping, ColumnRoles
from nightscore.sources.inference.roles.messages import get_safe_name
from nightscore.sources.inference.roles.name_matching import (
    find_by_alias,
    find_by_alias_ignoring_values,
    find_by_pattern,
)
from nightscore.sources.inference.roles.text_columns import find_prose_column, find_text_parts
from nightscore.sources.raw_table import LIST_SUFFIX
from nightscore.sources.vocabulary.folding import get_name_key, normalize_name


def infer_roles_from_names(
    columns: Samples, roles: ColumnRoles, joins_parts: bool, is_stored: bool, notes: list[str]
) -> None:
    """Add the roles that `roles` lacks, for a table with a header.

    Args:
        columns: A sample of each column, by name.
        roles: The explicit and stored roles.
        joins_parts: Whether to append columns such as pros and cons to the text.
        is_stored: Whether earlier files with these columns were read in the same way.
        notes: The list to which warnings are appended.
    """
    mapping = roles.mapping
    can_reassign_title = "title" not in mapping and "product" not in mapping
    model_columns = find_model_output_columns(columns)
    averages = {} if "rating" in mapping else find_average_ratings(columns)
    candidates = {
        name: values
        for name, values in columns.items()
        if name not in model_columns and name not in averages and not name.endswith(LIST_SUFFIX)
    }
    if joins_parts:
        roles.extra_text = find_text_parts(roles.get_unmapped_columns(candidates))
    if any(candidates[name] for name in roles.extra_text):
        # Beside a respondent's answers, a plain "Remarks" may as well be written by the staff.
        candidates = {
            name: values
            for name, values in candidates.items()
            if normalize_name(name) not in ("remark", "remarks")
        }
    for find_column in (find_by_alias, find_by_pattern, find_by_alias_ignoring_values):
        for role in ROLES:
            if role not in mapping and (
                name := find_column(role, roles.get_unmapped_columns(candidates))
            ):
                mapping[role] = name
    if "text" not in mapping:
        _infer_unnamed_text(columns, roles.get_unmapped_columns(candidates), roles, notes)
    # A date that only a later file reveals would change the identity of its reviews.
    for role in ("label", "rating") if is_stored else ("label", "rating", "date"):
        unmapped = roles.get_unmapped_columns(candidates)
        if (
            role not in mapping
            and not (role == "label" and model_columns)
            and (name := find_column_by_values(role, unmapped, mapping.get("text")))
        ):
            mapping[role] = name
    if "id" not in mapping and any(get_exact_role(name) == "id" for name in columns):
        # Stored as disabled, so that the next file's reviews are identified in the same way.
        mapping["id"] = None
    if can_reassign_title and _is_product_title(mapping, columns):
        mapping["product"], mapping["title"] = mapping["title"], None
    for group_column in averages.values():
        if "product" not in mapping and get_name_key(group_column or "") == "name":
            mapping["product"] = group_column
    notes += _describe_excluded_columns(mapping, averages, model_columns)


def _infer_unnamed_text(
    columns: Samples, candidates: Samples, roles: ColumnRoles, notes: list[str]
) -> None:
    """Use the first part of a review as its text, or else the only candidate that has prose."""
    if roles.extra_text:
        roles.mapping["text"] = roles.extra_text.pop(0)
    elif name := find_prose_column(candidates, min_word_count=3):
        roles.mapping["text"] = name
        notes.append(
            f"Column {get_safe_name(name, columns)} is used as the text. "
            "Pass --text to use another."
        )


def _describe_excluded_columns(
    mapping: ColumnMapping, average_columns: Iterable[str], model_columns: list[str]
) -> Iterator[str]:
    """Yield a note for each column that is named like a missing role, but was not used for it."""
    if "rating" not in mapping:
        for name in average_columns:
            yield (
                f"Column {name!r} appears to be the product's average, so it is not used as the "
                f"rating. If it is the review's own, pass --rating {name!r}."
            )
    predicted_labels = [name for name in model_columns if get_exact_role(name) == "label"]
    if predicted_labels and "label" not in mapping:
        yield (
            f"Column {predicted_labels[0]!r} appears to be model output, so it is not used as "
            f"labels. If it is ground truth, pass --label {predicted_labels[0]!r}."
        )


def _is_product_title(mapping: ColumnMapping, columns: Samples) -> bool:
    """Return whether the title column names the product, as in game and film exports.

    Scrapers list the reviews of a product consecutively, so such a title repeats in long runs.
    """
    title, product_id = mapping.get("title"), mapping.get("product")
    # A product name takes precedence over the title, and the title over a product id.
    if product_id is not None and not get_name_key(product_id).endswith("id"):
        return False
    if title is None or get_name_key(title) != "title":
        return False
    if any(re.search("hours?played|playtime|earlyaccess", get_name_key(name)) for name in columns):
        return True
    values = columns[title]
    if len(values) < 10 or has_min_match_ratio(values, parse_rating):
        return False
    if product_id and len(set(columns[product_id])) != len(set(values)):
        return False
    return sum(left == right for left, right in pairwise(values)) >= 0.8 * len(values)
