"""The user's options for reading an input. An option that is None is inferred."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel, ConfigDict, create_model, field_validator

from nightscore.errors import InputError
from nightscore.sources.fields import ROLES

# Passed instead of a column name, this disables a role.
NO_COLUMN = "none"

# mypy cannot subclass a model that is created at run time.
if TYPE_CHECKING:
    _ColumnOptions = BaseModel
else:
    _ColumnOptions = create_model("ColumnOptions", **dict.fromkeys(ROLES, (str | None, None)))


class ReadOptions(_ColumnOptions):
    """How to read an input.

    Besides the fields below, there is one for each role in `ROLES`, such as `rating`. It takes a
    column name in any letter case, a 1-based column position, or "none". `text` also takes several.
    `constant` maps a field or metadata key to the value that every review gets.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str | tuple[str, ...] | None = None
    constant: dict[str, str] | None = None
    scale: str | None = None
    positive: str | None = None
    dayfirst: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None

    @field_validator("text", mode="before")
    @classmethod
    def _normalize_text_columns(cls, value: object) -> object:
        if not isinstance(value, list | tuple):
            return value
        names = tuple(map(str, value))
        return names if len(names) > 1 else next(iter(names), None)

    @field_validator("constant", mode="before")
    @classmethod
    def _parse_constants(cls, value: object) -> object:
        """Accept a mapping, or one or more strings of the form FIELD=VALUE."""
        if isinstance(value, str | list | tuple):
            items = [value] if isinstance(value, str) else map(str, value)
            value = dict(item.partition("=")[::2] for item in items)
        if not isinstance(value, Mapping):
            return value
        constants = {str(name).strip(): str(item).strip() for name, item in value.items()}
        for name, item in constants.items():
            if not (name and item):
                raise InputError(
                    "--constant must be FIELD=VALUE, such as --constant product=Kettle; "
                    f"received field {name!r} and value {item!r}."
                )
        return constants or None

    def list_explicit_names(self) -> list[str]:
        """Return the column options of all roles."""
        return [name for names in self.get_explicit_columns().values() for name in names]

    def get_explicit_columns(self) -> dict[str, tuple[str, ...]]:
        """Return the columns of each role for which an option is set."""
        return {
            role: (names,) if isinstance(names, str) else names
            for role in ROLES
            if (names := getattr(self, role)) is not None
        }


class Scale(NamedTuple):
    """The lowest and the highest rating."""

    low: float
    high: float

    @classmethod
    def parse(cls, text: str) -> Scale:
        """Parse a range such as "1-10". A single number is the end of a range from 1."""
        number = r"-?\d{1,6}(?:\.\d+)?"
        match = re.fullmatch(rf"(?:({number})\s*(?:-|–|to|\.\.)\s*)?({number})", text.strip())
        if not match or (scale := cls(float(match[1] or 1), float(match[2]))).low >= scale.high:
            raise InputError(
                f"--scale must be an ascending range, such as --scale 1-10; received {text!r}."
            )
        return scale

    def __str__(self) -> str:
        return f"{self.low:g}-{self.high:g}"
