"""Splits texts as written into sentences, which are the evidence for topics.

The search runs in NumPy on the UTF-8 bytes of a whole batch. A boundary never falls inside a word
or inside markup, so the cleaned sentences have the same tokens as the cleaned text.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightscore.models.text.cleaning import CHECKBOXES, UNTICKED_OPTION
from nightscore.models.text.words import Offsets, copy_bytes, view_as_strings

# The characters that `get_model_text` inserts between a title and its text.
_TITLE_SEPARATOR = ". "
# In bytes. A shorter fragment, such as "Mr." or "1.", stays with the sentence that follows it.
_MIN_SENTENCE_LENGTH = 8
# A sentence that is much longer than this is divided at a space or a comma after each multiple.
_RUN_ON_LENGTH, _RUN_ON_SEARCH_LENGTH = 240, 48
# The first byte of a UTF-8 sequence of several bytes is at least this.
_MIN_LEADING_BYTE = 0xC0
_IS_SPACE = np.isin(np.arange(256), list(b" \t\r\n"))
_IS_CLOSING = np.isin(np.arange(256), list(b"\"')]"))
# These spans are removed whole by cleaning. The patterns stop at the next opening character, so
# their running time is linear.
_MAY_HAVE_SPAN = rf"<[^b]|<b[^r]|<br[^<>]*=|&(?:amp;)?lt;|\[[a-zA-Z]+=|{UNTICKED_OPTION}"
_SPAN = re.compile(
    r"(?i)<(?:script|style)[^<>]*>[^<]*<|<!--[^<]*?-->|<[!/a-z][^<>]*>|\[[a-z]+=[^\[\]]*\]"
    rf"|&(?:amp;)?lt;(?:[^&]|&(?!(?:amp;)?[lg]t;))*+&(?:amp;)?gt;|{UNTICKED_OPTION}"
)
_EDGE_MARKUP = r"(?i:\s|</?(?:br|p|li|div)\s*/?>)+"


@dataclass(frozen=True)
class Sentences:
    """The sentences of a batch of texts. Concatenated, a text's sentences equal the text.

    Attributes:
        texts: Every sentence, in order.
        offsets: Text `i` has the sentences `offsets[i]:offsets[i + 1]`, and at least one.
        ends_title: Whether each sentence ends with the separator that follows a title.
    """

    texts: pa.Array
    offsets: Offsets
    ends_title: NDArray[np.bool_]

    def take_passages(self, indices: Offsets) -> pa.Array:
        """Return the sentences at `indices`, without the whitespace and line breaks around them."""
        passages = self.texts.take(indices)
        passages = pc.if_else(
            self.ends_title[indices],
            pc.utf8_slice_codeunits(passages, 0, -len(_TITLE_SEPARATOR)),
            passages,
        )
        for pattern in (f"^{_EDGE_MARKUP}", f"{_EDGE_MARKUP}$"):
            passages = pc.replace_substring_regex(passages, pattern, "", max_replacements=1)
        return passages


def split_sentences(texts: pa.Array, text_starts: Offsets | None = None) -> Sentences:
    """Split a string array that has no nulls.

    Args:
        texts: The texts as written.
        text_starts: For a text that begins with a title, the byte offset at which the title and
            its separator end. Otherwise 0. No sentence crosses that offset.
    """
    # The padding lets every search read past the end.
    data, offsets = copy_bytes(texts, bytes(_RUN_ON_SEARCH_LENGTH + 3))

    title_ends = (
        offsets[:0] if text_starts is None else (offsets[:-1] + text_starts)[text_starts > 0]
    )
    starts = _sort_unique(_find_sentence_starts(data), offsets, title_ends)
    starts = starts[np.diff(starts, prepend=0) >= _MIN_SENTENCE_LENGTH]
    starts = _sort_unique(starts, offsets, title_ends)
    starts = _sort_unique(starts, _divide_run_ons(data, starts))
    starts = starts[~_is_inside_span(starts, texts, offsets)]
    for distance in range(1, len(_TITLE_SEPARATOR) + 1):
        starts = starts[~np.isin(starts, title_ends - distance)]
    starts = _sort_unique(starts, title_ends)
    # Each text contributes its own offset, so that an empty text has one empty sentence.
    inner_starts = starts[~np.isin(starts, offsets, kind="sort")]
    boundaries = np.sort(np.concatenate([inner_starts, offsets]), kind="stable")
    sentences = view_as_strings(data, boundaries.astype(np.int32))
    sentence_offsets = np.arange(len(offsets)) + np.searchsorted(inner_starts, offsets)
    return Sentences(sentences, sentence_offsets, np.isin(boundaries[1:], title_ends))


def _sort_unique(*parts: Offsets) -> Offsets:
    values = np.sort(np.concatenate(parts), kind="stable")
    return values[np.diff(values, prepend=-1) > 0]


def _find_sentence_starts(data: NDArray[np.uint8]) -> Offsets:
    # One pass over the bytes finds the first byte of every mark that is searched for below.
    is_candidate = data >= _MIN_LEADING_BYTE
    for byte in b".!?\n<":
        is_candidate |= data == byte
    candidates = np.flatnonzero(is_candidate)
    first_bytes = data[candidates]

    def find_ends(mark: str) -> Offsets:
        """Return the offset just after each occurrence of `mark`."""
        first, *others = mark.encode()
        ends: Offsets = candidates[first_bytes == first] + 1
        for byte in others:
            ends = ends[data[ends] == byte] + 1
        return ends

    ends = np.concatenate([find_ends(mark) for mark in ".!?…؟"])
    ends += _IS_CLOSING[data[ends]]
    parts = [ends[_IS_SPACE[data[ends]]], find_ends("\n"), find_ends("<") - 1]
    # Of all tags, only those that begin or end a line or paragraph start a sentence.
    tags = parts[-1]
    is_closing = data[tags + 1] == ord("/")
    first, second = (data[tags + is_closing + distance] for distance in (1, 2))
    pairs = (b"br", b"p>", b"li")
    parts[-1] = tags[np.logical_or.reduce([(first == a) & (second == b) for a, b in pairs])]
    ends = np.concatenate([find_ends(mark) for mark in "。！？"])
    parts.append(ends[~np.isin(ends + len("。".encode()), ends)])
    parts += [find_ends(box) - len(box.encode()) for box in CHECKBOXES]
    return np.concatenate(parts)


def _divide_run_ons(data: NDArray[np.uint8], starts: Offsets) -> Offsets:
    """Return additional boundaries inside the long sentences between `starts`."""
    counts = np.maximum((np.diff(starts) - _RUN_ON_LENGTH // 2) // _RUN_ON_LENGTH, 0)
    part_numbers = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts) + 1
    targets = starts[:-1].repeat(counts) + part_numbers * _RUN_ON_LENGTH
    positions = targets[:, None] + np.arange(_RUN_ON_SEARCH_LENGTH)
    is_boundary = _IS_SPACE[data[positions]]
    for comma in "，、":
        first, second, third = comma.encode()
        is_boundary |= (
            (data[positions - 3] == first)
            & (data[positions - 2] == second)
            & (data[positions - 1] == third)
        )
    return np.asarray((targets + is_boundary.argmax(axis=1))[is_boundary.any(axis=1)])


def _is_inside_span(starts: Offsets, texts: pa.Array, offsets: Offsets) -> NDArray[np.bool_]:
    """Return whether each offset in `starts` is strictly inside markup or an unticked option."""
    may_have_span = pc.match_substring_regex(texts, _MAY_HAVE_SPAN)
    rows = np.flatnonzero(may_have_span.to_numpy(zero_copy_only=False))
    edges = []
    for offset, text in zip(offsets[rows].tolist(), texts.take(rows).to_pylist(), strict=True):
        position = 0
        for match in _SPAN.finditer(text):
            start = offset + len(text[position : match.start()].encode())
            offset, position = start + len(match[0].encode()), match.end()
            edges += [start + 1, offset]
    return np.asarray(np.searchsorted(edges, starts, side="right") % 2 == 1)
