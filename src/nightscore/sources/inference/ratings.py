"""Parses ratings, infers their scale, and derives labels from them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.errors import InputError
from nightscore.sources.options import Scale
from nightscore.sources.raw_table import convert_distinct

# As fractions of the scale: from 4 of 5 or 7 of 10, and up to 2 of 5 or 4 of 10.
MIN_POSITIVE_RATING_SHARE = 0.65
MAX_NEGATIVE_RATING_SHARE = 0.35

# On a 0-10 recommendation scale, a promoter gives 9 or 10, and a detractor 6 or less.
RECOMMENDATION_SCALE = Scale(0, 10)
_MIN_PROMOTER_SHARE, _MAX_DETRACTOR_SHARE = 0.85, 0.65

_FIVE_POINT_SCALE, _TEN_POINT_SCALE = Scale(1, 5), Scale(1, 10)
_NUMBER_WORDS = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_NUMBER_WORD_PATTERN = re.compile(rf"^({'|'.join(_NUMBER_WORDS)})(?=$|[ _]star)")
_TEN_PATTERN = re.compile(r"\b(?:ten|zehn|dix|diez|dez|dieci|tien|tio|десят[иь])\b|十(?=[分点])")
# "1 = best" and "1 - Very satisfied", but not "1 - Not satisfied".
_REVERSED_SCALE_PATTERN = re.compile(
    r"(?<![\d.,])1 ?(?:[=:(\u2013-]|is|being) ?"
    r"(?:(?:the|very|extremely|strongly|most|sehr|très|muy|muito|molto|zeer) )?"
    r"(?:beste?|excellent|good|great|satisfied|agree|gut|zufrieden|bon|bien|satisfait|meilleur|mejor"
    r"|excelente|bueno|satisfecho|bom|ottimo|goed|výborn[ěý])\b"
)
_MONTH_NUMBERS = {"jan": "1", "may": "5", "oct": "10"}
_NUMBER = r"\d{1,9}(?:[.,]\d+)?(?:e[+-]?\d\d?)?"
# 4, "4,5", "4/5", "4 stars", "Rated 4.0 out of 5 stars", "5 - Very satisfied"
_RATING_PATTERN = re.compile(
    rf"(?:(?:rated|rating|score):? ?)?(?P<value>[+-]?{_NUMBER})"
    rf"(?: ?(?:stars? )?(?:/|out of|of|von|sur|de|su) ?(?P<high>{_NUMBER}))?"
    r"(?P<unit> ?%|\D*)"
)
# TripAdvisor's and Douban's CSS classes, in which 45 means 4.5, and Amazon's and Trustpilot's.
_CSS_CLASS_PATTERN = re.compile(r"(?:bubble_|allstar|stars?-)([0-5])-?([05])\b")
_MAX_WRAPPED_RATING_LENGTH = 60
# A sample of this many ratings is expected to reach the upper part of its scale.
_MIN_REPRESENTATIVE_COUNT = 50


class Rating(NamedTuple):
    """A parsed rating. `scale` is set if the cell states it, as "4/5" does."""

    value: float
    scale: Scale | None = None


class ScaleHint(NamedTuple):
    """What the name of a rating column, or the columns beside it, say about its scale."""

    stated_scale: Scale | None = None
    is_stars: bool = False
    is_recommendation: bool = False
    # Whether something suggests a maximum above 5, without stating the scale.
    may_exceed_five: bool = False
    is_reversed: bool = False


def normalize_rating_text(text: str) -> str:
    """Fold the letter case and width of `text`, and replace a word for ten with digits."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\ufe0f", "")
    return _TEN_PATTERN.sub("10", text)


def describes_reversed_scale(text: str) -> bool:
    """Return whether a header or a cell says that 1 is the best rating."""
    return bool(_REVERSED_SCALE_PATTERN.search(normalize_rating_text(text)))


