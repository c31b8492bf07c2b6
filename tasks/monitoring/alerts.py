"""Creates one alert for each event, and queues it in the `alerts` table."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path

from nightscore.errors import NightscoreError
from nightscore.results.runs import RunResult
from nightscore.settings import Settings, create_home_directory
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction
from nightscore.tasks.monitoring.delivery import deliver_alerts, send_unrecorded_alert
from nightscore.tasks.monitoring.destinations import list_destinations
from nightscore.tasks.runs import list_crashed_runs

_FAILED_LOAD_PREFIX = "unloaded:"


@dataclass(frozen=True)
class _Alert:
    """A row of `alerts`. It is routed by `source` and `product`, and quotes `review_ids`."""

    message: str
    source: str | None = None
    product: str | None = None
    topics: list[str] = field(default_factory=list)
    review_ids: list[int] = field(default_factory=list)


# By event key. The keys are stored and deduplicate alerts, so their formats are fixed.
type _Alerts = dict[str, _Alert]


def alert_on_run(database: Database, kind: str, result: RunResult, error: str | None) -> None:
    """Queue the alerts of a finished run, and deliver all unsent alerts.

    Args:
        database: The database that holds the queue.
        kind: The kind of the run, such as "nightly".
        result: The result of the run, which is partial if it failed.
        error: The error message, if the run failed.
    """
    settings = database.settings
    if not (destinations := list_destinations(settings)):
        return
    failure_key = f"run:{result.run_id}"
    failure = _Alert(f"The {kind} run {result.run_id} failed. {error}")
    failed_loads = _build_failed_load_alerts(result, error or "")
    alerts = ({failure_key: failure} if error else {}) | failed_loads | _build_result_alerts(result)
    try:
        with database.transaction() as transaction:
            alerts |= _build_reject_rate_alerts(transaction)
            if kind == "nightly" and not error:
                alerts |= _build_stale_source_alerts(transaction, settings)
                transaction.execute(
                    "alerts.delete_resolved", prefix=_FAILED_LOAD_PREFIX, ongoing=[*failed_loads]
                )
            _enqueue_alerts(transaction, settings, alerts)
    except NightscoreError:
        if not error or not send_unrecorded_alert(destinations, failure.message):
            raise
        # The database is down, so the run will show as crashed. The marker prevents a second alert.
        with suppress(OSError):
            create_home_directory(settings)
            _get_sent_marker_path(settings, failure_key).touch()
        return
    deliver_alerts(database, destinations)


def alert_on_crashes(database: Database) -> None:
    """Queue an alert for each crashed run, and deliver all unsent alerts."""
    if not (destinations := list_destinations(database.settings)):
        return
    alerts = {
        f"run:{run.run_id}": _Alert(
            f"The {run.kind} run {run.run_id}, started at {run.started_at:%Y-%m-%d %H:%M %Z}, "
            "crashed. The next run resumes its work."
        )
        for run in list_crashed_runs(database)
    }
    with database.transaction() as transaction:
        _enqueue_alerts(transaction, database.settings, alerts)
    deliver_alerts(database, destinations)


@contextmanager
def alert_on_startup_failure(settings: Settings) -> Iterator[None]:
    """Send an alert if the block fails. This is for errors that occur before a run is recorded.

    Raises:
        InputError: An alert URL cannot be used. The block is then not entered.
    """
    destinations = list_destinations(settings)
    try:
        yield
    except NightscoreError as error:
        send_unrecorded_alert(destinations, f"A run could not start. {error}")
        raise


def _build_result_alerts(result: RunResult) -> _Alerts:
    alerts = {
        f"finding:{f.key}": _Alert(f.message, f.source, f.product, f.topics, f.review_ids)
        for f in result.findings or []
    }
    for load in result.ingest.loads if result.ingest else []:
        for gap in load.gaps:
            key = f"gap:{_hash_key_parts(load.source, gap)}"
            alerts[key] = _Alert(f"{load.source}: {gap}", load.source)
    if retraining := result.retraining:
        if retraining.trained:
            outcome = "is live" if retraining.promoted else "was trained, but not promoted"
            version = retraining.model_version
            alerts[f"model:{version}"] = _Alert(f"Model {version} {outcome}. {retraining.reason}")
        elif load_ids := [excluded.load for excluded in retraining.set_aside]:
            alerts[f"labels:{load_ids}"] = _Alert(retraining.reason)
    if result.scoring and result.scoring.failed:
        alerts[f"broke:{result.run_id}"] = _Alert(
            f"The model raised an error on {result.scoring.failed:,} of the reviews in run "
            f"{result.run_id}, which are marked as failed. "
            "`nightscore score --retry-failed` retries them."
        )
    return alerts


def _build_failed_load_alerts(result: RunResult, run_error: str) -> _Alerts:
    """Return an alert for each failed load, unless `run_error` already reports it."""
    alerts = {}
    for load in result.ingest.loads if result.ingest else []:
        if load.problem and load.problem not in run_error:
            alerts[_FAILED_LOAD_PREFIX + _hash_key_parts(load.source, load.name)] = _Alert(
                f"{load.name} was not loaded. {load.problem}", load.source
            )
    return alerts


def _hash_key_parts(*parts: str) -> str:
    """Hash the parts of an event key, which can exceed the maximum size of an index entry."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _build_reject_rate_alerts(transaction: Transaction) -> _Alerts:
    return {
        f"rejects:{load.id}": _Alert(
            f"Load {load.id}, {load.name}: {load.rejected:,} of {load.read:,} rows were rejected, "
            f"against {load.baseline_rate:.0%} in earlier loads of {load.source}. "
            "`nightscore rejects list` shows them.",
            load.source,
        )
        for load in transaction.execute("alerts.select_reject_rate_spikes")
    }


def _build_stale_source_alerts(transaction: Transaction, settings: Settings) -> _Alerts:
    min_age = timedelta(hours=settings.stale_after_hours)
    return {
        f"stale:{source}:{loaded_at}": _Alert(
            f"The source {source} has had no new reviews since {loaded_at:%Y-%m-%d %H:%M %Z}.",
            source,
        )
        for source, loaded_at in transaction.execute("alerts.select_stale_sources", min_age=min_age)
    }


def _enqueue_alerts(transaction: Transaction, settings: Settings, alerts: _Alerts) -> None:
    # Sorted, so that two concurrent runs cannot deadlock.
    for event, alert in sorted(alerts.items()):
        is_sent = _get_sent_marker_path(settings, event).exists()
        transaction.execute("alerts.enqueue", event=event, is_sent=is_sent, **asdict(alert))


def _get_sent_marker_path(settings: Settings, event: str) -> Path:
    """Return the file that marks an alert as sent while the database was unavailable."""
    return settings.home / f".alerted-{hashlib.sha256(event.encode()).hexdigest()[:16]}"
