"""The flags that configure how a file is read, which several commands share."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from nightscore.formatting import format_flag
from nightscore.sources.fields import ROLES

# The metavar and help text of each flag that takes a string.
_STRING_FLAGS = {name: ("COLUMN", role.help) for name, role in ROLES.items()} | {
    "constant": ("FIELD=VALUE", "A value for every review, such as product=Kettle. Repeatable."),
    "scale": ("LOW-HIGH", "The rating scale, such as 1-10."),
    "positive": ("VALUE", "The label value that means positive."),
    "encoding": ("NAME", "The file's encoding, such as cp1251."),
    "delimiter": ("CHAR", "The column delimiter."),
}
_REPEATABLE_FLAGS = ("text", "constant")


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the `reading` parameter of `command` with one flag for each `ReadOptions` field."""
    annotations: dict[str, Any] = {
        name: Annotated[
            list[str] | None if name in _REPEATABLE_FLAGS else str | None,
            typer.Option(format_flag(name), metavar=metavar, help=help_text),
        ]
        for name, (metavar, help_text) in _STRING_FLAGS.items()
    }
    annotations["dayfirst"] = Annotated[
        bool | None, typer.Option("--dayfirst/--monthfirst", help="How to read 03/04/2026.")
    ]

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        from nightscore.sources.options import ReadOptions

        options = ReadOptions(**{name: arguments.pop(name) for name in annotations})
        command(**arguments, reading=options)

    declared = inspect.signature(command, annotation_format=Format.FORWARDREF).parameters.values()
    parameters = [parameter for parameter in declared if parameter.name != "reading"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return call_command
