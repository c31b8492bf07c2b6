"""Prevents a spreadsheet from evaluating exported review text as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

# The apostrophe is escaped too, so that unescaping restores the text exactly.
_ESCAPED_PREFIX = r"[=+\-@\t\r']"


def escape_formula(cells: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each cell that could start a formula."""
    return pc.replace_substring_regex(cells, f"^({_ESCAPED_PREFIX})", r"'\1")


def unescape_formula(cells: pa.Array) -> pa.Array:
    """Invert `escape_formula`."""
    return pc.replace_substring_regex(cells, f"^'({_ESCAPED_PREFIX})", r"\1")
