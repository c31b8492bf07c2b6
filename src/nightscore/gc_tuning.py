"""Garbage collector settings that shorten start-up and exit."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def configure_gc() -> None:
    """Collect less often, and not at exit. Call this only in a process that nightscore owns.

    Importing Prefect or TensorFlow creates millions of long-lived objects. Traversing them
    repeatedly takes a fifth of the time of a short command.
    """
    gc.set_threshold(30_000)
    atexit.register(gc.freeze)


@contextmanager
def pause_gc() -> Iterator[None]:
    """Disable collection during the block, which imports large libraries."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This moves the new objects to the oldest generation. Otherwise the next allocation
            # would start a collection of all of them.
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()
