"""Tells a review's rating from its product's average, and finds what states a rating's scale."""

import re

from nightscore.sources.fields import PERSON_WORDS
from nightscore.sources.inference.column_aliases import get_alias_rank, get_likely_role
from nightscore.sources.inference.column_profile import Sample, Samples, has_min_match_ratio
from nightscore.sources.inference.ratings import (
    RECOMMENDATION_SCALE,
    ScaleHint,
    describes_reversed_scale,
    normalize_rating_text,
    parse_rating,
    parse_wrapped_rating,
)
from nightscore.sources.options import Scale
from nightscore.sources.vocabulary.column_terms import find_concepts
from nightscore.sources.vocabulary.folding import get_name_key, normalize_name

_PRODUCT_RATING_PATTERN = re.compile(
    r"\b(average|avg|mean|aggregated?|product|app|item|hotel|place|business|company|restaurant"
    r"|listing|store|shop|seller|movie|book)\b"
)
_OWN_RATING_PATTERN = re.compile(rf"\b({PERSON_WORDS}|reviews?|my|your|given|individual)\b")
_NPS_PATTERN = re.compile(r"\b(nps|net promoter)\b")
# "(0-10)", "from 1 to 7", "de 0 à 10", and "0 = never, 10 = always".
_RANGE_PATTERN = re.compile(r"(?<![\d.])([01])(?![\d.])\D{1,40}?(100|20|10|[3-7])(?!\d)")
_MAXIMUM_PATTERNS = (
    # "out of 10", "max. 10", "满分10分"
    re.compile(
        r"(?:\b(?:out of|max(?:imum)?|one to|sur|von|su|sobre|av|af|op|из|із|з|z|dari|trên|من|از)"
        r"|/|满分|滿分)\W{0,2}(100|20|10|[3-7])(?![\d.,]?\d)"
    ),
    # "10-point scale", "10 = best", "10点満点"
    re.compile(
        r"(?<![\d.])(100|20|10|7)[ -]?(?:points?\b|pt\b|stars?\b|= ?(?:best|excellent)|punkt|punt"
        r"|ponto|бал|üzerinden|分制|点満点|段階|점)"
    ),
)
_LONG_SCALE_PATTERN = re.compile(r"(?<!\d)(?:100|20|10|[67])(?!\d)|%|\bpercent")
_BOUND_KEYS = {
    "max": ("bestrating", "maxrating", "ratingmax", "maxscore", "ratingscale", "outof"),
    "min": ("worstrating", "minrating", "ratingmin", "minscore"),
}


def is_recommendation_score(name: str, values: Sample) -> bool:
    """Return whether a column rates how likely a recommendation is, and is not a yes or no."""
    if not (_is_recommendation_name(name) and has_min_match_ratio(values, parse_rating)):
        return False
    ratings = [rating.value for value in values if (rating := parse_rating(value))]
    return 2 < max(ratings) <= 10 or _find_scale_in_name(name) == RECOMMENDATION_SCALE


def _is_recommendation_name(name: str) -> bool:
    words = normalize_name(name)
    if re.search(r"\b(count|num|number|total|id|votes)\b|recommendations", words):
        return False
    concepts = find_concepts(name).concepts
    is_translated = "recommendation" in concepts and concepts.isdisjoint({"count", "id"})
    return bool(is_translated or "recommend" in words or _NPS_PATTERN.search(words))


