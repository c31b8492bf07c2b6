"""Decorators that turn plain functions into Prefect flows and tasks."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed
from prefect.transactions import get_transaction

from nightscore.errors import TransientError, sanitize_errors
from nightscore.flows.runtime.settings_context import get_flow_settings
from nightscore.sql.database import open_database
from nightscore.tasks.monitoring.alerts import alert_on_crashes
from nightscore.tasks.monitoring.destinations import has_destinations
from nightscore.tasks.runs import RunSupersededError

RETRY_DELAYS = [1.0, 4.0, 15.0, 60.0]


def as_flow[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Return `function` as a flow, which ends as "Skipped" if a later run supersedes it."""

    @wraps(function)
    def run_unless_superseded(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            # Prefect logs and stores error messages, which must not quote a review.
            with sanitize_errors():
                return function(*args, **kwargs)
        except RunSupersededError as error:
            return Completed(name="Skipped", message=str(error))

    decorator = flow(persist_result=False, on_crashed=[_alert_on_crash])
    return cast(Callable[P, R], decorator(run_unless_superseded))


def as_task[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Return `function` as a task with no retries, for a step inside a database transaction."""
    nested_task = _create_task(function)

    def run_and_release(*args: P.args, **kwargs: P.kwargs) -> R:
        result = nested_task(*args, **kwargs)
        # Prefect retains a nested task's arguments and result until the outer task ends. For a
        # load, that would be every batch of the file.
        if outer_transaction := get_transaction():
            outer_transaction.children.clear()
        return result

    return run_and_release


def as_retried_task[**P, R](function: Callable[P, R], name: str | None = None) -> Callable[P, R]:
    """Return `function` as a task that retries a `TransientError` after each of `RETRY_DELAYS`."""
    return _create_task(
        function,
        name=name,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_is_transient,
    )


def _create_task[**P, R](function: Callable[P, R], **options: Any) -> Callable[P, R]:
    # The default cache policy would hash every batch of reviews.
    decorator = task(cache_policy=NO_CACHE, persist_result=False, **options)
    return cast(Callable[P, R], decorator(sanitize_errors()(function)))


def _alert_on_crash(flow: Any, flow_run: Any, state: State[Any]) -> None:
    """Send crash alerts. A worker calls this hook when a flow's process has been killed."""
    with sanitize_errors():
        if has_destinations(settings := get_flow_settings()):
            with open_database(settings) as database:
                alert_on_crashes(database)


def _is_transient(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)
