"""The steps around every flow: connect, record the run, send alerts and publish a summary."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from uuid import UUID

from prefect import get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from nightscore.errors import describe_error
from nightscore.flows.runtime.artifacts import format_summary
from nightscore.flows.runtime.decorators import as_retried_task
from nightscore.flows.runtime.settings_context import get_flow_settings
from nightscore.settings import Settings
from nightscore.sql.database import Database, open_database
from nightscore.tasks.monitoring.alerts import (
    alert_on_crashes,
    alert_on_run,
    alert_on_startup_failure,
)
from nightscore.tasks.runs import Run, list_crashed_runs, record_run


@contextmanager
def open_flow_run(kind: str) -> Iterator[tuple[Database, Run]]:
    """Record the current flow run as a run of `kind`, and report its outcome when it ends."""
    settings, flow_run = get_flow_settings(), _get_current_flow_run()
    due = flow_run.expected_start_time if flow_run.auto_scheduled else None
    with ExitStack() as stack:
        with alert_on_startup_failure(settings):
            database = connect_database(stack, settings)
        run = error_message = None
        try:
            with record_run(
                database, kind, due=due, flow_run_id=str(flow_run.id), add_retries=as_retried_task
            ) as run:
                with log_and_suppress_errors(run, "Reporting crashed runs"):
                    _mark_crashed_flow_runs(database)
                with log_and_suppress_errors(run, "Alerting"):
                    alert_on_crashes(database)
                yield database, run
        except BaseException as error:
            error_message = describe_error(error)
            raise
        finally:
            if run:
                send_alerts(database, kind, run, error_message)
                publish_summary(kind, run, error_message)


def connect_database(stack: ExitStack, settings: Settings) -> Database:
    """Open the database until `stack` closes. Retry while the server is restarting."""
    return as_retried_task(lambda: stack.enter_context(open_database(settings)), "connect")()


def send_alerts(database: Database, kind: str, run: Run, error_message: str | None) -> None:
    """Send the alerts for the run's result so far. A later call sends only new ones."""
    with log_and_suppress_errors(run, "Alerting"):
        alert_on_run(database, kind, run.to_result(), error_message)


def publish_summary(kind: str, run: Run, error_message: str | None) -> None:
    """Create the run's Markdown artifact, under the key `kind`."""
    with log_and_suppress_errors(run, "Writing the summary"):
        create_markdown_artifact(format_summary(kind, run.to_result(), error_message), key=kind)


@contextmanager
def log_and_suppress_errors(run: Run, activity: str) -> Iterator[None]:
    """Turn an error into a warning, for an activity whose failure must not fail the run."""
    try:
        yield
    except Exception as error:
        warning = f"{activity} failed. {describe_error(error)}"
        get_run_logger().warning(warning)
        run.warnings = sorted({*run.warnings, warning})


def _mark_crashed_flow_runs(database: Database) -> None:
    """Set the state of flow runs that died with their worker, which Prefect leaves as Running."""
    for run in list_crashed_runs(database):
        if run.flow_run_id:
            flow_run_id = UUID(run.flow_run_id)
            with get_client(sync_client=True) as client, suppress(ObjectNotFound):
                state = client.read_flow_run(flow_run_id).state
                if state and state.is_running():
                    crashed: State[None] = Crashed(message="The flow's process has exited.")
                    client.set_flow_run_state(flow_run_id, crashed)


def _get_current_flow_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run
