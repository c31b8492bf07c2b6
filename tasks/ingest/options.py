"""The options and the context of a load."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from nightscore.errors import InputError
from nightscore.sources.limits import MAX_SOURCE_NAME_LENGTH, is_valid_source_name
from nightscore.sources.options import ReadOptions

if TYPE_CHECKING:
    from nightscore.sql.database import Database

DEFAULT_SOURCE = "default"

type StepDecorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class LoadOptions(BaseModel, frozen=True):
    """The source that an input belongs to, and how to read it."""

    source: str = DEFAULT_SOURCE
    reading: ReadOptions = ReadOptions()
    overwrite: bool = False


@dataclass(frozen=True)
class LoadContext:
    """The state that the loads of one run share.

    Attributes:
        database: The database to load into.
        run_id: The run that the loads belong to.
        step_decorator: Wraps validation, cleaning and writing. A flow makes them Prefect tasks.
        on_extract: Called before a new file is read, so that the model can load concurrently.
    """

    database: Database
    run_id: int | None = None
    step_decorator: StepDecorator = lambda step: step
    on_extract: Callable[[], None] = lambda: None


def create_load_options(source: str, overwrite: bool, reading: Mapping[str, object]) -> LoadOptions:
    """Validate the keyword arguments of a `Client` method, and return them as `LoadOptions`."""
    validate_source_name(source)
    # A column position or a label value is naturally a number or a boolean in Python.
    flags = {
        name: str(value) if isinstance(value, int | float) and name != "dayfirst" else value
        for name, value in reading.items()
    }
    try:
        read_options = ReadOptions.model_validate(flags)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(
            f"Invalid reading option {detail['loc'][0]}={detail['input']!r}: {detail['msg']}. "
            f"The options are {', '.join(ReadOptions.model_fields)}."
        ) from None
    return LoadOptions(source=source, reading=read_options, overwrite=overwrite)


def validate_source_name(source: str) -> None:
    """Raise `InputError` unless `source` is a valid source name."""
    if not is_valid_source_name(source):
        raise InputError(
            f"A source name must have 1 to {MAX_SOURCE_NAME_LENGTH} printable characters. "
            f"Received source={source!r}."
        )
