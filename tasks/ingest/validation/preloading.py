"""Imports Great Expectations on a second core while a large input is parsed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer

from nightscore.tasks.ingest.validation.suite import Suite

# A small input is parsed, or refused, before the import starts.
_DELAY_SECONDS = 0.1
# The parser reacquires the GIL after each Arrow call, and by default waits 5 ms for it.
_SWITCH_INTERVAL_SECONDS = 0.0001


@contextmanager
def preload_validator() -> Iterator[None]:
    """Initialize Great Expectations during the block, if the block takes long enough."""
    timer = Timer(_DELAY_SECONDS, _create_suite)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _create_suite() -> None:
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    # The validator raises the same error in the calling thread.
    with suppress(Exception):
        Suite([])
    # A concurrent load may have lowered the interval first, and then restores it itself.
    if switch_interval > _SWITCH_INTERVAL_SECONDS:
        sys.setswitchinterval(switch_interval)
