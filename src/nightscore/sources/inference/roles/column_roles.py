"""The result of role inference."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nightscore.sources.inference.column_profile import (
    Sample,
    Samples,
)

# The column of each role. A disabled role is None, and a role with no column is absent.
type ColumnMapping = dict[str, str | None]


@dataclass
class ColumnRoles:
    """The column of each role, and the further columns that are appended to the text."""

    mapping: ColumnMapping = field(default_factory=dict)
    extra_text: list[str] = field(default_factory=list)

    @property
    def text_columns(self) -> list[str]:
        """The columns of the text, in the order in which they are joined."""
        return [name for name in (self.mapping.get("text"), *self.extra_text) if name]

    def get_unmapped_columns(self, columns: Samples) -> dict[str, Sample]:
        """Return the `columns` that have no role."""
        used_names = {*self.mapping.values(), *self.extra_text}
        return {name: values for name, values in columns.items() if name not in used_names}

    def rename_columns(self, new_names: Mapping[str, str]) -> ColumnRoles:
        """Return a copy in which each column that is a key of `new_names` has its new name."""
        return ColumnRoles(
            {role: name and new_names.get(name, name) for role, name in self.mapping.items()},
            [new_names.get(name, name) for name in self.extra_text],
        )
