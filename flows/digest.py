"""The digest flow: send the report to the alert URLs."""

from contextlib import ExitStack

from nightscore.flows.runtime.decorators import as_flow, as_retried_task
from nightscore.flows.runtime.lifecycle import connect_database
from nightscore.flows.runtime.settings_context import get_flow_settings
from nightscore.tasks.monitoring.digest import send_due_digest


@as_flow
def digest() -> None:
    """Send the report for the latest tick of `digest_cron`, unless it has been sent."""
    with ExitStack() as stack:
        as_retried_task(send_due_digest)(connect_database(stack, get_flow_settings()))
