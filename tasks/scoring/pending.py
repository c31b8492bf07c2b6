"""Drains the scoring queue. Any number of processes may do so concurrently."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import date
from threading import Event

from nightscore.errors import InputError, sanitize_errors
from nightscore.progress import track_progress
from nightscore.results.scoring import ScoreResult
from nightscore.settings import load_settings
from nightscore.sql.database import Database, open_database
from nightscore.tasks.registry import install_starter_if_new
from nightscore.tasks.runs import get_active_run
from nightscore.tasks.scoring.model_client import ModelProcess

# One thread reads and writes the database while the other waits for the model.
_THREAD_COUNT = 2


def count_pending(database: Database, *, rescore_since: date | None = None) -> int:
    """Return the number of reviews that `score_pending` would score with `rescore_since`."""
    # A new starter queues the stored reviews.
    install_starter_if_new(database)
    with database.transaction() as transaction:
        return int(transaction.fetch_value("scoring.count_pending", rescore_since=rescore_since))


def queue_failed(database: Database) -> None:
    """Queue the reviews on which a model failed, so that they are retried."""
    with database.transaction() as transaction:
        transaction.execute("scoring.queue_failed")


def score_pending(
    database: Database, model: ModelProcess, run_id: int, *, rescore_since: date | None = None
) -> None:
    """Score batches for the run `run_id` until the queue is empty.

    With `rescore_since`, a review that waits for a newer score stays in the queue unless its day
    is that date or later.
    """
    if not (pending_count := count_pending(database, rescore_since=rescore_since)):
        return
    model.start()
    from nightscore.tasks.scoring.batch import score_batch

    stop_event = Event()

    def score_batches() -> None:
        while not stop_event.is_set():
            with database.transaction() as transaction:
                row_count = score_batch(
                    transaction, model, run_id, database.settings.scoring_mode, rescore_since
                )
            if not row_count:
                return
            advance(row_count)

    with (
        ThreadPoolExecutor(_THREAD_COUNT) as pool,
        track_progress("Scoring", pending_count) as advance,
    ):
        try:
            for future in as_completed([pool.submit(score_batches) for _ in range(_THREAD_COUNT)]):
                future.result()
        finally:
            stop_event.set()


def score_on_worker(run_id: int, rescore_since: date | None = None) -> None:
    """Score for the run `run_id` on a Dask worker, with the worker's own settings."""
    with sanitize_errors():
        settings = load_settings()
        if not settings.database_url:
            raise InputError(
                "NIGHTSCORE_DATABASE_URL is not set on a Dask worker. Set it on every worker."
            )
        with open_database(settings) as database, ModelProcess(settings.device) as model:
            # Fails if this worker's database is not the run's database.
            get_active_run(database, run_id)
            score_pending(database, model, run_id, rescore_since=rescore_since)


def get_run_outcomes(database: Database, run_id: int) -> ScoreResult:
    """Return the totals of the batches that all workers have committed for the run `run_id`."""
    with database.transaction() as transaction:
        [result] = transaction.fetch_results("scoring.get_run_outcomes", ScoreResult, run_id=run_id)
    return result
