"""Array literals, which Postgres parses much faster than the ARRAY[...] that a list is bound as."""

from collections.abc import Iterable


def format_array(values: Iterable[str | None]) -> str:
    """Return the array literal of `values`, which are hashes or numbers and need no quoting."""
    return "{" + ",".join([value or "NULL" for value in values]) + "}"
