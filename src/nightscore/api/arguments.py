"""Converts and validates `Client` arguments, as the shell and the CLI's parser would."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from nightscore.errors import InputError

if TYPE_CHECKING:
    from nightscore.sources.files.inputs import Input
    from nightscore.sources.options import ReadOptions

# The value of a reading flag. `text` may be a sequence, and `constant` a mapping.
type ReadingOption = str | int | bool | Sequence[str] | Mapping[str, str] | None


def validate_argument(name: str, value: object, annotation: Any) -> Any:
    """Return `value` converted to the type `annotation`, or raise an `InputError` naming `name`."""
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            f"Invalid `{name}`: {first_error['msg']}. Received {first_error['input']!r}."
        ) from None


def expand_path(name: str, path: str | Path) -> Path:
    """Return the argument `name` as a path, with a leading `~` expanded."""
    # Path.expanduser raises for a name such as ~scores.csv.
    return Path(os.path.expanduser(validate_argument(name, path, Path)))  # noqa: PTH111


def find_single_input(name: str, path: str | Path) -> Input:
    """Return the one file or URL that the argument `name` matches."""
    from nightscore.sources.files.discovery import find_inputs

    inputs = find_inputs([str(path)])
    if len(inputs) != 1:
        raise InputError(f"`{name}` must match exactly one file, but it matches {len(inputs)}.")
    return inputs[0]


def parse_read_options(reading: Mapping[str, object]) -> ReadOptions:
    """Validate the reading flags of a method that stores nothing, as `ingest` does."""
    from nightscore.tasks.ingest.options import DEFAULT_SOURCE, create_load_options

    return create_load_options(DEFAULT_SOURCE, False, reading).reading


def read_model_archive(name: str, path: str | Path) -> bytes:
    """Return the content of the model archive at the argument `name`."""
    try:
        return expand_path(name, path).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {name}={str(path)!r}: {error.strerror}. "
            "Pass the path of a file that `nightscore models export` wrote."
        ) from None
