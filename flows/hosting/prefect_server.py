"""Finds a Prefect server or starts a private one.

Each context manager yields at once, so that the caller can import libraries while a server starts.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from nightscore.errors import NightscoreError
from nightscore.flows.hosting.environment import (
    build_private_server_variables,
    get_credentials_path,
    get_prefect_directory,
    get_telemetry_variables,
    get_user_server_variables,
)
from nightscore.settings import Settings
from nightscore.worker_process import WorkerError, WorkerProcess

_SHUTDOWN_TIMEOUT_SECONDS = 10.0


# Waits until the server accepts requests, and returns its client variables.
type ServerWaiter = Callable[[], dict[str, str]]


@contextmanager
def find_or_start_server(settings: Settings) -> Iterator[ServerWaiter]:
    """Use the user's server, else that of a running `serve`, else a temporary one."""
    if variables := get_user_server_variables():
        yield lambda: variables
    elif port := _find_persistent_server_port(settings):
        yield lambda: build_private_server_variables(settings, port)
    else:
        with _run_private_server(settings, 0, "ephemeral") as wait_for_port:
            yield lambda: build_private_server_variables(settings, wait_for_port())


@contextmanager
def run_persistent_server(settings: Settings) -> Iterator[ServerWaiter]:
    """Use the user's server, else start one with a UI and a scheduler that commands can find."""
    if variables := get_user_server_variables():
        yield lambda: variables
        return
    port_path = _get_port_path(settings)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(port_path.with_suffix(".lock"), timeout=2))
        except Timeout:
            raise NightscoreError(
                f"`nightscore serve` is already running for {settings.home}."
            ) from None
        port_path.unlink(missing_ok=True)
        wait_for_port = stack.enter_context(
            _run_private_server(settings, settings.prefect_port, "persistent")
        )
        stack.callback(port_path.unlink, missing_ok=True)

        def wait_for_server() -> dict[str, str]:
            port = wait_for_port()
            port_path.write_text(str(port))
            return build_private_server_variables(settings, port)

        yield wait_for_server


def _get_port_path(settings: Settings) -> Path:
    return get_prefect_directory(settings) / "served-port"


def _find_persistent_server_port(settings: Settings) -> int | None:
    """Read the port file only if its lock is held. The file outlives a `serve` that was killed."""
    port_path = _get_port_path(settings)
    # Without the outer lock, a concurrent probe would be mistaken for the server.
    with FileLock(port_path.with_name("probe.lock")):
        try:
            with FileLock(port_path.with_suffix(".lock"), timeout=0):
                return None
        except Timeout:
            with suppress(FileNotFoundError, ValueError):
                return int(port_path.read_text())
    return None


@contextmanager
def _run_private_server(settings: Settings, port: int, mode: str) -> Iterator[Callable[[], int]]:
    """Run a server in a child process, and yield a function that waits for its port.

    Prefect keeps its server's database in global state, so one process cannot serve two homes.
    Its own temporary server has a start-up timeout that a busy machine exceeds, and outlives a
    parent that is killed.
    """
    directory = get_prefect_directory(settings)
    variables = {
        "PREFECT_HOME": str(directory),
        "PREFECT_SERVER_API_AUTH_STRING": get_credentials_path(settings).read_text(),
        # Relative, so that the UI also works as localhost and through a tunnel.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(directory / "ui"),
    }
    program = ("-m", "nightscore.flows.hosting.server_process", str(port), mode)
    # The user's own Prefect settings may name a database, which this server would migrate. Prefect
    # reads them from variables, and from .env and TOML files in the working directory.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("PREFECT_") or name.startswith("PREFECT_LOGGING_")
    }
    process = WorkerProcess(
        *program, env=env | get_telemetry_variables() | variables, cwd=directory
    )
    with ExitStack() as stack:
        stack.callback(process.stop)
        process.start()

        def wait_for_port() -> int:
            try:
                bound_port: int = process.send_request("get_port")
            except WorkerError as error:
                raise NightscoreError(f"The Prefect server did not start. {error}") from None
            stack.callback(_stop_gracefully, process)
            return bound_port

        yield wait_for_port


def _stop_gracefully(process: WorkerProcess) -> None:
    """Wait for the server to store the task runs that it has buffered."""
    with suppress(WorkerError):
        process.send_request("stop", _SHUTDOWN_TIMEOUT_SECONDS)
