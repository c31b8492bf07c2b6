"""Finds the phrases whose frequency rose from one set of reviews to another."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from nightscore.models.text.cleaning import clean_texts
from nightscore.results.browsing import RisingPhrase

_MIN_REVIEW_COUNT = 3
# Among thousands of phrases, a smaller increase is usually noise.
_MIN_Z_SCORE = 1.5
_MAX_CANDIDATES = 1000
# A phrase is redundant if it shares a token and this fraction of its reviews with a stronger one.
_MAX_OVERLAP = 0.6

# Thai, Lao, Myanmar and Khmer have no spaces between words, so their token is a character cluster:
# a base character, with any leading vowel, stacked consonants, marks and trailing vowels.
_CLUSTER_BLOCKS = (range(0x0E00, 0x0F00), range(0x1000, 0x10A0), range(0x1780, 0x1800))
_CLUSTER_CHARACTERS = frozenset(chr(code) for block in _CLUSTER_BLOCKS for code in block)
_CLUSTER_SCRIPTS = "".join(f"{chr(block[0])}-{chr(block[-1])}" for block in _CLUSTER_BLOCKS)
_CLUSTER = rf"[เ-ไເ-ໄ]?[{_CLUSTER_SCRIPTS}](?:[\x{{1039}}\x{{17D2}}]\pL|[\pMะาำๅະາຳ])*"
_CJK_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}"
# Includes version numbers such as 2.1.
_WORD = rf"(?:[^\PL{_CJK_SCRIPTS}{_CLUSTER_SCRIPTS}]|[\pM\pN'])+(?:\.\pN+)*"
# Every character is in a token, and a token keeps its leading space, so joining restores the text.
_TOKEN = rf" ?(?:{_CLUSTER}|{_WORD}|.)"
# A phrase has up to three words or CJK characters, or nine clusters.
_WORD_WEIGHT, _CLUSTER_WEIGHT, _MAX_PHRASE_WEIGHT = 3, 1, 9

# These may start a phrase, but not end one.
_NEGATIONS = frozenset(
    {"no", "not", "never", "cannot", "nothing"}
    | {"can't", "won't", "don't", "doesn't", "didn't", "isn't"}
)
_STOP_WORDS = frozenset(
    ENGLISH_STOP_WORDS
    | _NEGATIONS
    | {"did", "does", "got", "i'm", "i've", "it's", "just", "like", "really"}
)


def find_rising_phrases(
    texts_by_id: Mapping[int, str], previous_texts: Sequence[str], limit: int = 12
) -> list[RisingPhrase]:
    """Return up to `limit` phrases, ranked by the z-score of their increase in frequency.

    Args:
        texts_by_id: The texts of the current period, by review id.
        previous_texts: The texts to compare with. If empty, the most frequent phrases are returned.
        limit: The maximum number of phrases.
    """
    vectorizer = CountVectorizer(analyzer=_extract_phrases, min_df=_MIN_REVIEW_COUNT)
    tokenized_texts = _tokenize_texts(list(texts_by_id.values()))
    try:
        occurrences = vectorizer.fit_transform(tokenized_texts).tocsc()
    except ValueError:
        # No phrase reaches `min_df`.
        return []
    phrases = vectorizer.get_feature_names_out()
    counts = np.diff(occurrences.indptr)
    previous_counts = vectorizer.transform(_tokenize_texts(previous_texts)).getnnz(axis=0)
    size, previous_size = len(texts_by_id), max(len(previous_texts), 1)
    z_scores = _compute_z_scores(counts, size, previous_counts, previous_size)

    # The longer phrase wins a tie.
    lengths = np.array([len(phrase) for phrase in phrases])
    ranking = np.lexsort((-lengths, -z_scores))[:_MAX_CANDIDATES]
    if previous_texts:
        ranking = ranking[z_scores[ranking] >= _MIN_Z_SCORE]
    review_ids = np.array(list(texts_by_id))
    selected: list[tuple[set[str], RisingPhrase]] = []
    for index, tokens in zip(ranking, _tokenize_texts(phrases[ranking].tolist()), strict=True):
        if len(selected) == limit:
            break
        rows = occurrences.indices[occurrences.indptr[index] : occurrences.indptr[index + 1]]
        matching_ids, words = review_ids[rows].tolist(), {token.lstrip() for token in tokens}
        if not any(
            words & other_words
            and len({*matching_ids} & {*other.review_ids}) > _MAX_OVERLAP * len(matching_ids)
            for other_words, other in selected
        ):
            phrase = RisingPhrase(
                text=phrases[index],
                fraction=counts[index] / size,
                previous_fraction=previous_counts[index] / previous_size,
                review_ids=matching_ids,
            )
            selected.append((words, phrase))
    return [phrase for _, phrase in selected]


def _compute_z_scores(
    counts: NDArray[np.int64], size: int, previous_counts: NDArray[np.int64], previous_size: int
) -> NDArray[np.float64]:
    """Return two-proportion z-scores. The pooled proportion is smoothed, so no variance is 0."""
    pooled = (counts + previous_counts + 1) / (size + previous_size + 2)
    standard_error = np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / previous_size))
    return (counts / size - previous_counts / previous_size) / standard_error


def _tokenize_texts(texts: Sequence[str]) -> list[list[str]]:
    normalized = pc.replace_substring(pc.utf8_lower(clean_texts(texts)), "’", "'")
    normalized = pc.replace_substring_regex(normalized, r"[\s\pZ]+", " ")
    lines = pc.replace_substring_regex(normalized, _TOKEN, "\\0\n")
    return [text.split("\n")[:-1] for text in lines.to_pylist()]


def _extract_phrases(tokens: list[str]) -> set[str]:
    """Return the n-grams that contain no punctuation and neither start nor end in a stop word."""
    words = [token.lstrip(" ") for token in tokens]
    phrases = set()
    for start, first_word in enumerate(words):
        if first_word in _STOP_WORDS and first_word not in _NEGATIONS:
            continue
        phrase, weight = "", 0
        for index in range(start, len(words)):
            word = words[index]
            weight += _CLUSTER_WEIGHT if word[:1] in _CLUSTER_CHARACTERS else _WORD_WEIGHT
            if weight > _MAX_PHRASE_WEIGHT or not word[:1].isalnum():
                break
            phrase = phrase + tokens[index] if phrase else word
            # A single letter of a cluster script is not a word.
            if word not in _STOP_WORDS and phrase not in _CLUSTER_CHARACTERS:
                phrases.add(phrase)
    return phrases
