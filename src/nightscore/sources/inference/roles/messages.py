"""Names columns in notes and errors, which must not quote a review."""

from nightscore.formatting import format_flag, format_names
from nightscore.sources.inference.column_aliases import (
    get_exact_role,
)
from nightscore.sources.inference.column_profile import (
    Samples,
)

_MAX_HINTED_COLUMNS = 40
_MAX_LISTED_COLUMNS = 12


def get_safe_name(name: str, columns: Samples) -> str:
    """Return `name`, or its position if it could be review text that was taken for a header."""
    is_short = len(name) <= 40 and len(name.split()) <= 4
    if is_short or name not in columns or any(map(get_exact_role, columns)):
        return name if len(name) <= 100 else f"{name[:97]}..."
    return str(list(columns).index(name) + 1)


def format_column_names(names: list[str], columns: Samples) -> str:
    """Return the first `names`, quoted, in a form that is safe to log."""
    quoted_names = [f"'{get_safe_name(name, columns)}'" for name in names]
    return format_names(quoted_names, _MAX_LISTED_COLUMNS)


def format_flag_hint(role: str, columns: Samples) -> str:
    """Return a sentence that lists the columns from which to choose that of `role`."""
    names = [get_safe_name(name, columns) for name in list(columns)[:_MAX_HINTED_COLUMNS]]
    if len(columns) > _MAX_HINTED_COLUMNS:
        names.append("...")
    return f"Pass {format_flag(role)} with a column name or position: {', '.join(names)}."