@lru_cache(maxsize=1024)
def parse_rating(text: str) -> Rating | None:
    """Parse a cell as a rating, or return None if it is not one."""
    text = normalize_rating_text(text[:100])
    if re.fullmatch("[★⭐]+☆*", text):
        return Rating(len(text.rstrip("☆")))
    text = _NUMBER_WORD_PATTERN.sub(lambda word: _NUMBER_WORDS[word[0]], text)
    if not (match := _RATING_PATTERN.fullmatch(text)):
        return None
    value = float(match["value"].replace(",", "."))
    high = 100 if match["unit"].strip() == "%" else float((match["high"] or "0").replace(",", "."))
    if not high:
        return Rating(value)
    low = 1 if value >= 1 and 1 < high <= 10 else 0
    return Rating(value, Scale(low, high)) if 0 <= value <= high else None


def parse_wrapped_rating(text: str) -> Rating | None:
    """Parse a rating, also inside words or a wrapper: "Overall5", "[4]", "5つ星のうち4.0"."""
    if rating := parse_rating(text):
        return rating
    # A leading "#" is a spreadsheet error, such as #DIV/0!.
    if len(text) > _MAX_WRAPPED_RATING_LENGTH or text.startswith("#") or len(text.split()) > 8:
        return None
    text = normalize_rating_text(text)
    if match := _CSS_CLASS_PATTERN.search(text):
        return Rating(float(f"{match[1]}.{match[2]}"))
    text = _NUMBER_WORD_PATTERN.sub(
        lambda word: _NUMBER_WORDS[word[0]], text.rpartition("rating_")[2]
    )
    # A minus sign follows no letter, unlike the hyphen of "star-4".
    matches = re.findall(r"(?:(?<!\w)-)?\d{1,9}(?:[.,]\d+)?", text)
    numbers = sorted(float(number.replace(",", ".")) for number in matches)
    if len(numbers) == 1 and abs(numbers[0]) <= 100:
        return Rating(numbers[0])
    # Languages differ in whether the rating or the maximum comes first.
    if len(numbers) == 2 and numbers[1] in (5, 10, 100) and not re.search(r"\d[-:/]\d", text):
        return parse_rating(f"{numbers[0]}/{numbers[1]}")
    return None


def parse_exported_scale(text: str) -> Scale | None:
    """Parse a scale from a rejects export, where Excel may have converted 1-5 to January 5."""
    parts = re.findall(r"\d+|[a-z]{3}", re.sub(r"\d{4}|[T ]00:.*", "", text).lower())
    numbers = {_MONTH_NUMBERS.get(part, part.lstrip("0")) for part in parts}
    for scale in (_FIVE_POINT_SCALE, _TEN_POINT_SCALE):
        if numbers == {"1", f"{scale.high:g}"}:
            return scale
    try:
        return Scale.parse(text)
    except InputError:
        return None


