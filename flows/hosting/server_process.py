"""The program of the private Prefect server's process. Its arguments are a port and a mode."""

import logging
import os
import signal
import socket
import sys
import time
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from filelock import FileLock

from nightscore.errors import NightscoreError
from nightscore.flows.hosting.environment import CONSOLE_LEVEL_VARIABLE, LOOPBACK_HOST
from nightscore.flows.hosting.ephemeral_app import create_ephemeral_app
from nightscore.flows.hosting.history_database import migrate_history_database
from nightscore.worker_process import serve_requests

if TYPE_CHECKING:
    from fastapi import FastAPI

_POLL_INTERVAL_SECONDS = 0.005


class _Server:
    def __init__(self, port: int, *, is_ephemeral: bool) -> None:
        self._port = port
        self._is_ephemeral = is_ephemeral
        self._startup_error: NightscoreError | None = None

    def start(self) -> None:
        try:
            listener = socket.create_server((LOOPBACK_HOST, self._port))
        except OSError as error:
            self._startup_error = NightscoreError(
                f"Cannot listen on port {self._port}: {os.strerror(error.errno or 0)}. "
                "Set NIGHTSCORE_PREFECT_PORT to a free port."
            )
            return
        self._port = listener.getsockname()[1]
        directory = Path(os.environ["PREFECT_HOME"])
        app = self._create_app()
        import uvicorn

        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)

        def run_server() -> None:
            try:
                migrate_history_database(directory)
            except Exception:
                logging.exception("Cannot migrate the Prefect server's database.")
            else:
                self._server.run([listener])

        self._thread = Thread(target=run_server, daemon=True)
        # Concurrent migrations of one SQLite file would corrupt it.
        with FileLock(directory / "start.lock"):
            self._thread.start()
            while self._thread.is_alive() and not self._server.started:
                time.sleep(_POLL_INTERVAL_SECONDS)
        if not self._server.started:
            self._startup_error = NightscoreError(
                f"The Prefect server did not start. {directory} contains only its run history, "
                "and can be removed."
            )

    def handle_request(self, request: str) -> int | NightscoreError:
        """Return the port, or the start-up error. The request "stop" first stops the server."""
        if request == "stop":
            self._server.should_exit = True
            self._thread.join()
        return self._startup_error or self._port

    def _create_app(self) -> FastAPI:
        if self._is_ephemeral:
            # Its errors, such as a locked database, are reported to the client or retried by it.
            if CONSOLE_LEVEL_VARIABLE not in os.environ:
                logging.disable()
            return create_ephemeral_app()
        # Prefect reads the environment on import.
        os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = f"http://{LOOPBACK_HOST}:{self._port}"
        from prefect.server.api.server import create_app

        return create_app()


def _configure_mappers() -> None:
    """Do now what would delay the first request that uses the database."""
    from sqlalchemy.orm import configure_mappers

    configure_mappers()


if __name__ == "__main__":
    # A service manager signals every process at once, but stopping flows still need the server.
    # This process exits with its parent.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    server = _Server(int(sys.argv[1]), is_ephemeral=sys.argv[2] == "ephemeral")
    serve_requests(server.handle_request, server.start, [_configure_mappers])
