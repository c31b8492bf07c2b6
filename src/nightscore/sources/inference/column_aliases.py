"""Matches column names against the aliases, patterns and translations of each role."""

import re
from functools import lru_cache

from nightscore.sources.fields import ROLES, SIGNATURE_ROLES
from nightscore.sources.raw_table import LIST_SUFFIX
from nightscore.sources.vocabulary.column_terms import find_concepts
from nightscore.sources.vocabulary.folding import MAX_NAME_LENGTH, get_name_key, normalize_name

# The column that identifies a file from `rejects export`.
REJECT_ID = "nightscore_reject_id"
# The JSON reader prefixes this to the keys of an object that contains a list of reviews.
PARENT_PREFIX = "parent."

_ALIAS_RANKS = {
    name: {alias: rank for rank, alias in enumerate(f"{role.aliases} {role.extra_aliases}".split())}
    for name, role in ROLES.items()
}
_SIGNATURE_ALIASES = {name: set(ROLES[name].aliases.split()) for name in SIGNATURE_ROLES}
# JSON path segments that do not describe the field, and a unit in brackets after a name.
# Stored signatures depend on this pattern.
_AFFIX_PATTERN = re.compile(
    r"^((reviews?|attributes|fields|properties|node|data|_source|dates|comments\.userComment)\.)+(?=.)"
    r"|(?<=.)\.(label|value|text|seconds|\$oid|\$date)$|(?<=.)\s*[(\[][^()]*[)\]]$",
    re.IGNORECASE,
)
# Further such segments, and an XML namespace.
_EXTRA_PREFIX_PATTERN = re.compile(
    r"^((_airbyte_data|content|payload|record|ratings|reviewRating|products?)\.)+(?=.)|^[a-z]+:(?=\w)"
)
# The roles that a translated name can indicate although it has unknown words.
_VALUE_CHECKED_ROLES = ("text", "rating", "date", "label")


def _compile_word_pattern(pattern: str | None) -> re.Pattern[str]:
    """Compile `pattern` to match whole words. None gives a pattern that never matches."""
    return re.compile(rf"\b(?:{pattern})\b" if pattern else "(?!)")


_WORD_PATTERNS = {
    name: (_compile_word_pattern(role.include_pattern), _compile_word_pattern(role.exclude_pattern))
    for name, role in ROLES.items()
}


def strip_affixes(name: str) -> str:
    """Return `name` without the path segments and units that do not describe the field."""
    return _AFFIX_PATTERN.sub("", name[:MAX_NAME_LENGTH])


def is_signature_column(name: str) -> bool:
    """Return whether the JSON key `name` enters the stored signature of its file."""
    return any(has_signature_alias(name, role) for role in SIGNATURE_ROLES)


def has_signature_alias(name: str, role: str) -> bool:
    """Return whether `name` is among the aliases of `role` that stored signatures depend on."""
    aliases = _SIGNATURE_ALIASES[role]
    if name.endswith(LIST_SUFFIX):
        return False
    if name.startswith(PARENT_PREFIX):
        own_name = name.removeprefix(PARENT_PREFIX)
        is_alias = get_name_key(own_name) in aliases | {"name", "title"}
        return role == "product" and "." not in own_name and is_alias
    return not aliases.isdisjoint((get_name_key(name), get_name_key(strip_affixes(name))))


def get_alias_rank(name: str, role: str) -> int | None:
    """Return the index of `name` among the aliases of `role`, or None if it is not one.

    A translation ranks below every alias.
    """
    ranks = _ALIAS_RANKS[role]
    if name.endswith(LIST_SUFFIX):
        return None
    if name.startswith(PARENT_PREFIX):
        # The parent of a list of reviews is their product. Its rating and date are not theirs.
        if role != "product":
            return None
        name = name.removeprefix(PARENT_PREFIX)
        if get_name_key(name) in ("name", "title") or find_concepts(name).concepts == {"name"}:
            return len(ranks)
    for key in _list_name_keys(name):
        if key in ranks:
            return ranks[key]
    concepts, is_complete = find_concepts(strip_affixes(name))
    if not is_complete or role not in _get_concept_roles(concepts):
        return None
    # An id identifies an author better than a name does, but a product's name is more readable.
    is_preferred = ("id" in concepts) == (role == "author") and "evaluation" not in concepts
    return len(ranks) + (1 if is_preferred or concepts & {"content", "overall"} else 2)


