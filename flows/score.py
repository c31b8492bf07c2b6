"""The scoring flow: score the pending reviews locally, on the GPU pool or on a Dask cluster."""

from datetime import date

from nightscore.flows.executors.gpu_pool import join_pool_run, run_on_gpu_pool
from nightscore.flows.runtime.decorators import as_flow, as_retried_task
from nightscore.flows.runtime.lifecycle import log_and_suppress_errors, open_flow_run
from nightscore.flows.runtime.preloading import open_model_process
from nightscore.results.runs import RunResult
from nightscore.sql.database import Database
from nightscore.tasks.maintenance.topic_definitions import apply_user_topics
from nightscore.tasks.maintenance.vacuum import run_table_maintenance
from nightscore.tasks.runs import Run
from nightscore.tasks.scoring.pending import (
    count_pending,
    get_run_outcomes,
    queue_failed,
    score_pending,
)


@as_flow
def score(retry_failed: bool = False) -> RunResult:
    """Score new reviews first, then those that an earlier model scored.

    Args:
        retry_failed: Also retry the reviews that failed to score.
    """
    with open_flow_run("score") as (database, run):
        if retry_failed:
            as_retried_task(queue_failed)(database)
        run_scoring_step(database, run)
        as_retried_task(run_table_maintenance)(database)
    return run.to_result()


@as_flow
def score_on_gpu(run_id: int, rescore_since: date | None = None) -> None:
    """Score for the active run `run_id` on the GPU pool. The other flows start this flow."""
    with join_pool_run("score", run_id) as (database, run):
        with run.time_step("scoring"):
            _score_locally(database, run, rescore_since)
        _record_outcomes(database, run)


def run_scoring_step(database: Database, run: Run, rescore_since: date | None = None) -> None:
    """Score the pending reviews on the configured executor, and set `run.scoring`.

    With `rescore_since`, an earlier review that has a score from another model stays pending.
    """
    settings = database.settings
    with log_and_suppress_errors(run, "Applying topics.yml"):
        as_retried_task(apply_user_topics)(database)
    with run.time_step("scoring"):
        if not as_retried_task(count_pending)(database, rescore_since=rescore_since):
            pass
        elif settings.dask_address:
            from nightscore.flows.executors.dask_cluster import score_on_cluster

            as_retried_task(score_on_cluster)(settings, run.id, rescore_since)
        elif settings.use_gpu_pool:
            run_on_gpu_pool(database, run, "score-on-gpu", rescore_since=rescore_since)
        else:
            _score_locally(database, run, rescore_since)
    _record_outcomes(database, run)


def _score_locally(database: Database, run: Run, rescore_since: date | None) -> None:
    with open_model_process(database.settings) as model:
        as_retried_task(score_pending)(database, model, run.id, rescore_since=rescore_since)


def _record_outcomes(database: Database, run: Run) -> None:
    run.scoring = as_retried_task(get_run_outcomes)(database, run.id)
    run.device = run.scoring.device or run.device
