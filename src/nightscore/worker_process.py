"""Runs requests in a child process, so that a crash or a hang cannot end the parent.

`multiprocessing` and the pools built on it are unsuitable: forking after TensorFlow has started
hangs, and the other start methods run the user's `__main__` script again in the child.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event, Lock, Thread, Timer
from typing import Any

from nightscore.errors import NightscoreError
from nightscore.gc_tuning import configure_gc, pause_gc
from nightscore.progress import ProgressUpdate, get_progress_callback, use_progress_callback


class WorkerError(NightscoreError):
    """The worker process did not respond. The next request starts a new one."""


class WorkerExitedError(WorkerError):
    """The worker process exited before it responded."""

    def __init__(self, return_code: int) -> None:
        super().__init__(return_code)
        self.return_code = return_code

    def __str__(self) -> str:
        return f"The worker process exited with status {self.return_code}."


class WorkerTimeoutError(WorkerError):
    """The worker process did not respond in time, and was killed."""

    def __init__(self, timeout_seconds: float) -> None:
        super().__init__(timeout_seconds)
        self.timeout_seconds = timeout_seconds

    def __str__(self) -> str:
        return f"The worker process did not respond within {self.timeout_seconds:g} s."


class WorkerProcess:
    """A Python process that starts on first use. Not thread-safe.

    Args:
        arguments: The interpreter's arguments. The program must call `serve_requests`.
        env: The process's environment. By default, that of this process.
        cwd: Its working directory. By default, that of this process.
    """

    def __init__(
        self, *arguments: str, env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> None:
        self._arguments = arguments
        self._env = env
        self._cwd = cwd
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def start(self) -> None:
        """Start the process if it is not running, without waiting for it to initialize."""
        if self._child is None:
            parent_end, child_end = Pipe()
            with child_end:
                process = subprocess.Popen(
                    [sys.executable, "-P", *self._arguments, str(child_end.fileno())],
                    pass_fds=[child_end.fileno()],
                    env=self._env,
                    cwd=self._cwd,
                    stdin=subprocess.PIPE,
                    # Stdout is reserved for the parent's results, whatever a library prints.
                    stdout=subprocess.DEVNULL,
                )
            self._child = process, parent_end

    def send_request(self, request: object, timeout_seconds: float | None = None) -> Any:
        """Send `request` to the worker and return its response. Relay its progress updates.

        Raises:
            WorkerTimeoutError: Sending and receiving took more than `timeout_seconds`.
            WorkerExitedError: The worker exited before it responded.
            NightscoreError: The response is this error.
        """
        self.start()
        assert self._child
        process, connection = self._child
        timed_out = Event()

        def kill_on_timeout() -> None:
            # This closes the worker's end of the pipe, which interrupts both `send` and `recv`.
            timed_out.set()
            process.kill()

        timer = Timer(timeout_seconds or 0, kill_on_timeout)
        if timeout_seconds is not None:
            timer.start()
        try:
            # If `send` fails, its buffer raises BufferError when the traceback is collected.
            connection.send_bytes(pickle.dumps(request))
            while isinstance(response := connection.recv(), ProgressUpdate):
                get_progress_callback()(response)
        except BaseException as error:
            # A worker that is left running would send this response to the next request.
            self.stop()
            if not isinstance(error, EOFError | OSError):
                raise
            if timeout_seconds is not None and timed_out.is_set():
                raise WorkerTimeoutError(timeout_seconds) from None
            raise WorkerExitedError(process.returncode) from None
        finally:
            timer.cancel()
        if isinstance(response, NightscoreError):
            raise response
        return response

    def stop(self) -> None:
        """Kill the process if it is running, and wait for it to exit."""
        if self._child is not None:
            (process, connection), self._child = self._child, None
            with process, connection:
                process.kill()


def serve_requests(
    handle_request: Callable[[Any], object],
    initialize: Callable[[], object] = lambda: None,
    warm_up_steps: Iterable[Callable[[], object]] = (),
) -> None:
    """Respond to the parent's requests until the parent exits. Call this in the worker process.

    Args:
        handle_request: Returns the response. A returned `NightscoreError` is raised in the parent.
        initialize: Called once before the first request, for example to import a library.
        warm_up_steps: Called in order after `initialize`, until the first request has arrived.
    """
    configure_gc()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()
    parent, send_lock = Connection(int(sys.argv[-1])), Lock()
    with pause_gc():
        initialize()
        for warm_up in warm_up_steps:
            if not parent.poll():
                warm_up()
        # What initialization created lives as long as the process.
        gc.freeze()

    def send_message(message: object) -> None:
        with send_lock:
            parent.send(message)

    with parent, use_progress_callback(send_message), suppress(EOFError, ConnectionError):
        while True:
            send_message(handle_request(parent.recv()))


def _exit_with_parent() -> None:
    """Exit at the end of stdin. The parent writes nothing, so that is when the parent exits."""
    os.read(0, 1)
    os._exit(1)