@lru_cache(maxsize=4096)
def _list_name_keys(name: str) -> tuple[str, ...]:
    stem = strip_affixes(name)
    # `product.id` and `product.title` describe the product, and not the review.
    is_product_field = re.match(r"products?\.(?!product)", stem)
    short_stem = stem if is_product_field else _EXTRA_PREFIX_PATTERN.sub("", stem)
    return get_name_key(name), get_name_key(stem), get_name_key(short_stem)


def _get_concept_roles(concepts: frozenset[str]) -> tuple[str, ...]:
    """Return the roles that a name composed of `concepts` can have."""
    if concepts & {"reply", "average", "event", "contact", "pros", "cons"}:
        return ()
    is_about_review = bool(concepts & {"review", "evaluation"})
    owner = "product" if "product" in concepts else None
    if concepts & {"author", "person"}:
        owner = "author"
    if "count" in concepts:
        # "Number of stars" is a rating.
        return ("rating",) if concepts == {"count", "rating"} else ()
    if "updated" in concepts:
        return ("updated",)
    if "date" in concepts or concepts == {"posted"}:
        return ("date",) if is_about_review or not owner else ()
    for concept in ("version", "country", "language"):
        if concept in concepts:
            return ("app_version" if concept == "version" else concept,)
    if concepts & {"id", "name", "title"} and owner and not is_about_review:
        return (owner,)
    if "author" in concepts or concepts >= {"name", "person"}:
        return ("author",)
    # A bare "number" is a row number.
    if "id" in concepts:
        return ("id",) if is_about_review else ()
    for concept in ("title", "label", "rating"):
        if concept in concepts:
            return (concept,)
    if "recommendation" in concepts:
        return ("label",)
    if concepts & {"review", "content"}:
        return ("text",)
    if "evaluation" in concepts:
        return ("text", "rating")
    return (owner,) if owner else ()


def is_excluded_from_role(name: str, role: str) -> bool:
    """Return whether a word of `name` rules out `role`, as "birth" does for a date."""
    return bool(
        name.startswith(PARENT_PREFIX)
        or name.endswith(LIST_SUFFIX)
        or _WORD_PATTERNS[role][1].search(normalize_name(name))
        or find_concepts(name).concepts & {"reply", "average", "event", "contact", "count"}
    )


def matches_role_pattern(name: str, role: str) -> bool:
    """Return whether the words of a longer name, such as "Any other comments?", indicate `role`."""
    # The App Store wraps every value in an object with the key `label`.
    words = normalize_name(name.removesuffix(".label"))
    is_match = _WORD_PATTERNS[role][0].search(words) or (
        role in _VALUE_CHECKED_ROLES and role in _get_concept_roles(find_concepts(name).concepts)
    )
    return bool(is_match) and not is_excluded_from_role(name, role)


@lru_cache(maxsize=4096)
def get_exact_role(name: str) -> str | None:
    """Return the role that has `name` as an alias, or else as a translation."""
    ranks = {role: rank for role in ROLES if (rank := get_alias_rank(name, role)) is not None}
    listed_roles = (role for role, rank in ranks.items() if rank < len(_ALIAS_RANKS[role]))
    return next(listed_roles, next(iter(ranks), None))


@lru_cache(maxsize=4096)
def get_likely_role(name: str) -> str | None:
    """Return the role that `name` indicates, by alias or else by pattern."""
    return get_exact_role(name) or next(
        (role for role in ROLES if matches_role_pattern(name, role)), None
    )


def is_question(name: str) -> bool:
    """Return whether `name` is a survey question."""
    return bool(re.search(r"[?\uff1f\u061f]|^(what|why|how|please|tell us)\b.* ", name.lower()))
