"""Infers the meaning of label values. A mapping that could invert the labels is never guessed."""

import re
import unicodedata
from collections import Counter

import pyarrow as pa

from nightscore.sentiment import Tone
from nightscore.sources.vocabulary.folding import normalize_name
from nightscore.sources.vocabulary.label_words import get_word_tone, is_known_label

# By normalized value: True is positive, False is negative, and None is neither.
type LabelMapping = dict[str, bool | None]

_LABELS_BY_TONE: dict[Tone | None, bool] = {Tone.POSITIVE: True, Tone.NEGATIVE: False}
_NULL_MARKERS = {"na", "n/a", "#n/a", "nan", "null", "none", "?", ""}
_MAX_DISTINCT_VALUES = 1_000


def normalize_label(text: str) -> str:
    """Return the canonical form of a label: "Not_Recommended." gives "not recommended"."""
    text = unicodedata.normalize("NFKC", text[:40]).casefold().strip().removeprefix("__label__")
    if re.fullmatch(r"[+-]?\d+([.,]\d+)?(e[+-]?\d\d?)?", text):
        return f"{float(text.replace(',', '.')):g}"
    return " ".join(re.sub("[_-]", " ", text).rstrip(".!").split())


def get_label_tone(value: str, mapping: LabelMapping) -> Tone | None:
    """Return the tone of the normalized label `value`, or None if it has none."""
    if (label := mapping.get(value)) is not None:
        return Tone.POSITIVE if label else Tone.NEGATIVE
    if value not in mapping:
        return None
    # A number that is neither positive nor negative is the midpoint of its range.
    return Tone.NEUTRAL if _is_numeric_label(value) else get_word_tone(value)


def _get_word_label(value: str) -> bool | None:
    return _LABELS_BY_TONE.get(get_word_tone(value))


def _is_numeric_label(value: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", value))


class LabelDetector:
    """Counts the values of a label column, to infer which are positive and which negative."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    @property
    def is_empty(self) -> bool:
        """Whether no label value has been seen."""
        return not self._counts

    def add_cells(self, cells: pa.Array) -> None:
        """Count the label values in `cells`."""
        for entry in cells.drop_null().value_counts().to_pylist():
            if (value := normalize_label(entry["values"])) not in _NULL_MARKERS:
                is_tracked = value in self._counts or len(self._counts) < _MAX_DISTINCT_VALUES
                self._counts[value if is_tracked else "other"] += entry["counts"]

    def infer_mapping(
        self,
        column: str,
        positive_value: str | None,
        previous_mapping: LabelMapping,
        notes: list[str],
    ) -> LabelMapping | None:
        """Infer the meaning of the observed values, extending `previous_mapping`.

        If the result contradicts `previous_mapping` or covers under half of the cells, appends to
        `notes` and returns None.
        """
        if set(self._counts) <= set(previous_mapping):
            return previous_mapping
        if positive_value is None:
            mapping = self._map_by_convention(column, previous_mapping)
        else:
            mapping = self._map_by_positive_value(normalize_label(positive_value), previous_mapping)
        mapped_count = sum(count for value, count in self._counts.items() if value in mapping)
        is_consistent = all(
            mapping.get(value, label) == label for value, label in previous_mapping.items()
        )
        if is_consistent and mapped_count >= self._counts.total() / 2:
            return previous_mapping | mapping
        # Only numbers are listed, because other values could be review text.
        numbers = sorted(filter(_is_numeric_label, self._counts), key=float)
        listed_values = f" ({', '.join(numbers)})" if 0 < len(numbers) <= 5 else ""
        notes.append(
            f"Cannot infer the meaning of the values{listed_values} in column {column!r}, so no "
            "labels are stored. Pass --positive VALUE, or --label none."
        )
        return None

    def _get_frequent_values(self) -> set[str]:
        """Return the values of more than 0.1% of the cells, which excludes typos."""
        min_count = self._counts.total() / 1000
        return {value for value, count in self._counts.items() if count > min_count}

    def _map_by_convention(self, column: str, previous_mapping: LabelMapping) -> LabelMapping:
        mapping = {value: _get_word_label(value) for value in self._counts if is_known_label(value)}
        numbers = set(
            filter(_is_numeric_label, self._get_frequent_values() | set(previous_mapping))
        )
        # A column of only 1 could be the negative class of a 1/2 encoding.
        is_boolean_name = re.search(r"recommend|liked|voted|positive", normalize_name(column))
        if numbers in ({"0", "1"}, {"0"}) or (numbers == {"1"} and is_boolean_name):
            return mapping | {"0": False, "1": True}
        if numbers == {"-1", "1"}:
            return mapping | {"-1": False, "1": True}
        return mapping

    def _map_by_positive_value(
        self, positive_value: str, previous_mapping: LabelMapping
    ) -> LabelMapping:
        values = self._get_frequent_values() | set(previous_mapping)
        other_values = {
            value
            for value in values
            if not is_known_label(value) or _get_word_label(value) is not None
        }
        other_values.discard(positive_value)
        is_inverted = _get_word_label(positive_value) is False
        mapping: LabelMapping = {
            value: None if (label := _get_word_label(value)) is None else label != is_inverted
            for value in self._counts
            if is_known_label(value)
        }
        numbers = sorted(map(float, filter(_is_numeric_label, other_values)))
        if _is_numeric_label(positive_value) and numbers:
            # The opposite end of the range is negative, and the midpoint is neither.
            positive_end = float(positive_value)
            is_unseen = positive_value not in values
            if numbers[0] < positive_end < numbers[-1] or (is_unseen and len(numbers) > 1):
                return {}
            negative_end = numbers[0] if positive_end > numbers[0] else numbers[-1]
            for number in numbers:
                fraction = (number - negative_end) / (positive_end - negative_end)
                mapping[f"{number:g}"] = None if fraction == 0.5 else fraction > 0.5
        elif len(other_values) == 1:
            mapping = dict.fromkeys(other_values, False) | mapping
        return mapping | {positive_value: True}
