"""Formats values, counts and flags for messages and tables."""

from collections.abc import Sequence
from datetime import datetime


def format_value(value: object) -> str:
    """Return `value` as unescaped text. None is the empty string."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4f}".rstrip("0").rstrip(".")
        case datetime():
            return f"{value:%Y-%m-%d %H:%M %Z}".strip()
        case list():
            return ", ".join(map(format_value, value))
        case dict():
            return ", ".join(
                f"{format_value(name)}: {format_value(item)}" for name, item in value.items()
            )
    return str(value)


def format_count(count: int, noun: str) -> str:
    """Return `count` and the singular or plural of `noun`, such as "1,200 reviews"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_flag(option: str) -> str:
    """Return the command-line flag of a keyword argument."""
    return f"--{option.replace('_', '-')}"


def format_names(names: Sequence[str], max_count: int) -> str:
    """Return the first `max_count` of `names`, and the number of others: "a, b and 3 more"."""
    listed, omitted_count = ", ".join(names[:max_count]), len(names) - max_count
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed


def truncate_text(text: str | None, max_length: int = 110) -> str:
    """Collapse whitespace, and truncate to `max_length` characters including an ellipsis."""
    line = " ".join((text or "").split())
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"
