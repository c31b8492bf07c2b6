"""Terminal output. Review text is printed literally, never as markup or escape sequences."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from nightscore.formatting import format_value

if TYPE_CHECKING:
    from nightscore.results.base import Result

type Record = Result | Mapping[str, Any]

# Control characters other than tab and newline, bidirectional overrides, and surrogates.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_for_terminal(text: str) -> str:
    """Replace each character that a terminal would interpret with U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def print_line(text: str = "") -> None:
    """Print sanitized `text` to stdout."""
    print(sanitize_for_terminal(text))


def print_warning(text: str) -> None:
    """Print sanitized `text` to stderr."""
    print(sanitize_for_terminal(text), file=sys.stderr)


def to_json(value: Any) -> str:
    """Serialize `value`, which may contain results, dates and decimals, as one line of JSON."""
    return json.dumps(value, default=_to_serializable)


def _to_mapping(record: Record) -> Mapping[str, Any]:
    """Return the fields of a result, or a mapping unchanged."""
    return record if isinstance(record, Mapping) else record.model_dump()


def print_result(result: Any, as_json: bool, summary: str) -> None:
    """Print `result` as JSON if `as_json` is true, and otherwise `summary`."""
    print_line(to_json(result) if as_json else summary)


def print_rows(rows: Sequence[Record], columns: Sequence[str] | None = None) -> None:
    """Print records as a table. `columns` defaults to the fields of the first record."""
    columns = columns or list(_to_mapping(rows[0]))
    print_table(columns, ([row[column] for column in columns] for row in map(_to_mapping, rows)))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print rows of values as a table, under the headers `columns`."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headers = (Column(Text(sanitize_for_terminal(name)), overflow="fold") for name in columns)
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(format_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 120).print(table)


def print_key_values(record: Record) -> None:
    """Print one aligned line for each field that is not None."""
    fields = {
        name.replace("_", " "): value
        for name, value in _to_mapping(record).items()
        if value is not None
    }
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        print(f"{name:<{width}}  {format_cell(value)}")


def format_cell(value: Any) -> str:
    """Format a value for a terminal table."""
    return sanitize_for_terminal(format_value(value))


def _to_serializable(value: Any) -> Any:
    # Python mode, so that a datetime has one format, whether it is in a result or in a SQL row.
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, date) else str(value)
