"""Runs the schedules on one machine, with a Prefect server and a worker."""

import subprocess
import sys
from collections.abc import Callable

from nightscore.errors import NightscoreError
from nightscore.flows.hosting.environment import (
    build_child_environment,
    build_settings_variables,
    get_credentials_path,
    get_user_server_variables,
)
from nightscore.flows.hosting.prefect_client import import_prefect, use_prefect_server
from nightscore.flows.hosting.prefect_server import run_persistent_server
from nightscore.redaction import redact_url
from nightscore.results.runs import ServerInfo
from nightscore.settings import create_home_directory
from nightscore.sql.database import Database


def serve_schedules(database: Database, on_ready: Callable[[ServerInfo], object]) -> None:
    """Register the deployments, call `on_ready`, and run a worker until interrupted."""
    settings = database.settings
    create_home_directory(settings)
    with run_persistent_server(settings) as wait_for_server:
        import_prefect(settings)
        variables = wait_for_server()
        with use_prefect_server(variables):
            from nightscore.flows.deployments import CPU_POOL, apply_deployments

            schedules = apply_deployments(settings, variables)
        scheme, _, address = redact_url(variables["PREFECT_API_URL"]).partition("://")
        server_info = ServerInfo(
            prefect=f"{scheme}://{address.partition('/')[0]}",
            prefect_login=None if get_user_server_variables() else get_credentials_path(settings),
            database=database.name,
            inbox=settings.inbox,
            **schedules.model_dump(),
        )
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "nightscore.flows.hosting.pool_worker", CPU_POOL],
            env=build_child_environment(variables | build_settings_variables(settings)),
            stdin=subprocess.PIPE,
        )
        assert worker.stdin
        try:
            on_ready(server_info)
            return_code = worker.wait()
        finally:
            worker.stdin.close()
            worker.wait()
    if return_code:
        raise NightscoreError(
            f"The Prefect worker exited with status {return_code}. The cause is in the log above."
        )
