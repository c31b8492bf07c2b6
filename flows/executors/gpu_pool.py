"""Delegates a step to the GPU work pool. Its result and its liveness pass through Postgres."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast
from uuid import UUID

from httpx import HTTPError
from prefect import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Cancelling

from nightscore.errors import NightscoreError, TransientError, describe_error
from nightscore.flows.executors.polling import wait_for_workers
from nightscore.flows.runtime.decorators import as_retried_task
from nightscore.flows.runtime.lifecycle import connect_database, publish_summary
from nightscore.flows.runtime.settings_context import get_flow_settings
from nightscore.sql.database import Database
from nightscore.tasks.runs import (
    Run,
    attach_worker,
    get_active_run,
    has_attached_worker,
    save_worker_result,
)


def run_on_gpu_pool(database: Database, run: Run, flow_name: str, **parameters: Any) -> None:
    """Run the `gpu` deployment of `flow_name`, and merge its result into `run`."""
    try:
        flow_run = run_deployment(
            f"{flow_name}/gpu", parameters={"run_id": run.id, **parameters}, timeout=0
        )
    except ObjectNotFound:
        raise NightscoreError(
            f"NIGHTSCORE_USE_GPU_POOL is true, but the Prefect server has no deployment "
            f"{flow_name}/gpu. Set PREFECT_API_URL and run `nightscore setup`, or unset it."
        ) from None
    flow_run_id = cast(FlowRun, flow_run).id
    try:
        state = _wait_for_final_state(database, run.id, flow_run_id)
    except BaseException:
        _cancel_flow_run(flow_run_id)
        raise
    if not state.is_completed():
        raise NightscoreError(
            f"The GPU pool's flow {flow_name} ended as {state.name}. {state.message or ''}".strip()
        )
    run.merge_worker_result(as_retried_task(get_active_run)(database, run.id))


@contextmanager
def join_pool_run(kind: str, run_id: int) -> Iterator[tuple[Database, Run]]:
    """Work on run `run_id` as a pool worker. The parent flow records it and sends the alerts."""
    with ExitStack() as stack:
        database = connect_database(stack, get_flow_settings())
        stack.enter_context(attach_worker(database, run_id))
        # Fails if this worker is connected to a different database.
        as_retried_task(get_active_run)(database, run_id)
        run, error_message = Run(run_id=run_id), None
        try:
            yield database, run
            as_retried_task(save_worker_result)(database, run)
        except BaseException as error:
            error_message = describe_error(error)
            raise
        finally:
            publish_summary(f"{kind}-on-gpu", run, error_message)


def _wait_for_final_state(database: Database, run_id: int, flow_run_id: UUID) -> State[Any]:
    """Poll Postgres too, since Prefect reports a flow run as Running after its worker dies."""
    timeout_seconds = database.settings.worker_wait_seconds
    state: State[Any] | None = None

    def is_finished() -> bool:
        nonlocal state
        with suppress(HTTPError):
            state = client.read_flow_run(flow_run_id).state
        return state is not None and state.is_final()

    def has_live_worker() -> bool:
        with suppress(TransientError):
            return has_attached_worker(database, run_id)
        return False

    with get_client(sync_client=True) as client:
        if wait_for_workers(is_finished, has_live_worker, timeout_seconds):
            assert state
            return state
    raise NightscoreError(
        f"No worker of the GPU pool has worked on run {run_id} for {timeout_seconds:g} seconds "
        "(worker_wait_seconds). Start one with `prefect worker start --pool nightscore-gpu`, or "
        "unset NIGHTSCORE_USE_GPU_POOL."
    )


def _cancel_flow_run(flow_run_id: UUID) -> None:
    with suppress(HTTPError), get_client(sync_client=True) as client:
        state = client.read_flow_run(flow_run_id).state
        # The Cancelling state tells the worker to terminate the process.
        has_process = state and (state.is_running() or state.is_pending())
        client.set_flow_run_state(flow_run_id, Cancelling() if has_process else Cancelled())
