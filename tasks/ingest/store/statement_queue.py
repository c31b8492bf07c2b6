"""Executes statements in a second thread, so that Python and Postgres work at the same time."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class StatementQueue:
    """Runs calls on one transaction in order. Call `wait` before using the transaction directly."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._futures: list[Future[Any]] = []

    def submit[**P, R](
        self, execute: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[R]:
        """Call `execute` with the arguments, after the calls that were submitted earlier."""
        future = self._executor.submit(execute, *args, **kwargs)
        self._futures.append(future)
        return future

    def wait(self) -> None:
        """Block until every call has returned, and raise the first exception."""
        while self._futures:
            self._futures.pop(0).result()

    def close(self) -> None:
        """Wait for the running call, and discard the others."""
        self._executor.shutdown(cancel_futures=True)
