"""Finds a review's text by its values, and its parts in further columns, such as pros and cons."""

import re

from nightscore.errors import InputError
from nightscore.sentiment import Tone
from nightscore.sources.inference.column_aliases import (
    get_exact_role,
    is_question,
    strip_affixes,
)
from nightscore.sources.inference.column_profile import (
    Sample,
    Samples,
    are_written_dates,
    get_distinct_ratio,
    get_mean_word_count,
    has_min_match_ratio,
    is_typed_value,
)
from nightscore.sources.inference.ratings import parse_rating
from nightscore.sources.inference.roles.messages import format_flag_hint
from nightscore.sources.vocabulary.column_terms import find_concepts
from nightscore.sources.vocabulary.folding import normalize_name
from nightscore.sources.vocabulary.label_words import get_word_tone

_PART_WORDS = {
    "pros": "pros?|like[sd]?|advantages?|positives?|strengths?|upsides?|good|best",
    "cons": "cons?|dislike[sd]?|disadvantages?|negatives?|weakness(es)?|downsides?|drawbacks?|bad"
    "|worst|improvements?",
}
_PART_PATTERNS = {
    concept: re.compile(
        rf"((review|user|customer|comments?|text|feedback|content|the|what i|{words}) )*({words})"
        r"( (reviews?|text|comments?|feedback|points?|things?|parts?|most|best|least))*"
    )
    for concept, words in _PART_WORDS.items()
}
# Questions about the respondent, and not about their experience.
_FACTUAL_QUESTION_PATTERN = re.compile(
    r"\b(hear about|find us|^which|^where|^who|^when|how (often|long|many|old)"
    r"|your (\w+ )?(name|role|job|title|company|address|e ?mail|industry))\b"
)
_FLAG_NAME_PATTERN = re.compile(r"\b((dis)?like[sd]?|positive|negative|good|bad|best|worst)$")
_MIN_PROSE_WORD_COUNT = 3


def is_prose(values: Sample) -> bool:
    """Return whether `values` are free text, and not a choice among a few phrases or dates."""
    return (
        get_mean_word_count(values) >= _MIN_PROSE_WORD_COUNT
        and get_distinct_ratio(values) >= 0.4
        and not has_min_match_ratio(values, lambda value: value[0] in "{[" or parse_rating(value))
        and not are_written_dates(values)
    )


def find_prose_column(columns: Samples, min_word_count: float) -> str | None:
    """Return the column with the highest mean word count, if that reaches `min_word_count`.

    Raises:
        InputError: Another column has more than half as many words.
    """
    word_counts = {name: get_mean_word_count(values) for name, values in columns.items()}
    if len(word_counts) > 1:
        # "3 février 2026" has three words.
        word_counts = {
            name: count
            for name, count in word_counts.items()
            if not are_written_dates(columns[name])
        }
    if len(word_counts) == 1 and sum(word_counts.values()) >= min(min_word_count, 1):
        return next(iter(word_counts))
    max_word_count = max(word_counts.values(), default=0)
    candidates = [name for name, count in word_counts.items() if count > max_word_count / 2]
    if max_word_count < min_word_count or not candidates:
        return None
    if len(candidates) > 1:
        hint = format_flag_hint("text", columns)
        raise InputError(
            f"more than one column could be the text. {hint} Repeat it to join several."
        )
    return candidates[0]


def find_text_parts(columns: Samples) -> list[str]:
    """Return the columns of pros, then those of cons, then the answers to open questions."""
    parts = [
        name
        for concept in _PART_PATTERNS
        for name, values in columns.items()
        if _is_part_name(name, concept) and not _is_count_or_flag(name, values)
    ]
    # An empty `likes` column could as well be a count.
    if not any(columns[name] for name in parts):
        parts = [name for name in parts if normalize_name(name) in ("pros", "cons")]
    questions = [
        name
        for name, values in columns.items()
        if is_question(name)
        and not _FACTUAL_QUESTION_PATTERN.search(normalize_name(name))
        and get_exact_role(name) in (None, "text")
        and is_prose(values)
    ]
    # Complaints come last, whatever the order of the columns.
    questions.sort(key=lambda name: bool(re.search(r"dislike|least|improve", name.lower())))
    return list(dict.fromkeys(parts + questions))


def _is_count_or_flag(name: str, values: Sample) -> bool:
    # Most reviewers answer "No" under "Cons", which does not make it a column of yes and no.
    if not _FLAG_NAME_PATTERN.search(normalize_name(name)):
        values = [value for value in values if get_word_tone(value) != Tone.NEGATIVE]
    return has_min_match_ratio(values, is_typed_value)


def _is_part_name(name: str, concept: str) -> bool:
    stem = strip_affixes(name)
    concepts, is_complete = find_concepts(stem)
    if is_complete and concept in concepts:
        return True
    return bool(_PART_PATTERNS[concept].fullmatch(normalize_name(stem)))
