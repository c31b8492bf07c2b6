"""Scores on a Dask cluster. Every worker consumes the same queue in Postgres."""

from collections.abc import Callable
from datetime import date
from functools import partial

from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.flows.executors.polling import wait_for_workers
from nightscore.settings import Settings
from nightscore.tasks.scoring.pending import score_on_worker

try:
    from distributed import Client, Future, KilledWorker
    from prefect_dask import DaskTaskRunner
except ImportError:
    raise InputError("NIGHTSCORE_DASK_ADDRESS is set. Install nightscore[dask].") from None


def score_on_cluster(settings: Settings, run_id: int, rescore_since: date | None) -> None:
    """Score the pending reviews for run `run_id` on the cluster at `settings.dask_address`."""
    score = partial(score_on_worker, run_id, rescore_since)
    try:
        with DaskTaskRunner(address=settings.dask_address) as runner:
            for future in _submit_to_workers(runner.client, score, settings.worker_wait_seconds):
                if future.cancelled():
                    raise ConnectionError
                future.result()
    except OSError:
        raise TransientError(
            "Cannot reach the Dask scheduler. Check NIGHTSCORE_DASK_ADDRESS."
        ) from None
    except KilledWorker:
        raise NightscoreError(
            "Dask workers died repeatedly. The unscored reviews remain pending."
        ) from None


def _submit_to_workers(
    client: Client, function: Callable[[], None], timeout_seconds: float
) -> list[Future]:
    """Submit one call to each worker, including those that join later, and wait for all calls.

    The call is a plain function, not a Prefect task, so a worker needs neither a route to Prefect
    nor its password. Dask reschedules the call of a dead worker on another worker.
    """
    futures: dict[str, Future] = {}

    def submit_and_check_finished() -> bool:
        if futures and all(future.done() for future in futures.values()):
            return True
        for worker in client.nthreads().keys() - futures.keys():
            futures[worker] = client.submit(
                function, workers=[worker], allow_other_workers=True, pure=False
            )
        return False

    if not wait_for_workers(
        submit_and_check_finished, lambda: bool(client.nthreads()), timeout_seconds
    ):
        raise NightscoreError(
            f"The Dask cluster has had no worker for {timeout_seconds:g} seconds "
            "(worker_wait_seconds). Start one, or unset NIGHTSCORE_DASK_ADDRESS."
        )
    return list(futures.values())
