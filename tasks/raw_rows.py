"""Finds the id, the author and the texts in the raw text of a row that could not be parsed."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from nightscore.sources.limits import MAX_NESTING_DEPTH

# The column name of each role, from the layout of the row's input.
type RoleColumns = Mapping[str, str | None]

# Shorter normalized texts, such as "great", are too common to identify a review.
MIN_DISTINCTIVE_TEXT_BYTES = 20
# Texts are compared by this prefix, so that a truncated row still matches.
_TEXT_PREFIX_BYTES = 64
# The later lines of a review become rows of their own if its quotes are lost.
_MIN_DISTINCTIVE_LINE_BYTES = 40
# A shorter id, such as 5, could equal the value of another column, such as the rating.
_MIN_DISTINCTIVE_ID_LENGTH = 6

_JSON_START = re.compile(r'\s*[{\[]\s*["{]')
# A string, which a truncated row may leave open, a bracket or separator, or a bare value.
_JSON_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"?|([{}:,])|([^\s{}\[\]:,"]+)', re.DOTALL)
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[bfnrt"/\\])+')
_CELL_DELIMITER = re.compile(r"[,;|\t\r\n]")
_FRAGMENT_DELIMITER = re.compile(r'[,;|\t\r\n"]')
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class RawRow:
    """The values that may be a raw row's id and author. Authors are folded by `fold_name`."""

    ids: set[str]
    authors: set[str]


def fold_name(name: str) -> str:
    """Return the form in which authors are compared: without case or surrounding whitespace."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def parse_raw_row(
    raw: str, columns: RoleColumns, external_id: str | None = None, author: str | None = None
) -> RawRow:
    """Return the possible ids and authors of a row, for the roles that have a column.

    Args:
        raw: The row as it was written.
        columns: The layout of the row's input.
        external_id: The id, if the reader could tell it.
        author: The author, if the reader could tell it.
    """
    if _JSON_START.match(raw):
        pairs = list(_list_json_values(raw))
        ids = [value for path, value in pairs if path == columns.get("id")]
        authors = [value for path, value in pairs if path == columns.get("author")]
    else:
        cells = [cell.strip().strip('"') for cell in _CELL_DELIMITER.split(raw)]
        # A quoted cell may contain a delimiter, as in "Smith, Ann".
        cells += raw.split('"')[1::2]
        long_cells = [cell for cell in cells if len(cell) >= _MIN_DISTINCTIVE_ID_LENGTH]
        ids = [external_id] if external_id else [cells[0], *long_cells] if columns.get("id") else []
        authors = [author] if author else cells if columns.get("author") else []
    return RawRow({value.strip() for value in ids}, set(map(fold_name, authors)))


def list_text_signatures(text: str) -> list[bytes]:
    """Return the normalized prefixes that identify `text` among those of `list_raw_signatures`."""
    signatures = [_get_signature(text)]
    for line in text.splitlines()[1:]:
        if len(signature := _get_signature(line)) >= _MIN_DISTINCTIVE_LINE_BYTES:
            signatures.append(signature)
    return signatures


def list_raw_signatures(raw: str) -> set[bytes]:
    """Return the signature of every run of whole cells in `raw`, as written and unescaped."""
    signatures = set()
    for variant in {raw, _decode_json_escapes(raw)}:
        fragments = list(filter(None, map(_get_signature, _FRAGMENT_DELIMITER.split(variant))))
        for start_index in range(len(fragments)):
            signature = b""
            for fragment in fragments[start_index : start_index + _TEXT_PREFIX_BYTES]:
                signature += fragment
                signatures.add(signature[:_TEXT_PREFIX_BYTES])
                if len(signature) >= _TEXT_PREFIX_BYTES:
                    break
    return signatures


def _get_signature(text: str) -> bytes:
    """Return the first letters and digits of `text`, which quoting and delimiters do not change."""
    # Most texts have enough of them at the start.
    for part in (text[: 2 * _TEXT_PREFIX_BYTES], text):
        signature = _NON_ALPHANUMERIC.sub("", part).casefold().encode()
        if len(signature) >= _TEXT_PREFIX_BYTES or len(part) == len(text):
            break
    return signature[:_TEXT_PREFIX_BYTES]


def _decode_json_escapes(text: str) -> str:
    return _JSON_ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), text)


def _list_json_values(raw: str) -> Iterator[tuple[str, str]]:
    """Yield the dotted key path and the value of each scalar in JSON that may be invalid."""
    keys: list[str] = []
    scalar, is_value = "", False
    for string, symbol, bare_value in _JSON_TOKEN.findall(raw):
        # Unbalanced braces can leave `keys` empty.
        with suppress(IndexError):
            if symbol == "{":
                keys.append("")
            elif symbol == "}":
                keys.pop()
            elif symbol == ":":
                keys[-1] = scalar
            elif not symbol:
                scalar = bare_value or _decode_json_escapes(string)
                if is_value:
                    yield ".".join(keys[-MAX_NESTING_DEPTH:]), scalar
        is_value = symbol == ":"
