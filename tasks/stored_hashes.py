"""The hashes that are stored with each review, as 32 hex digits.

They are part of the database format. A change to `key` duplicates reviews on the next import, a
change to `fingerprint` adds a version to each, and a change to `text_hash` detaches corrections.
"""

from collections.abc import Iterator
from hashlib import sha256
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.fields import FIELDS
from nightscore.sources.schema import MalformedRow
from nightscore.sql.array_literal import format_array
from nightscore.tasks.reviews import PLACEHOLDER_AUTHOR_PATTERN

KEY_FORMAT = 2

# Hashed by position, null or not, with labels spelled "true" and "false".
_FINGERPRINT_COLUMNS = (
    *("key", "text_hash", "title", "product", "author", "reviewed_at", "updated_at"),
    *("rating", "rating_share", "label", "star_label"),
)
_ATTRIBUTE_COLUMNS = tuple(field.name for field in FIELDS if field.is_attribute)
# Null attributes after this many are omitted, so that a new field changes no stored hash.
_MIN_ATTRIBUTE_COUNT = 6
_CONTENT_COLUMNS = ("source", "author", "reviewed_at", "product", "text_hash")
# Stored text never contains NUL, so the parts of a hash cannot be confused.
_SEPARATOR = "\0"
_HASH_BYTES = 16
_SLICE_ROWS = 256

# Each character of a script that is written without spaces counts as one word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_AT_LEAST_TEN_WORDS = rf"^\s*(?:[^\s{_UNSPACED}]+\s+|[^\s{_UNSPACED}]*[{_UNSPACED}]\s*){{9}}\S"

type _Column = pa.Array | pa.ChunkedArray
type _HashPart = _Column | str


class KeyHasher:
    """Computes the keys of one load's rows, which must be passed in input order.

    Args:
        input_digest: The hash of the input's content, or None for a source that has none.
        key_format: `KEY_FORMAT`, or 1 to find the reviews that schema 0005 stored or erased.
    """

    def __init__(self, input_digest: str | None, key_format: int = KEY_FORMAT) -> None:
        self._input_digest = input_digest or ""
        self._key_format = key_format
        self._seen_prefixes = np.empty(0, np.uint64)

    def compute_keys(self, rows: pa.Table) -> pa.Array:
        """Return the identity of each row of `rows`, which has `source` and `text_hash`."""
        has_no_id = rows["external_id"].is_null().combine_chunks()
        if not has_no_id.false_count:
            return self._compute_content_keys(rows)
        keys = hash_parts("id", rows["source"], rows["external_id"])
        return pc.replace_with_mask(
            keys, has_no_id, self._compute_content_keys(rows.filter(has_no_id))
        )

    def hash_malformed_rows(self, malformed_rows: list[MalformedRow], source: str) -> pa.Table:
        """Return `malformed_rows` as a table of rejects, keyed by their raw text."""
        raw = pa.array([row.raw for row in malformed_rows], pa.string())
        hashes = hash_parts("raw", source, raw)
        keys = hash_parts(hashes, pa.array(self._count_earlier_occurrences(hashes)))
        return pa.table(
            {
                "line": [row.line for row in malformed_rows],
                "reason": [row.reason for row in malformed_rows],
                "source": [source] * len(malformed_rows),
                "external_id": [row.external_id for row in malformed_rows],
                "author": [row.author for row in malformed_rows],
                "raw": raw,
                "key": keys,
                "fingerprint": keys,
            }
        )

    def _compute_content_keys(self, rows: pa.Table) -> pa.Array:
        digests = pc.if_else(_is_tied_to_input(rows), self._input_digest, "")
        content = _join_parts("content", *(rows[name] for name in _CONTENT_COLUMNS), digests)
        hashes = _hash_strings(content if self._key_format == 1 else _append_title(content, rows))
        occurrences = self._count_earlier_occurrences(hashes)
        if self._key_format != 1:
            occurrences[_is_unique_by_time(rows)] = 0
        return hash_parts(hashes, pa.array(occurrences))

    def _count_earlier_occurrences(self, hashes: pa.Array) -> np.ndarray:
        """Return the number of earlier rows that have each row's hash. Keeps 8 bytes per row."""
        prefixes = np.frombuffer(bytes.fromhex("".join(hashes.to_pylist())), np.uint64)[::2]
        order = prefixes.argsort(kind="stable")
        prefixes, seen = prefixes[order], self._seen_prefixes
        start_indices = seen.searchsorted(prefixes)
        in_earlier_batches = seen.searchsorted(prefixes, "right") - start_indices
        in_this_batch = np.arange(len(order)) - prefixes.searchsorted(prefixes)
        occurrences = np.empty(len(order), np.int64)
        occurrences[order] = in_earlier_batches + in_this_batch
        if len(order):
            self._seen_prefixes = np.insert(seen, start_indices, prefixes)
        return occurrences


