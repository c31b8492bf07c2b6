"""Points this process's Prefect client at a server for the duration of a block."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import RLock

from nightscore.environment import override_environment, set_variables
from nightscore.errors import NightscoreError
from nightscore.flows.hosting.environment import (
    CONSOLE_LEVEL_VARIABLE,
    get_prefect_directory,
    get_telemetry_variables,
    get_user_server_variables,
)
from nightscore.flows.hosting.prefect_server import find_or_start_server
from nightscore.flows.runtime.settings_context import use_flow_settings
from nightscore.gc_tuning import pause_gc
from nightscore.settings import Settings

_FLUSH_TIMEOUT_SECONDS = 5.0

# Prefect has one event queue for each process, which sends to one server.
_client_lock = RLock()


@contextmanager
def connect_prefect(
    settings: Settings, during_startup: Callable[[], object] = lambda: None
) -> Iterator[dict[str, str]]:
    """Run the block's flows with `settings`, and yield the Prefect server's client variables.

    Import the flows inside the block, so that Prefect is imported with telemetry disabled.

    Args:
        settings: The settings that the flows receive.
        during_startup: Called once after Prefect is imported, while a temporary server starts.
    """
    with find_or_start_server(settings) as wait_for_server:
        with pause_gc():
            import_prefect(settings)
            # Prefect imports this to serialize the parameters of the first flow run.
            import_module("fastapi.encoders")
            during_startup()
        variables = wait_for_server()
        with use_prefect_server(variables), use_flow_settings(settings):
            yield variables


def import_prefect(settings: Settings) -> None:
    """Import Prefect without the changes that it makes to the root logger and to `~/.prefect`."""
    if "prefect.main" in sys.modules:
        return
    variables = get_telemetry_variables()
    has_prefect_home = "PREFECT_HOME" in os.environ or Path("~/.prefect").expanduser().exists()
    if not (has_prefect_home or get_user_server_variables()):
        variables["PREFECT_HOME"] = str(get_prefect_directory(settings))
    root_logger = logging.getLogger()
    with override_environment(variables):
        handlers, level = list(root_logger.handlers), root_logger.level
        import_module("prefect.main")
        if CONSOLE_LEVEL_VARIABLE not in os.environ:
            root_logger.handlers = handlers
            root_logger.setLevel(level)
            logging.getLogger("prefect").addHandler(logging.NullHandler())


@contextmanager
def use_prefect_server(variables: dict[str, str]) -> Iterator[None]:
    """Connect to the server that `variables` describe. Blocks in other threads wait."""
    import prefect.settings

    prefect_settings = {
        getattr(prefect.settings, name): value
        for name, value in variables.items()
        if name.startswith("PREFECT_")
    }
    # Prefect reads DO_NOT_TRACK, and httpx reads no_proxy, from the environment at each use.
    environment = get_telemetry_variables() | {
        name: value for name, value in variables.items() if not name.startswith("PREFECT_")
    }
    with (
        _client_lock,
        set_variables(environment),
        prefect.settings.temporary_settings(prefect_settings),
        _translate_http_errors(),
    ):
        with prefect.get_client(sync_client=True) as client:
            client.hello()
        _flush_queues()
        try:
            yield
        finally:
            _flush_queues()


def _flush_queues() -> None:
    """Send the queued logs and events, and close their connections to the current server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    # In a thread with a running event loop, `drain_all` returns a coroutine instead of blocking.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(APILogWorker.drain_all, _FLUSH_TIMEOUT_SECONDS).result()
        executor.submit(EventsWorker.drain_all, _FLUSH_TIMEOUT_SECONDS).result()


@contextmanager
def _translate_http_errors() -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.HTTPStatusError as error:
        status_code = error.response.status_code
        is_unauthorized = status_code in (401, 403)
        names = (
            "PREFECT_API_AUTH_STRING or PREFECT_API_KEY" if is_unauthorized else "PREFECT_API_URL"
        )
        raise NightscoreError(
            f"The Prefect server responded with status {status_code}. Check {names}."
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The URL is omitted because it may contain a password.
        raise NightscoreError(
            f"Cannot reach the Prefect server ({type(error).__name__}). Check PREFECT_API_URL, or "
            "unset it to use a private server."
        ) from None
