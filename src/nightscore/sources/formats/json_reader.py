"""Reads JSON Lines and JSON documents. Both are streamed, unless one object wraps all reviews."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nightscore.errors import InputError
from nightscore.sources import limits
from nightscore.sources.files.encoding import TextStream, split_lines
from nightscore.sources.formats.json_records import (
    NestingDepthError,
    Record,
    batch_records,
    extract_records,
)
from nightscore.sources.formats.python_literals import parse_python_literal, starts_with_python_dict
from nightscore.sources.raw_table import RawTable
from nightscore.sources.schema import MalformedRow

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

# Numbers stay strings, NaN is a missing value, and control characters are allowed in strings.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda name: None, strict=False
)
_ARRAY_SYNTAX_PATTERN = re.compile(r"[\s,\[\]]*")
_TOO_DEEP_REASON = f"nested more than {limits.MAX_NESTING_DEPTH} levels deep"
_NOT_OBJECT_REASON = "not a JSON object"


def starts_with_json_object(head: str) -> bool:
    """Return whether `head` starts with a JSON object, or with an array of objects."""
    return bool(re.match(r'\s*(\[\s*)*\{\s*"[^"\n]*"\s*:', head))


def parse_object(text: str) -> object:
    """Parse JSON, or a printed Python dict. Raise `ValueError` if `text` is neither."""
    try:
        return _DECODER.decode(text)
    except ValueError:
        if not starts_with_python_dict(text):
            raise
    return parse_python_literal(text)


def read_json(text: TextStream, suffix: str) -> RawTable:
    """Open JSON Lines or a JSON document as a raw table, with one row for each review."""
    is_json_lines = _is_json_lines(text.read(limits.MB), suffix)
    text.rewind()
    rows = _iter_line_records(text) if is_json_lines else _iter_document_records(text)
    return RawTable(
        "jsonl" if is_json_lines else "json",
        batch_records(rows),
        encoding=text.encoding,
        has_fixed_columns=False,
    )


def _is_json_lines(head: str, suffix: str) -> bool:
    if starts_with_python_dict(head):
        return True
    lines = [line.rstrip() for line in split_lines(head) if line.strip()][:20]
    if not lines or lines[0].lstrip().startswith("[") or lines[0].endswith(("{", "[")):
        return False
    object_count = sum(line.startswith("{") and line.endswith("}") for line in lines)
    return suffix in (".jsonl", ".ndjson") or (len(lines) > 1 and object_count >= len(lines) / 2)


def _iter_line_records(text: TextStream) -> Iterator[tuple[int, Record] | MalformedRow]:
    for line_number, line in enumerate(iter(text.read_line, ""), 1):
        if not (raw := line.strip()):
            continue
        try:
            _check_object_size(raw)
            value = parse_object(raw.removesuffix(","))
            if isinstance(value, list) and starts_with_python_dict(raw):
                value = {"reviews": value}
            records = extract_records(value, is_whole_file=False)
        except RecursionError, NestingDepthError:
            yield MalformedRow(line_number, raw, _TOO_DEEP_REASON)
        except ValueError:
            yield MalformedRow(line_number, raw, "not valid JSON")
        else:
            if records is None:
                yield MalformedRow(line_number, raw, _NOT_OBJECT_REASON)
            yield from ((line_number, record) for record in records or ())


def _iter_document_records(text: TextStream) -> Iterator[tuple[int, Record] | MalformedRow]:
    row_number, has_objects = 0, False
    try:
        for value, depth in _iter_values(text):
            has_objects = has_objects or isinstance(value, dict)
            if isinstance(value, str) and not has_objects:
                if depth > 1:
                    raise InputError("the JSON rows are arrays, not objects. Save them as CSV.")
                value = {"text": value}
            records = extract_records(value, is_whole_file=depth == 0 and row_number == 0)
            if records is None:
                row_number += 1
                yield MalformedRow(row_number, json.dumps(value), _NOT_OBJECT_REASON)
            for record in records or ():
                row_number += 1
                yield row_number, record
    except RecursionError, NestingDepthError:
        raise InputError(f"the JSON is {_TOO_DEEP_REASON}, which is the limit.") from None


def _iter_values(text: TextStream) -> Iterator[tuple[Any, int]]:
    """Yield each value that is not an array, with the number of arrays that enclose it.

    ijson cannot replace this: it refuses a whole document for one NaN, raw tab, trailing comma or
    invalid byte, which real exports contain.
    """
    buffer, offset, depth, line_number, has_more = "", 0, 0, 1, True
    while has_more or offset < len(buffer):
        syntax = _ARRAY_SYNTAX_PATTERN.match(buffer, offset)
        assert syntax
        depth += syntax[0].count("[") - syntax[0].count("]")
        if depth > limits.MAX_NESTING_DEPTH:
            raise NestingDepthError
        offset = syntax.end()
        try:
            value, end = _DECODER.raw_decode(buffer, offset)
        except json.JSONDecodeError as error:
            # More input can resolve only an open string, or an error near the end of the buffer.
            is_incomplete = error.msg.startswith("Unterminated") or error.pos > len(buffer) - 20
            if offset < len(buffer) and not (has_more and is_incomplete):
                raise InputError(
                    f"the JSON is invalid or truncated on line {line_number + error.lineno - 1}."
                ) from None
        else:
            if end < len(buffer) or not has_more:
                offset = end
                yield value, depth
                continue
        line_number += buffer.count("\n", 0, offset)
        remainder = buffer[offset:]
        # The buffer doubles, so that reparsing a large object takes linear time in total.
        block = text.read(
            min(max(limits.MB, len(remainder)), limits.MAX_JSON_OBJECT_SIZE + 1 - len(remainder))
        )
        buffer, offset, has_more = remainder + block, 0, bool(block)
        _check_object_size(buffer)
    if depth:
        raise InputError("the JSON is truncated: its brackets are unbalanced. Export it again.")


def _check_object_size(text: str) -> None:
    """Limit both the length and the value count, because each parsed value has an overhead."""
    max_values = limits.MAX_JSON_OBJECT_VALUES
    if len(text) > limits.MAX_JSON_OBJECT_SIZE or (
        len(text) > max_values and sum(map(text.count, ",[{")) > max_values
    ):
        raise InputError(
            f"one JSON object exceeds the limit of {limits.MAX_JSON_OBJECT_SIZE // limits.MB} MB "
            f"or {max_values:,} values. Save the reviews as JSON Lines or as a top-level array."
        )
