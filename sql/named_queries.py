"""Loads SQL by name: "session.lock" is the text under `-- lock --` in queries/session.sql."""

import re
from functools import cache
from pathlib import Path

_QUERIES_DIRECTORY = Path(__file__).parent / "queries"
_HEADING_PATTERN = re.compile(r"^-- (\w+) --$", re.MULTILINE)


@cache
def get_query(name: str) -> str:
    """Return the SQL of the query `name`, which has the form "file.heading"."""
    file_stem, heading = name.split(".")
    content = (_QUERIES_DIRECTORY / f"{file_stem}.sql").read_text(encoding="utf-8")
    _, *parts = _HEADING_PATTERN.split(content)
    return str(dict(zip(parts[::2], parts[1::2], strict=True))[heading])