class ScaleDetector:
    """Counts the values of a rating column, to infer their scale."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        # The maxima of the cells that state their scale, as "4/5" does.
        self.inline_maxima: set[float] = set()

    def add_cells(self, cells: pa.Array) -> None:
        """Count the ratings in `cells` that do not state their scale."""
        for entry in cells.drop_null().value_counts().to_pylist():
            rating = parse_wrapped_rating(entry["values"])
            if rating and rating.scale:
                self.inline_maxima.add(min(round(rating.scale.high), 101))
            elif rating:
                # Rounded and clipped, to bound the memory that a column of prices would take.
                self._counts[round(min(max(rating.value, -1), 101), 1)] += entry["counts"]

    def infer_scale(
        self, column: str, hint: ScaleHint, previous_scale: Scale | None, notes: list[str]
    ) -> Scale | None:
        """Infer the rating scale from the observed values.

        Returns `previous_scale`, or else the stated scale, if the values fit it. If they do not, or
        the scale is ambiguous, appends to `notes` and returns None, because a wrong scale would
        invert labels.
        """
        if hint.is_reversed:
            notes.append(
                f"Column {column!r} has 1 as its best rating. Ratings are stored, but no labels "
                "are derived. For labels, reverse it so that the highest rating is the best."
            )
            return None
        if not self._counts or (previous_scale and self._fits_scale(previous_scale)):
            return previous_scale
        if (stated := hint.stated_scale) and self._is_within_outlier_tolerance(
            self._count_ratings(lambda value: not min(stated.low, 0) <= value <= stated.high)
        ):
            return stated
        if previous_scale:
            problem = f"Column {column!r} does not fit the scale {previous_scale} of earlier files."
        elif scale := self._detect_scale(hint):
            return scale
        else:
            problem = f"Cannot infer the rating scale of column {column!r}."
        notes.append(
            f"{problem} Ratings are stored, but no labels are derived. "
            "Pass --scale LOW-HIGH, such as --scale 1-10."
        )
        return None

    def _count_ratings(self, predicate: Callable[[float], bool]) -> int:
        return sum(count for value, count in self._counts.items() if predicate(value))

    def _is_within_outlier_tolerance(self, outlier_count: int) -> bool:
        total = self._counts.total()
        return outlier_count <= max(total // 100, 1 if total >= 20 else 0)

    def _fits_scale(self, scale: Scale) -> bool:
        total = self._counts.total()
        above_scale_count = self._count_ratings(lambda value: scale.high < value <= 2 * scale.high)
        implausible_count = self._count_ratings(
            lambda value: not min(scale.low, 0) <= value <= 2 * scale.high
        )
        upper_half_count = self._count_ratings(lambda value: value > scale.high / 2)
        is_smaller_scale = (
            scale.high > 5 and total >= _MIN_REPRESENTATIVE_COUNT and not upper_half_count
        )
        return (
            self._is_within_outlier_tolerance(above_scale_count)
            and implausible_count <= total / 2
            and not is_smaller_scale
        )

    def _detect_scale(self, hint: ScaleHint) -> Scale | None:
        plausible_count = self._count_ratings(lambda value: 0 <= value <= 10)
        if plausible_count <= self._counts.total() / 2:
            return None
        above_five_count = self._count_ratings(lambda value: 5 < value <= 10)
        if not self._is_within_outlier_tolerance(above_five_count):
            if hint.is_recommendation:
                return RECOMMENDATION_SCALE
            # A small fraction of high ratings suggests two scales in one file.
            if above_five_count < plausible_count / 5:
                return None
            return Scale(0, 10) if self._counts[0] else _TEN_POINT_SCALE
        # A few low ratings on a longer scale look like ratings out of five.
        has_zeros = not (hint.is_stars or self._is_within_outlier_tolerance(self._counts[0]))
        is_doubtful = hint.is_recommendation or hint.may_exceed_five or has_zeros
        if max(self.inline_maxima, default=5) > 5 or (
            plausible_count < _MIN_REPRESENTATIVE_COUNT and is_doubtful
        ):
            return None
        # Without a rating above 4, the scale could be 0-4, 1-3, or thumbs up and down.
        reaches_five = hint.is_stars or self._count_ratings(lambda value: 4 < value <= 5)
        if not reaches_five and (
            self._counts[0] or self._counts[-1] or plausible_count >= _MIN_REPRESENTATIVE_COUNT
        ):
            return None
        if self._count_ratings(lambda value: 0 < value < 1):
            return Scale(0.5, 5) if self._count_ratings(lambda value: value > 1) else None
        return _FIVE_POINT_SCALE


def parse_ratings(cells: pa.Array, scale: Scale | None) -> tuple[pa.Array, pa.Array]:
    """Return each rating, and its fraction of the scale. A rating outside the scale is null."""

    def parse_cell(text: str) -> tuple[float | None, float | None]:
        if not (rating := parse_wrapped_rating(text)):
            return None, None
        if not (bounds := rating.scale or scale):
            return rating.value, None
        fraction = (rating.value - bounds.low) / (bounds.high - bounds.low)
        return (rating.value, fraction) if 0 <= fraction <= 1 else (None, None)

    result_type = pa.struct([("value", pa.float64()), ("fraction", pa.float64())])
    values, fractions = convert_distinct(cells, parse_cell, result_type).flatten()
    return values, fractions


def compute_star_labels(fractions: pa.Array, is_recommendation: bool = False) -> pa.Array:
    """Return the label that each rating fraction implies, or null for the middle of the scale."""
    min_positive, max_negative = MIN_POSITIVE_RATING_SHARE, MAX_NEGATIVE_RATING_SHARE
    if is_recommendation:
        min_positive, max_negative = _MIN_PROMOTER_SHARE, _MAX_DETRACTOR_SHARE
    is_positive = pc.greater_equal(fractions, min_positive)
    is_negative = pc.less_equal(fractions, max_negative)
    return pc.if_else(pc.or_(is_positive, is_negative), is_positive, None)
