"""Predicates and statistics on a sample of a column's values."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.inference.dates import parse_any_date, parse_date
from nightscore.sources.inference.labels import normalize_label
from nightscore.sources.inference.localized_dates import has_ago_word
from nightscore.sources.vocabulary.label_words import is_known_label

type Sample = Sequence[str]
type Samples = Mapping[str, Sample]

_SAMPLE_SIZE = 500
# Predicates and word counts use only the start of a sample.
_MAX_TESTED_VALUES = 100
_MAX_VALUE_LENGTH = 2000
# Any time serves to test whether a relative date can be parsed.
_REFERENCE_TIME = datetime(2020, 1, 1, tzinfo=UTC)
_NUMBER_PATTERN = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?")
# Thai, kana and CJK ideographs, which are written without spaces.
_UNSPACED_CHARACTER_PATTERN = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")


def sample_columns(cells: pa.Table) -> Samples:
    """Return the first non-blank values of each column, stripped and truncated."""
    samples = {}
    head = cells.slice(0, 10 * _SAMPLE_SIZE)
    for name, column in zip(cells.column_names, head.columns, strict=True):
        non_empty = column.filter(pc.not_equal(column, "")).slice(0, _SAMPLE_SIZE)
        values = pc.utf8_slice_codeunits(non_empty, 0, _MAX_VALUE_LENGTH).to_pylist()
        samples[name] = [stripped for value in values if (stripped := value.strip())]
    return samples


def has_min_match_ratio(
    values: Sample, predicate: Callable[[str], object], min_ratio: float = 0.5
) -> bool:
    """Return whether at least `min_ratio` of `values` satisfy `predicate`. False if empty."""
    tested = values[:_MAX_TESTED_VALUES]
    required_count, remaining_count = min_ratio * len(tested), len(tested)
    # Each distinct value is tested once, and only until the result is certain.
    for value, count in Counter(tested).items():
        remaining_count -= count
        if predicate(value):
            required_count -= count
        if not 0 < required_count <= remaining_count:
            return required_count <= 0
    return False


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number, with either decimal separator."""
    return bool(_NUMBER_PATTERN.fullmatch(cell))


def is_date(cell: str) -> bool:
    """Return whether `cell` is a date, with either the day or the month first."""
    has_digit = any(map(str.isdigit, cell[:100]))
    return has_digit and bool(parse_date(cell) or parse_date(cell, dayfirst=True))


def is_any_date(cell: str) -> bool:
    """Return whether `cell` has a date in any language or phrase. This may load locale data."""
    return any(parse_any_date(cell, dayfirst, _REFERENCE_TIME) for dayfirst in (False, True))


def are_written_dates(values: Sample) -> bool:
    """Return whether `values` are dates whatever their column's name, and so not plain numbers."""

    def could_be_date(cell: str) -> bool:
        has_date_part = re.search(r"\d{4}|\d[-/.]\w+[-/.]\d", cell) or has_ago_word(cell.lower())
        return bool(has_date_part) and len(cell) <= 80 and not is_number(cell)

    def is_written_date(cell: str) -> bool:
        return could_be_date(cell) and is_any_date(cell)

    # Version numbers such as 4.1.10 are valid dates.
    if has_min_match_ratio(values, re.compile(r"\d\d?\.\d\d?\.\d\d?").fullmatch):
        return False
    return has_min_match_ratio(values, could_be_date) and has_min_match_ratio(
        values[:20], is_written_date
    )


def is_version(cell: str) -> bool:
    """Return whether `cell` is a version number that cannot be a decimal number."""
    return bool(re.fullmatch(r"v\d+(\.\d+)+|\d+(\.\d+){2,}", cell))


def is_label_word(cell: str) -> bool:
    """Return whether `cell` is a word for a label, in any supported language."""
    return is_known_label(normalize_label(cell))


def is_typed_value(cell: str) -> bool:
    """Return whether `cell` is a number, date or label, and so not a review or a column name."""
    return is_number(cell) or is_label_word(cell) or is_date(cell)


def is_fraction(cell: str) -> bool:
    """Return whether `cell` is a non-zero number between -1 and 1, as a model's score is."""
    return bool(re.fullmatch(r"-?0?[.,]\d*[1-9]\d*(e-\d+)?", cell))


def get_mean_word_count(values: Sample) -> float:
    """Return the mean number of words. Two characters of an unspaced script count as one word."""
    tested = [value[:_MAX_VALUE_LENGTH] for value in values[:_MAX_TESTED_VALUES]]
    unspaced_count = sum(len(_UNSPACED_CHARACTER_PATTERN.findall(value)) for value in tested)
    word_count = sum(len(value.split()) for value in tested if not is_typed_value(value))
    return (word_count + unspaced_count / 2) / max(len(tested), 1)


def get_distinct_ratio(values: Sample) -> float:
    """Return the number of distinct values divided by the number of values."""
    return len(set(values)) / len(values) if values else 1


def is_row_counter(values: Sample, start: int) -> bool:
    """Return whether `values` are consecutive integers from `start`."""
    return len(values) > 1 and all(value == str(n) for n, value in enumerate(values, start))
