"""Maps roles to columns: by options, then the stored layout, then column names and values."""

from nightscore.errors import InputError
from nightscore.formatting import format_flag
from nightscore.sources.fields import ROLES
from nightscore.sources.inference.column_aliases import (
    get_exact_role,
)
from nightscore.sources.inference.column_profile import (
    Sample,
    Samples,
)
from nightscore.sources.inference.layout import LAYOUT_VERSION, Layout
from nightscore.sources.inference.own_exports import map_export_columns
from nightscore.sources.inference.rating_columns import (
    find_average_ratings,
    is_recommendation_score,
)
from nightscore.sources.inference.roles.by_name import infer_roles_from_names
from nightscore.sources.inference.roles.by_value import infer_roles_from_values
from nightscore.sources.inference.roles.column_roles import ColumnRoles
from nightscore.sources.inference.roles.messages import format_flag_hint
from nightscore.sources.options import NO_COLUMN, ReadOptions
from nightscore.sources.raw_table import RawTable
from nightscore.sources.vocabulary.folding import get_name_key


def map_columns(
    table: RawTable,
    columns: Samples,
    options: ReadOptions,
    previous: Layout | None,
    notes: list[str],
) -> ColumnRoles:
    """Assign a column to each role that the input has.

    Args:
        table: The input. Without a header, roles are inferred from values alone.
        columns: A sample of each column, by name.
        options: The user's options, which take precedence.
        previous: The stored layout, which takes precedence over inference.
        notes: The list to which warnings are appended.

    Raises:
        InputError: An option names a missing column, or the text column is missing or ambiguous.
    """
    explicit_columns = {
        role: [_resolve_column_option(role, option, columns) for option in role_options]
        for role, role_options in options.get_explicit_columns().items()
    }
    export_mapping = map_export_columns(columns)
    roles = ColumnRoles(dict(export_mapping or {}))
    if export_mapping is None and previous:
        explicit_names = {name for names in explicit_columns.values() for name in names}
        available = {name: values for name, values in columns.items() if name not in explicit_names}
        roles = _restore_roles(previous, available)
    roles.mapping |= {role: names[0] for role, names in explicit_columns.items()}
    if text_columns := explicit_columns.get("text"):
        roles.extra_text = list(dict.fromkeys(filter(None, text_columns)))[1:]

    if export_mapping is None:
        # A survey's questions stand in for names such as Q1.
        captions = {
            name: caption
            for name, caption in table.captions.items()
            if caption not in columns and list(table.captions.values()).count(caption) == 1
        }
        captioned_columns = {captions.get(name, name): values for name, values in columns.items()}
        roles = roles.rename_columns(captions)
        is_current = previous is not None and previous.version == LAYOUT_VERSION
        if table.has_header:
            joins_parts = "text" not in roles.mapping or not (text_columns or is_current)
            infer_roles_from_names(captioned_columns, roles, joins_parts, is_current, notes)
        else:
            infer_roles_from_values(captioned_columns, roles, notes)
        roles = roles.rename_columns({caption: name for name, caption in captions.items()})
    if not roles.mapping.get("text"):
        raise InputError(f"no text column was found. {format_flag_hint('text', columns)}")
    roles.mapping = {role: roles.mapping[role] for role in ROLES if role in roles.mapping}
    return roles


def _restore_roles(layout: Layout, columns: Samples) -> ColumnRoles:
    """Return the roles of a stored layout, for those of its columns that exist."""
    names = {get_name_key(name): name for name in columns} | {name: name for name in columns}

    def find_name(stored_name: str) -> str | None:
        return names.get(stored_name) or names.get(get_name_key(stored_name))

    mapping = {
        role: name and find_name(name)
        for role, name in layout.columns.items()
        if name is None or find_name(name)
    }
    if layout.version < LAYOUT_VERSION:
        # Version 1 inferred these wrongly, and does not record which columns were explicit.
        if mapping.get("rating") in find_average_ratings(columns):
            del mapping["rating"]
        label = mapping.get("label")
        if label and not layout.positive and _is_false_label(label, columns[label]):
            del mapping["label"]
    extra_text = list(filter(None, map(find_name, layout.extra_text)))
    return ColumnRoles(mapping, extra_text if "text" in mapping else [])


def _is_false_label(name: str, values: Sample) -> bool:
    """Return whether a column that is named like a label holds a version, a count or a score."""
    is_wrapped_value = name.endswith(".label") and get_exact_role(name) != "label"
    return is_wrapped_value or "version" in name.lower() or is_recommendation_score(name, values)


def _resolve_column_option(role: str, option: str, columns: Samples) -> str | None:
    if option in columns:
        return option
    if option.lower() == NO_COLUMN:
        return None
    for name in columns:
        if get_name_key(name) == get_name_key(option):
            return name
    if option.isdecimal() and 1 <= int(option) <= len(columns):
        return list(columns)[int(option) - 1]
    hint = format_flag_hint(role, columns)
    raise InputError(f"there is no column {option!r} for {format_flag(role)}. {hint}")
