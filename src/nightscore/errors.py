"""Expected errors. A message names the cause and the fix, never review text or a secret."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nightscore.results.runs import RunResult


class NightscoreError(Exception):
    """The base class of every error that nightscore raises.

    Attributes:
        exit_status: The exit status of a command that fails with this error.
        partial_result: The result of a run that completed part of its work before it failed.
    """

    exit_status = 1

    def __init__(self, *args: object, partial_result: RunResult | None = None) -> None:
        super().__init__(*args)
        self.partial_result = partial_result


class InputError(NightscoreError):
    """A file, argument or setting is invalid, and the user has to change it."""

    exit_status = 2


class TransientError(NightscoreError):
    """A temporary failure, such as a lost connection. Flows retry only these errors."""


def describe_error(error: BaseException) -> str:
    """Return a message that is safe to store and send. A library's message may quote a review."""
    if isinstance(error, NightscoreError):
        return str(error)
    name = type(error).__name__
    if not isinstance(error, Exception):
        return f"The run was stopped ({name})."
    if isinstance(error, OSError) and error.strerror:
        name += f" ({error.strerror})"
    frames = traceback.extract_tb(error.__traceback__)
    location = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return f"Unexpected {name}{location}."


@contextmanager
def sanitize_errors() -> Iterator[None]:
    """Re-raise any error as a `NightscoreError` with the same traceback and a safe message."""
    try:
        yield
    except NightscoreError as error:
        raise error from None
    except Exception as error:
        raise NightscoreError(describe_error(error)).with_traceback(error.__traceback__) from None
