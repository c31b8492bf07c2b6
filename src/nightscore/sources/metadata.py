"""Encodes the columns that have no role as a JSON object, without personal or oversized values."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.fields import PERSON_WORDS
from nightscore.sources.inference.column_aliases import get_likely_role
from nightscore.sources.limits import MAX_METADATA_BYTES, MAX_METADATA_VALUE_BYTES
from nightscore.sources.raw_table import (
    LIST_SUFFIX,
    convert_distinct,
    get_data_bytes,
    is_blank,
    remove_nul,
    set_null_where,
)
from nightscore.sources.schema import sanitize_text
from nightscore.sources.vocabulary.column_terms import find_concepts
from nightscore.sources.vocabulary.folding import normalize_name

_PERSONAL_NAME_PATTERN = re.compile(
    r"\b(\w*e ?mail\w*|mail|phone( number| no)?$|mobile( number| no)?$|tel|telephone|\w*avatar\w*"
    r"|ip|ipaddress|birth\w*|dob|profile\w*|nick\w*|username|handle|steamid|creator"
    r"|(review|post|writt)e[dn] by"
    r"|(first|last|full|given|family|middle|sur|display|screen|real|your) ?name)\b"
    r"|^(name|from|by|sender)$|^(?!.*(hotel|business|restaurant|store|shop|place|branch)).*address"
)
_PERSON_PATTERN = re.compile(
    rf"\b({PERSON_WORDS}|recipient|contact|person|client|poster|commenter|writer|patient|sender)"
)
_IDENTIFIER_PATTERN = re.compile(
    r"(name|\bid|uuid|ur[il]|link|href|image|img|[fp]h?oto|picture|pic|thumbnail|slug|login"
    r"|account|page|website)s?\b"
)
# An e-mail address, or a nested object with a personal key.
_PERSONAL_VALUE_REGEX = (
    r"(?is)^\s*([^\s@]+@[^\s@]+\.\pL{2,}\s*$"
    r"""|[\[{].*['"][^'"]*(mail|name|avatar|profile|phone|author|user)[^'"]*['"]\s*:)"""
)


@lru_cache(maxsize=4096)
def is_personal_column(name: str) -> bool:
    """Return whether `name` denotes the author's name, id, contact details, picture or profile."""
    words, concepts = normalize_name(name), find_concepts(name).concepts
    is_about_person = _PERSON_PATTERN.search(words) or concepts & {"author", "person"}
    return bool(
        get_likely_role(name) == "author"
        or _PERSONAL_NAME_PATTERN.search(words)
        or "contact" in concepts
        or concepts == {"name"}
        or (is_about_person and (_IDENTIFIER_PATTERN.search(words) or concepts & {"name", "id"}))
    )


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _sanitize_value(value: object) -> object:
    """Return `value` without what jsonb cannot store: NUL, lone surrogates and NaN."""
    match value:
        case str():
            return sanitize_text(value)
        case float() if value - value != 0:
            return None
        case Mapping():
            return {sanitize_text(str(key)): _sanitize_value(item) for key, item in value.items()}
        case list() | tuple():
            return [_sanitize_value(item) for item in value]
    return value


def encode_metadata(values: Mapping[str, object]) -> str | None:
    """Return `values` as a JSON object without null, personal and oversized ones, or None."""
    members, size = [], 1
    for name, value in values.items():
        if (value := _sanitize_value(value)) in (None, "") or is_personal_column(name):
            continue
        text = _to_json(value)
        member = f"{_to_json(sanitize_text(name))}:{text}"
        value_size = len((value if isinstance(value, str) else text).encode())
        new_size = size + len(member.encode()) + 1
        if value_size <= MAX_METADATA_VALUE_BYTES and new_size <= MAX_METADATA_BYTES:
            members.append(member)
            size = new_size
    return "{" + ",".join(members) + "}" if members else None


class MetadataEncoder:
    """Encodes whole columns, and records the names of those in which it dropped a value."""

    def __init__(self) -> None:
        self.personal_columns: dict[str, None] = {}
        self.oversized_columns: dict[str, None] = {}

    def encode_columns(
        self, columns: Mapping[str, pa.Array], stored_objects: pa.Array, captions: Mapping[str, str]
    ) -> pa.Array:
        """Return one JSON object for each row, or null where the row has no values.

        Args:
            columns: The cells by name, as strings.
            stored_objects: For each row, the JSON object to add the cells to, or null.
            captions: The survey question of each column that has one.
        """
        # Each element is a member and its comma, or empty.
        members = [convert_distinct(stored_objects, _extract_members, pa.string()).fill_null("")]
        sizes = pc.add(pc.binary_length(members[0]), 1)
        for name, cells in columns.items():
            cells = self._drop_excluded_values(name, captions.get(name, name), cells)
            if cells.null_count == len(cells):
                continue
            key = _to_json(name.removesuffix(LIST_SUFFIX))
            member = pc.binary_join_element_wise(f'{key}:"', _escape_cells(cells), '",', "")
            exceeds_limit = pc.greater(pc.add(sizes, pc.binary_length(member)), MAX_METADATA_BYTES)
            if exceeds_limit.true_count:
                self.oversized_columns[name] = None
            members.append(set_null_where(exceeds_limit, member).fill_null(""))
            sizes = pc.add(sizes, pc.binary_length(members[-1]))
        objects = pc.binary_join_element_wise("{", *members, "")
        objects = pc.binary_replace_slice(objects.view(pa.binary()), -1, 1 << 30, b"}")
        return set_null_where(pc.equal(sizes, 1), objects.view(pa.string()))

    def _drop_excluded_values(self, name: str, caption: str, cells: pa.Array) -> pa.Array:
        if cells.null_count < len(cells):
            cells = remove_nul(cells)
            cells = set_null_where(is_blank(cells), cells)
        if cells.null_count == len(cells):
            return cells
        if is_personal_column(name) or is_personal_column(caption):
            self.personal_columns[name] = None
            return pa.nulls(len(cells), pa.string())
        is_oversized = pc.greater(pc.binary_length(cells), MAX_METADATA_VALUE_BYTES)
        if is_oversized.true_count:
            self.oversized_columns[name] = None
            cells = set_null_where(is_oversized, cells)
        data = get_data_bytes(cells)
        if b"@" in data or b"{" in data:
            is_personal = pc.match_substring_regex(cells, _PERSONAL_VALUE_REGEX)
            if is_personal.true_count:
                self.personal_columns[name] = None
                cells = set_null_where(is_personal, cells)
        return cells


def _extract_members(text: str) -> str | None:
    """Return the members of the JSON object `text`, each followed by a comma."""
    try:
        value = json.loads(text)
        encoded = encode_metadata(value if isinstance(value, dict) else {"metadata": text})
    except ValueError, RecursionError:
        encoded = encode_metadata({"metadata": text})
    return encoded and encoded[1:-1] + ","


def _escape_cells(cells: pa.Array) -> pa.Array:
    """Escape `cells` as the content of JSON strings."""
    data = get_data_bytes(cells)
    for character in ("\\", '"', *map(chr, range(1, 32))):
        if ord(character) in data:
            cells = pc.replace_substring(cells, character, _to_json(character)[1:-1])
    return cells
