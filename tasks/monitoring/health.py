"""The nightly check for drift and anomalies, whose measurements are stored in `model_health`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from typing import Any

from nightscore.results.monitoring import Finding
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock, Transaction
from nightscore.tasks.monitoring.measurement import HealthMeasurement

# Later runs return a finding again, so that one killed before it sent its alerts loses none.
_FINDING_RETENTION_HOURS = 48
# The anomaly tests read at most this far before the newest changed review of a source.
_BASELINE_SPAN = timedelta(weeks=6)
# How long ago that review was written, at most, on an ordinary night.
_MAX_ARRIVAL_DELAY = timedelta(weeks=2)


@dataclass(frozen=True)
class _Checkpoint:
    """The ranges `(after, through]` of review versions and corrections that are not yet checked."""

    after_version_id: int
    through_version_id: int
    corrected_after: datetime
    corrected_through: datetime | None
    # The day of the newest review that still has a score from another model.
    last_outdated_day: date | None
    model_version: int | None

    @property
    def is_check_due(self) -> bool:
        has_changes = self.through_version_id > self.after_version_id or self.corrected_through
        return bool(has_changes and self.model_version)


def get_earliest_baseline_day() -> date:
    """Return the day from which reviews must be rescored before an ordinary night's check."""
    return date.today() - _MAX_ARRIVAL_DELAY - _BASELINE_SPAN


def check_health(database: Database, run_id: int) -> list[Finding]:
    """Measure the reviews that changed since the last check, and return the recent findings."""
    with database.transaction() as transaction:
        transaction.acquire_lock(Lock.SCORING, shared=True)
        # In a statement of its own, so that the next one sees every version up to this id.
        settled_id = transaction.fetch_value("health.select_settled_version_id")
        [row] = transaction.fetch_rows("health.lock_checkpoint", settled_version_id=settled_id)
        checkpoint = _Checkpoint(**row)
        if checkpoint.is_check_due:
            _run_check(transaction, checkpoint, run_id)
        return list_recent_findings(transaction)


def list_recent_findings(transaction: Transaction) -> list[Finding]:
    """Return the findings of the last 48 hours, each as it was last measured."""
    rows = transaction.fetch_rows("health.select_findings", hours=_FINDING_RETENTION_HOURS)
    return [Finding(**row) for row in rows]


def _run_check(transaction: Transaction, checkpoint: _Checkpoint, run_id: int) -> None:
    """Store the measurements and advance the checkpoint, unless a baseline awaits rescoring."""
    from nightscore.tasks.monitoring.drift import MAX_SAMPLE_SIZE

    ranges = asdict(checkpoint)
    samples = transaction.fetch_rows(
        "health.sample_changed_reviews", limit=MAX_SAMPLE_SIZE, **ranges
    )
    outdated_day = checkpoint.last_outdated_day
    if outdated_day and any(row["last_day"] - outdated_day < _BASELINE_SPAN for row in samples):
        return
    for measurement in _compute_measurements(transaction, checkpoint, samples):
        transaction.execute(
            "health.insert_measurement",
            run_id=run_id,
            model_version=checkpoint.model_version,
            **asdict(measurement),
        )
    transaction.execute("health.advance_checkpoint", **ranges)


def _compute_measurements(
    transaction: Transaction, checkpoint: _Checkpoint, samples: Sequence[Mapping[Any, Any]]
) -> Iterator[HealthMeasurement]:
    # Deferred, so that a run with no new reviews does not import NumPy.
    from nightscore.tasks.monitoring.anomalies import detect_anomalies
    from nightscore.tasks.monitoring.causes import detect_topic_spikes
    from nightscore.tasks.monitoring.drift import check_drift

    for row in samples:
        source, last_day = row["source"], row["last_day"]
        yield from check_drift(
            transaction, source, row["review_ids"], last_day, checkpoint.through_version_id
        )
        anomalies = detect_anomalies(transaction, source, row["first_day"], last_day)
        yield from anomalies
        yield from detect_topic_spikes(transaction, source, row["first_day"], last_day, anomalies)
    # Corrections are biased toward hard cases, so this measure never raises a finding.
    for row in transaction.fetch_rows("health.select_correction_agreement", **asdict(checkpoint)):
        yield HealthMeasurement(measure="correction_agreement", **row)