def compute_text_hashes(texts: _Column) -> pa.Array:
    """Hash each text, ignoring outer whitespace and the line endings of the operating system."""
    if pc.any(pc.match_substring_regex(texts, "\r")).as_py():
        texts = pc.replace_substring(texts, "\r\n", "\n")
    return _hash_strings(pc.utf8_trim_whitespace(texts).fill_null(""))


def compute_fingerprints(rows: pa.Table) -> pa.Array:
    """Return the hash that, with the attribute hash, identifies each row's version."""
    return hash_parts(*(rows[name] for name in _FINGERPRINT_COLUMNS))


def compute_attribute_hashes(rows: pa.Table) -> pa.Array:
    """Return an int64 hash of the fields that are not in the fingerprint, or 0 if all are null."""
    values = _join_parts(*(rows[name] for name in _ATTRIBUTE_COLUMNS))
    distinct = values.combine_chunks().dictionary_encode()
    hashes = list(map(_hash_attributes, distinct.dictionary.to_pylist()))
    return pa.array(hashes, pa.int64()).take(distinct.indices)


def is_long_text(texts: _Column) -> _Column:
    """Return whether each text has ten or more words, which two people rarely share."""
    return pc.match_substring_regex(texts, _AT_LEAST_TEN_WORDS).fill_null(False)


def is_real_author(authors: _Column) -> _Column:
    """Return whether each author is neither null nor a placeholder such as "A Google user"."""
    is_placeholder = pc.match_substring_regex(authors, PLACEHOLDER_AUTHOR_PATTERN, ignore_case=True)
    return pc.invert(is_placeholder.fill_null(True))


def hash_parts(*parts: _HashPart) -> pa.Array:
    """Hash the parts of each row. At least one part must be an array."""
    return _hash_strings(_join_parts(*parts))


def iter_encoded(strings: _Column) -> Iterator[bytes]:
    """Yield each string in UTF-8, converting few at a time so that they stay in the CPU's cache."""
    values = strings.cast(pa.binary())
    starts = range(0, len(values), _SLICE_ROWS)
    return chain.from_iterable(values.slice(start, _SLICE_ROWS).to_pylist() for start in starts)


def format_uuid_array(hashes: _Column) -> str:
    """Return `hashes` as a Postgres array literal."""
    return format_array(hashes.to_pylist())


def _hash_attributes(joined_values: str) -> int:
    if not (text := joined_values.rstrip(_SEPARATOR)):
        return 0
    text += _SEPARATOR * (_MIN_ATTRIBUTE_COUNT - 1 - text.count(_SEPARATOR))
    return int.from_bytes(sha256(text.encode()).digest()[:8], signed=True)


def _is_tied_to_input(rows: pa.Table) -> pa.ChunkedArray:
    """Equal short texts in two inputs, with no author or date, are two reviews."""
    is_text_only = pc.and_(rows["author"].is_null(), rows["reviewed_at"].is_null())
    if not pc.any(is_text_only).as_py():
        return is_text_only
    return pc.and_not(is_text_only, is_long_text(rows["text"]))


def _is_unique_by_time(rows: pa.Table) -> np.ndarray:
    """One author cannot write two equal reviews at one time of day, so such rows are repeats."""
    times = rows["reviewed_at"]
    has_time_of_day = pc.not_equal(times, pc.floor_temporal(times, unit="day")).fill_null(False)
    return np.asarray(pc.and_(has_time_of_day, is_real_author(rows["author"])))


def _append_title(content: _Column, rows: pa.Table) -> _Column:
    """Append the title, or the rating where there is no title or text. Other rows are unchanged."""
    titles = pc.utf8_trim_whitespace(rows["title"])
    ratings = pc.if_else(rows["text"].is_null(), _cast_to_string(rows["rating"]), None)
    suffixes = pc.coalesce(
        pc.binary_join_element_wise("title", titles, _SEPARATOR),
        pc.binary_join_element_wise("rating", ratings, _SEPARATOR),
    )
    return pc.coalesce(pc.binary_join_element_wise(content, suffixes, _SEPARATOR), content)


def _hash_strings(strings: _Column) -> pa.Array:
    """Return the first 128 bits of each string's SHA-256, in hex."""
    digests = b"".join([sha256(value).digest()[:_HASH_BYTES] for value in iter_encoded(strings)])
    buffers = [None, pa.py_buffer(digests.hex().encode())]
    hashes = pa.Array.from_buffers(pa.binary(2 * _HASH_BYTES), len(strings), buffers)
    return hashes.cast(pa.binary()).cast(pa.string())


def _join_parts(*parts: _HashPart) -> _Column:
    return pc.binary_join_element_wise(
        *map(_cast_to_string, parts), _SEPARATOR, null_handling="replace", null_replacement=""
    )


def _cast_to_string(part: _HashPart) -> _HashPart:
    if isinstance(part, str):
        return part
    return (part.cast(pa.int64()) if pa.types.is_timestamp(part.type) else part).cast(pa.string())
