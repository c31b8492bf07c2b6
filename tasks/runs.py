"""Records each run in `run_log`. A run whose process dies is reported as crashed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from threading import Event, Thread
from typing import Any

from nightscore.errors import NightscoreError, describe_error
from nightscore.results.runs import CrashedRun, RunResult
from nightscore.sql.database import Database

_HEARTBEAT_INTERVAL_SECONDS = 1.0
_LIVENESS_LOCK_TIMEOUT_SECONDS = 30.0


class RunSupersededError(NightscoreError):
    """A late scheduled run is redundant, because another run started after it was due."""


class Run(RunResult, frozen=False):
    """The mutable result of a run in progress. Each stage assigns its own attribute."""

    @property
    def id(self) -> int:
        return self.run_id

    def to_result(self) -> RunResult:
        """Return an immutable snapshot of the run."""
        return RunResult(**dict(self))

    def merge_worker_result(self, result: RunResult) -> None:
        """Add the stages that a remote worker ran."""
        self.device = result.device
        self.retraining = result.retraining or self.retraining
        self.scoring = result.scoring or self.scoring
        self.seconds |= result.seconds

    @contextmanager
    def time_step(self, step_name: str) -> Iterator[None]:
        """Add the duration of the block to `seconds[step_name]`, if it succeeds."""
        start_time = time.perf_counter() - self.seconds.get(step_name, 0)
        yield
        self.seconds[step_name] = round(time.perf_counter() - start_time, 2)


@contextmanager
def record_run(
    database: Database,
    kind: str,
    *,
    due: datetime | None = None,
    flow_run_id: str | None = None,
    add_retries: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda function: function,
) -> Iterator[Run]:
    """Insert a run, and store its result or its error when the block exits.

    Args:
        database: The database that stores the run.
        kind: The value of `runs.kind`, such as "nightly".
        due: The scheduled start time, for a scheduled run.
        flow_run_id: The id of the Prefect flow run, if there is one.
        add_retries: Wraps each write, so that a flow can outlast a database restart.

    Raises:
        RunSupersededError: Another run of this `kind` started after `due`.
    """
    run = Run(run_id=add_retries(reserve_run_id)(database), flow_run_id=flow_run_id)
    with _hold_liveness_lock(database, "runs.acquire_liveness_lock", run.id):
        if not add_retries(start_run)(database, run, kind, due):
            raise RunSupersededError(f"Another {kind} run started after this one was due ({due}).")
        try:
            yield run
        except BaseException as error:
            # If the database itself failed, the run is reported as crashed.
            with suppress(NightscoreError):
                finish_run(database, run, describe_error(error))
            raise
        add_retries(finish_run)(database, run, None)


def reserve_run_id(database: Database) -> int:
    """Allocate a run id, so that its liveness lock is held before its row is visible."""
    with database.transaction() as transaction:
        return int(transaction.fetch_value("runs.reserve_id"))


def start_run(database: Database, run: Run, kind: str, due: datetime | None) -> bool:
    """Insert the run. Return False, and insert nothing, if it is superseded."""
    with database.transaction() as transaction:
        row = transaction.fetch_row(
            "runs.start", id=run.id, kind=kind, due=due, details=run.to_details()
        )
    return row is not None


def finish_run(database: Database, run: Run, error_message: str | None) -> None:
    """Store the run's result. The run has failed if `error_message` is not None."""
    details = run.to_details()
    with database.transaction() as transaction:
        transaction.execute(
            "runs.finish", id=run.id, device=run.device, error=error_message, details=details
        )


def list_crashed_runs(database: Database) -> list[CrashedRun]:
    """Return the crashed runs that started in the last seven days."""
    with database.transaction() as transaction:
        return [CrashedRun(**row) for row in transaction.fetch_rows("runs.list_crashed")]


@contextmanager
def attach_worker(database: Database, run_id: int) -> Iterator[None]:
    """Mark this process as a live remote worker of run `run_id` until the block exits."""
    with _hold_liveness_lock(database, "runs.acquire_worker_lock", run_id):
        yield


def has_attached_worker(database: Database, run_id: int) -> bool:
    """Return whether any process is inside `attach_worker` for `run_id`."""
    with database.transaction() as transaction:
        return bool(transaction.fetch_value("runs.has_attached_worker", id=run_id))


def get_active_run(database: Database, run_id: int) -> RunResult:
    """Return the unfinished run `run_id`, including the results saved by remote workers."""
    with database.transaction() as transaction:
        row = transaction.fetch_row("runs.get_active", id=run_id)
    if row is None:
        raise NightscoreError(
            f"No active run with run_id={run_id} in {database.name}. Set NIGHTSCORE_DATABASE_URL "
            "to the same value on every worker."
        )
    return RunResult.from_details(run_id, row["device"], row["details"])


def save_worker_result(database: Database, run: Run) -> None:
    """Merge a remote worker's result into the unfinished run, for `get_active_run`."""
    details = run.to_details()
    with database.transaction() as transaction:
        transaction.execute(
            "runs.save_worker_result", id=run.id, device=run.device, details=details
        )


@contextmanager
def _hold_liveness_lock(database: Database, lock_query: str, run_id: int) -> Iterator[None]:
    """Hold a lock that is released if this process dies. Reacquire it after a lost connection."""
    acquired, stopped = Event(), Event()

    def hold_lock() -> None:
        while not stopped.is_set():
            with suppress(NightscoreError), database.open_lock_transaction() as transaction:
                while not stopped.is_set():
                    transaction.execute(lock_query, id=run_id)
                    acquired.set()
                    stopped.wait(_HEARTBEAT_INTERVAL_SECONDS)
            stopped.wait(_HEARTBEAT_INTERVAL_SECONDS)

    thread = Thread(target=hold_lock, daemon=True)
    thread.start()
    try:
        acquired.wait(_LIVENESS_LOCK_TIMEOUT_SECONDS)
        yield
    finally:
        stopped.set()
        thread.join()
