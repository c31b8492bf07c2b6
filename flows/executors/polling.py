"""The polling loop with which a flow waits for remote workers."""

import time
from collections.abc import Callable

_POLL_INTERVAL_SECONDS = 1.0


def wait_for_workers(
    is_finished: Callable[[], bool], has_live_worker: Callable[[], bool], timeout_seconds: float
) -> bool:
    """Poll until `is_finished()`. Return False if no worker is live for `timeout_seconds`."""
    last_live_time = time.monotonic()
    while not is_finished():
        if has_live_worker():
            last_live_time = time.monotonic()
        elif time.monotonic() - last_live_time > timeout_seconds:
            return False
        time.sleep(_POLL_INTERVAL_SECONDS)
    return True
