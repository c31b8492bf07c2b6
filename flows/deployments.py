"""Registers the work pools, and the deployments of prefect.yaml."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

from prefect import get_client
from prefect.client.schemas.actions import DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.filters import WorkPoolFilter, WorkPoolFilterName
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from nightscore.errors import InputError, NightscoreError
from nightscore.flows.hosting.environment import build_child_environment, build_settings_variables
from nightscore.results.runs import Schedules
from nightscore.settings import Settings, load_settings
from nightscore.tasks.monitoring.destinations import list_destinations

CPU_POOL, GPU_POOL = "nightscore-cpu", "nightscore-gpu"


def schedules() -> dict[str, str | bool]:
    """Return the schedules in this process's settings. This is the build step of prefect.yaml."""
    settings = load_settings()
    return _get_schedules(settings).model_dump() | {
        # An inactive schedule still needs a valid expression.
        "digest_cron": settings.digest_cron or settings.nightly_cron,
        "is_digest_active": bool(settings.digest_cron),
    }


def apply_deployments(settings: Settings, server_variables: dict[str, str]) -> Schedules:
    """Create or update the pools and the deployments, and return their schedules.

    Args:
        settings: The source of the schedules.
        server_variables: The client variables of the Prefect server that is in use.
    """
    # Report an unusable alert URL now, and not in the first scheduled run.
    list_destinations(settings)
    deployed_schedules = _get_schedules(settings)
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client:
        for name in (CPU_POOL, GPU_POOL):
            with suppress(ObjectAlreadyExists):
                pool = WorkPoolCreate(name=name, type="process", base_job_template=template)
                client.create_work_pool(pool)
    # Prefect reads prefect.yaml only through its command line.
    definitions_path = str(files("nightscore.flows") / "prefect.yaml")
    command = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", definitions_path]
    with _preserve_job_variables():
        process = subprocess.run(
            [sys.executable, "-P", "-m", *command],
            env=build_child_environment(server_variables | build_settings_variables(settings)),
            capture_output=True,
            text=True,
        )
    if process.returncode:
        last_line = (process.stdout + process.stderr).strip().rpartition("\n")[2]
        raise NightscoreError(f"`prefect deploy` failed: {last_line}")
    return deployed_schedules


@contextmanager
def _preserve_job_variables() -> Iterator[None]:
    """Restore the job variables set in Prefect's UI, which `prefect deploy` replaces.

    They cannot be passed in the file: deploying would resolve their references to secrets.
    """
    pool_filter = WorkPoolFilter(name=WorkPoolFilterName(any_=[CPU_POOL, GPU_POOL]))
    with get_client(sync_client=True) as client:
        deployments = client.read_deployments(work_pool_filter=pool_filter)
        try:
            yield
        finally:
            for deployment in deployments:
                if deployment.job_variables:
                    # A variable that prefect.yaml sets takes precedence.
                    deployed = client.read_deployment(deployment.id).job_variables
                    update = DeploymentUpdate(job_variables=deployment.job_variables | deployed)
                    client.update_deployment(deployment.id, update)


def _get_schedules(settings: Settings) -> Schedules:
    crons = settings.model_dump(include={"nightly_cron", "retrain_cron", "digest_cron"})
    for name, cron in crons.items():
        try:
            if cron is not None:
                CronSchedule(cron=cron)
        except ValueError:
            raise InputError(
                f"Invalid {name}={cron!r}. Set NIGHTSCORE_{name.upper()} to a cron expression, "
                "such as '0 2 * * *' for 02:00."
            ) from None
    return Schedules(**crons, time_zone=settings.time_zone.key if settings.time_zone else "UTC")
