"""Progress reporting. Library code reports to a callback, and draws nothing itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from threading import Lock
from uuid import uuid4


@dataclass(frozen=True)
class ProgressUpdate:
    """The state of one long operation.

    Attributes:
        operation_id: The same in all updates of one operation. Operations can be nested.
        description: What the operation does, such as "Scoring".
        completed: The number of steps done. It is 0 in the first update.
        total: The expected number of steps, if it is known.
        is_finished: True in the last update, whether or not the operation succeeded.
    """

    operation_id: str
    description: str
    completed: int = 0
    total: int | None = None
    is_finished: bool = False


type ProgressCallback = Callable[[ProgressUpdate], object]

_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def use_progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Send the updates of operations that start inside the block to `callback`."""
    with _callback.set(callback):
        yield


def get_progress_callback() -> ProgressCallback:
    """Return the current callback, or one that discards its updates."""
    callback = _callback.get()
    return (lambda update: None) if callback is None else callback


@contextmanager
def track_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Report an operation, and yield a thread-safe function that advances it by a step count."""
    callback, lock = get_progress_callback(), Lock()
    update = ProgressUpdate(uuid4().hex, description, total=total)

    def advance(step_count: int) -> None:
        nonlocal update
        with lock:
            if not update.is_finished:
                update = replace(update, completed=update.completed + step_count)
                callback(update)

    callback(update)
    try:
        yield advance
    finally:
        with lock:
            update = replace(update, is_finished=True)
            callback(update)
