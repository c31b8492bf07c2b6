"""Prefect's API for a temporary server, which only records the flow runs of one command.

Prefect's `create_app` spends most of its start-up on routes and services that only the UI, the
scheduler and workers use. Call `create_ephemeral_app` only in the server's own process, since it
patches libraries. tests/integration/flows/test_ephemeral_server.py pins what it relies on.
"""

import os
import sys
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from unittest.mock import MagicMock

from pydantic import BaseModel
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

if TYPE_CHECKING:
    from fastapi import FastAPI

_API_PATH = "/api"
_DOCKET_MODULE_NAMES = ("docket", "docket.dependencies", "docket.execution")


def create_ephemeral_app() -> FastAPI:
    """Return an app that stores flow runs, task runs, logs and artifacts, behind the password.

    It sends no CORS headers, so a browser refuses every other origin.
    """
    # The default is one transaction for each event. The last batch is written at shutdown.
    os.environ["PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE"] = "200"
    # Every model inherits this, and builds its validator on first use. FastAPI suppresses the
    # warning only for a validator that it builds immediately.
    BaseModel.model_config["defer_build"] = True
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    # Prefect's modules import its background job queue, which this app never runs.
    sys.modules.update(dict.fromkeys(_DOCKET_MODULE_NAMES, MagicMock()))
    register_routes = _defer_routes()

    from fastapi import FastAPI
    from prefect.server.api import server
    from prefect.server.exceptions import ObjectNotFoundError
    from prefect.server.services.task_run_recorder import TaskRunRecorder

    exception_handlers = {
        # Responds to a locked SQLite file with status 503, which the client retries.
        Exception: server.custom_internal_exception_handler,
        ObjectNotFoundError: server.prefect_object_not_found_exception_handler,
    }
    api_app = server.create_api_app(fast_api_app_kwargs={"exception_handlers": exception_handlers})

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        register_routes(scope.get("method", ""), scope["path"].removeprefix(_API_PATH))
        await api_app(scope, receive, send)

    @asynccontextmanager
    async def record_task_runs(app: FastAPI) -> AsyncIterator[None]:
        async with TaskRunRecorder.running():
            yield

    app = FastAPI(lifespan=record_task_runs, openapi_url=None)
    app.mount(_API_PATH, handle_request)
    return app


def _defer_routes() -> Callable[[str, str], None]:
    """Postpone the registration of Prefect's HTTP routes, of which a flow uses about ten in 200.

    Returns:
        A function that registers the routes that match a request's method and path.
    """
    from prefect.server.utilities.server import PrefectRouter

    add_api_route = PrefectRouter.add_api_route
    deferred_routes: list[tuple[PrefectRouter, str, Any, dict[str, Any]]] = []

    def defer_route(router: PrefectRouter, path: str, endpoint: Any, **options: Any) -> None:
        deferred_routes.append((router, path, endpoint, options))

    def register_routes(method: str, request_path: str) -> None:
        for route in list(deferred_routes):
            router, path, endpoint, options = route
            if (
                method in options["methods"]
                and request_path.startswith(router.prefix)
                and compile_path(router.prefix + path)[0].match(request_path)
            ):
                deferred_routes.remove(route)
                add_api_route(router, path, endpoint, **options)

    PrefectRouter.add_api_route = defer_route  # type: ignore[method-assign, assignment]
    return register_routes
