"""The nightly flow: load, validate and clean new reviews, score them, and check model health."""

from datetime import date

from pydantic import SecretStr

from nightscore.errors import NightscoreError
from nightscore.flows.runtime.decorators import as_flow, as_retried_task, as_task
from nightscore.flows.runtime.lifecycle import log_and_suppress_errors, open_flow_run, send_alerts
from nightscore.flows.runtime.preloading import open_model_process, preload_model
from nightscore.flows.score import run_scoring_step
from nightscore.results.ingest import LoadResult
from nightscore.results.runs import RunResult
from nightscore.sql.database import Database
from nightscore.tasks.ingest.jobs import (
    Job,
    list_path_jobs,
    list_recurring_jobs,
    raise_for_failed_loads,
    summarize_loads,
)
from nightscore.tasks.ingest.options import LoadContext, LoadOptions
from nightscore.tasks.maintenance.rewrite import finish_erasures
from nightscore.tasks.maintenance.time_zone import apply_time_zone
from nightscore.tasks.maintenance.vacuum import run_table_maintenance
from nightscore.tasks.monitoring.digest import send_due_digest
from nightscore.tasks.monitoring.health import check_health, get_earliest_baseline_day
from nightscore.tasks.runs import Run
from nightscore.tasks.scoring.pending import count_pending
from nightscore.tasks.training.starter_gate import gate_new_starter


@as_flow
def nightly(
    paths: list[str | SecretStr] | None = None, options: LoadOptions | None = None
) -> RunResult:
    """Load the paths, the inbox, the saved sources and the staging table, then score.

    Args:
        paths: Additional files, directories or URLs to load, as the worker resolves them.
        options: The source name and the reading options for `paths`.
    """
    locations = [path if isinstance(path, str) else path.get_secret_value() for path in paths or []]
    with (
        open_flow_run("nightly") as (database, run),
        open_model_process(database.settings) as model,
    ):
        as_retried_task(apply_time_zone)(database)
        context = LoadContext(
            database,
            run.id,
            step_decorator=as_task,
            on_extract=lambda: preload_model(database.settings, model),
        )
        with run.time_step("loading"):
            path_loads = _run_jobs(
                as_retried_task(list_path_jobs)(context, locations, options or LoadOptions())
            )
            recurring_loads = _run_jobs(as_retried_task(list_recurring_jobs)(context))
        run.ingest = summarize_loads(path_loads + recurring_loads)
        _score_and_check_health(database, run, get_earliest_baseline_day())
        if starter_result := as_retried_task(gate_new_starter)(database):
            run.warnings.append(starter_result.reason)
        if as_retried_task(finish_erasures)(database).rewrite_pending:
            run.warnings.append(
                "Erased rows remain in the database's files, which were in use. "
                "The next run retries."
            )
        # For an installation that cron runs, which has no digest deployment.
        if database.settings.digest_cron:
            with log_and_suppress_errors(run, "Sending the digest"):
                as_retried_task(send_due_digest)(database)
        # After an upgrade or a promotion, rescoring the older reviews can take hours.
        if as_retried_task(count_pending)(database):
            # The alert of a failed run includes its error, so it is sent when the run ends.
            if not any(load.problem for load in path_loads):
                send_alerts(database, "nightly", run, None)
            _score_and_check_health(database, run, None)
        raise_for_failed_loads(path_loads, run.to_result())
    return run.to_result()


def _score_and_check_health(database: Database, run: Run, rescore_since: date | None) -> None:
    run_scoring_step(database, run, rescore_since)
    as_retried_task(run_table_maintenance)(database)
    with run.time_step("monitoring"):
        run.findings = as_retried_task(check_health)(database, run.id)


def _run_jobs(jobs: list[Job]) -> list[LoadResult]:
    results = []
    for job in jobs:
        try:
            results += as_retried_task(job.run, "load")()
        except NightscoreError as error:
            # A source that is still unavailable after the retries must not block the others.
            results.append(job.to_failed_result(error))
    return results