def find_average_ratings(columns: Samples) -> dict[str, str | None]:
    """Return each column that has a product's average, with the column that it varies with."""
    ratings = {
        name: [rating.value for value in values if (rating := parse_wrapped_rating(value))]
        for name, values in columns.items()
        if get_likely_role(name) == "rating" or get_alias_rank(name, "rating") is not None
    }
    ratings = {name: values for name, values in ratings.items() if values}
    averages = {}
    for name, values in ratings.items():
        words = normalize_name(name)
        if _OWN_RATING_PATTERN.search(words):
            continue
        others = [other for other in ratings if other != name]
        has_whole_alternative = any(all(v.is_integer() for v in ratings[other]) for other in others)
        has_own_alternative = any(_OWN_RATING_PATTERN.search(normalize_name(o)) for o in others)
        is_product_name = bool(_PRODUCT_RATING_PATTERN.search(words))
        # Reviewers give whole or half points, except on sites that average several aspects.
        step = 1 if has_whole_alternative else 0.5
        is_fractional = any(value % step for value in values)
        if not (has_own_alternative or any(value % 1 for value in values)):
            continue
        group_column = _find_group_column(name, columns)
        # Some sites round an average to half a star.
        is_rounded = len(values) >= 5 and get_likely_role(group_column or "") == "product"
        if not (is_fractional or has_own_alternative or is_rounded):
            continue
        is_constant = len(set(values)) == 1 and len(values) > 2
        has_both_signs = has_own_alternative and is_fractional and has_whole_alternative
        if group_column or is_constant or is_product_name or has_both_signs:
            averages[name] = group_column
    return averages


def _find_group_column(name: str, columns: Samples) -> str | None:
    """Return a column of repeated names or ids, each of which has one value in column `name`."""
    values = columns[name]
    for other, keys in columns.items():
        group_count = len(set(keys))
        # Samples omit blank cells, so only those of equal length are aligned.
        if (
            len(keys) == len(values) > 2
            and other != name
            and get_likely_role(other) in (None, "product", "title", "id")
            and group_count <= 0.7 * len(keys)
            and len(set(zip(keys, values, strict=True))) == group_count
            and not has_min_match_ratio(keys, lambda key: len(key) <= 2)
        ):
            return other
    return None


def get_scale_hint(name: str, caption: str, columns: Samples) -> ScaleHint:
    """Return what is known about the scale of the rating column `name`, apart from its values."""
    stated_scale = _find_scale_in_name(caption)
    if high := _find_bound(name, "max", columns):
        low = _find_bound(name, "min", columns)
        low = (1 if high <= 10 else 0) if low is None else low
        stated_scale = Scale(low, high) if low < high else None
    is_stars = "star" in caption.lower()
    return ScaleHint(
        stated_scale,
        is_stars,
        _is_recommendation_name(caption),
        may_exceed_five=bool(_LONG_SCALE_PATTERN.search(_normalize_caption(caption)))
        or (not is_stars and _has_average_above_five(columns)),
        is_reversed=any(map(describes_reversed_scale, {caption, *columns.get(name, ())})),
    )


def _has_average_above_five(columns: Samples) -> bool:
    return any(
        5 < rating.value <= 10
        for name, values in columns.items()
        if get_likely_role(name) == "rating"
        or "average" in find_concepts(name).concepts
        or re.search(r"\b(average|avg|mean) (rating|score)\b", normalize_name(name))
        for value in set(values)
        if (rating := parse_rating(value)) and not rating.value.is_integer()
    )


def _normalize_caption(caption: str) -> str:
    # The number of a question, as in "1. How was it? (0-10)", is not a bound.
    return re.sub(r"^\W*(?:q|question )?\d+[.):_ ]|\bq\d+", "", normalize_rating_text(caption))


def _find_scale_in_name(name: str) -> Scale | None:
    text = _normalize_caption(name)
    if match := _RANGE_PATTERN.search(text):
        return Scale(int(match[1]), int(match[2]))
    for pattern in _MAXIMUM_PATTERNS:
        if match := pattern.search(text.replace("_", " ")):
            high = int(match[1])
            return Scale(int(high <= 10 and not _is_recommendation_name(name)), high)
    return RECOMMENDATION_SCALE if _NPS_PATTERN.search(normalize_name(name)) else None


def _find_bound(name: str, bound: str, columns: Samples) -> float | None:
    """Return the constant of a column such as `bestRating`, or of an XML attribute `max`."""
    sibling_names = (f"{name}.{bound}", f"{name.rpartition('.')[0]}.{bound}")
    for other, values in columns.items():
        is_bound = other in sibling_names or get_name_key(other).endswith(_BOUND_KEYS[bound])
        if is_bound and len(set(values)) == 1 and values[0].isdecimal():
            return float(values[0])
    return None
