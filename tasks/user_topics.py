"""Finds the phrases of user-defined topics in reviews, for scoring and for maintenance."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import regex

from nightscore.sentiment import TOPICS
from nightscore.sql.transaction import Transaction

# In these scripts a word is not delimited by spaces, or takes particles without one.
_UNSPACED_SCRIPTS = "".join(
    rf"\p{{{script}}}"
    for script in (
        *("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"),
    )
)
_SPACED_WORD_CHARACTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED_SCRIPTS}ー]]"
_SENTENCE_END = re.compile(r"[.!?।؟]+(?=\s)|[。！？\n]+|<br\s*/?>")
_MAX_CONTEXT_LENGTH = 150
_APOSTROPHES = "'’"


def list_topic_names(transaction: Transaction) -> list[str]:
    """Return the built-in topics, followed by the user-defined ones."""
    return list(dict.fromkeys([*TOPICS, *transaction.fetch_column("user_topics.list_definitions")]))


def write_user_topics(
    transaction: Transaction,
    reviews: pa.Table,
    phrases_by_topic: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Insert the user-defined topics of `reviews` into `review_topics`.

    Args:
        transaction: It holds the scoring lock, and has stored the model's outputs for `reviews`.
        reviews: The columns `id`, `title` and `text`.
        phrases_by_topic: By default, every stored definition.
    """
    if phrases_by_topic is None:
        rows = transaction.execute("user_topics.list_definitions")
        phrases_by_topic = {row.topic: row.phrases for row in rows}
    if matches := list(find_phrases(reviews, phrases_by_topic)):
        columns = map(list, zip(*matches, strict=True))
        names = ("review_ids", "topics", "passages", "matches")
        transaction.execute("user_topics.insert_matches", **dict(zip(names, columns, strict=True)))


def find_phrases(
    reviews: pa.Table, phrases_by_topic: Mapping[str, Sequence[str]]
) -> Iterator[tuple[int, str, str, str]]:
    """Yield the review id, topic, sentence and matched text of each topic's first match."""
    for topic, phrases in phrases_by_topic.items():
        pattern = regex.compile(
            "|".join(map(_build_word_pattern, phrases)), regex.IGNORECASE | regex.VERSION1
        )
        # RE2 is far faster, but has no lookaround for the word boundaries.
        prefilter = "|".join(map(_build_substring_pattern, phrases))
        title_matches, text_matches = (
            pc.match_substring_regex(reviews[name], prefilter, ignore_case=True)
            for name in ("title", "text")
        )
        candidates = reviews.filter(pc.or_kleene(title_matches, text_matches))
        for review in candidates.select(["id", "title", "text"]).to_pylist():
            if match := pattern.search(review["text"] or "") or pattern.search(
                review["title"] or ""
            ):
                yield review["id"], topic, _get_sentence(match.string, *match.span()), match[0]


def _build_substring_pattern(phrase: str) -> str:
    """Return a pattern of `phrase` in both normal forms, valid in RE2 and in `regex`."""
    forms = dict.fromkeys(unicodedata.normalize(form, phrase.strip("*")) for form in ("NFC", "NFD"))
    patterns = (r"[\s\p{Z}]+".join(map(_escape_word, form.split())) for form in forms)
    return f"(?:{'|'.join(patterns)})"


def _escape_word(word: str) -> str:
    return re.sub(f"[{_APOSTROPHES}]", f"[{_APOSTROPHES}]", re.escape(word))


def _build_word_pattern(phrase: str) -> str:
    """Return a pattern that matches `phrase` only as whole words, except at an asterisk."""
    first, last = (
        regex.match(_SPACED_WORD_CHARACTER, character, regex.VERSION1)
        for character in (phrase[0], phrase[-1])
    )
    prefix = f"(?<!{_SPACED_WORD_CHARACTER})" if first else ""
    suffix = f"(?!{_SPACED_WORD_CHARACTER})" if last else ""
    return prefix + _build_substring_pattern(phrase) + suffix


def _get_sentence(text: str, start: int, end: int) -> str:
    """Return the sentence around `text[start:end]`, truncated if it is long."""
    window_start, window_end = max(start - _MAX_CONTEXT_LENGTH, 0), end + _MAX_CONTEXT_LENGTH
    previous_ends = [match.end() for match in _SENTENCE_END.finditer(text, window_start, start)]
    if next_end := _SENTENCE_END.search(text, end, window_end):
        window_end = next_end.start() if next_end[0].startswith("<") else next_end.end()
    return text[max(previous_ends, default=window_start) : window_end].strip()
