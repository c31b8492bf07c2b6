"""The state of the pipeline, as `status` and `run` print it."""

from datetime import datetime

from nightscore.results.base import Result
from nightscore.results.ingest import LoadResult, RowCounts
from nightscore.results.monitoring import Finding
from nightscore.results.scoring import ScoreResult
from nightscore.sentiment import Sentiment


class RunSummary(Result):
    """One row of the `runs` view, without its details."""

    run_id: int
    kind: str
    status: str
    started_at: datetime
    finished_at: datetime | None
    device: str | None
    error: str | None


class NightSummary(RunSummary):
    """The outcome of a nightly run. `rows` and `scoring` are None if it ended before that step.

    Attributes:
        failed_loads: The files and sources that could not be read.
    """

    rows: RowCounts | None
    scoring: ScoreResult | None
    failed_loads: list[LoadResult]
    findings: list[Finding]
    warnings: list[str]


class Status(Result):
    """Review counts, the live model and the latest runs.

    Attributes:
        pending: The number of reviews that are queued for their first score.
        rescoring: The number of reviews that are queued for a score from a new model.
        stale: Whether no nightly run has succeeded within `Settings.stale_after_hours`.
        problem: The error message if `stale`, else None.
        unsent_alerts: The number of alerts that a URL has yet to accept.
        last_night: The latest nightly run that has ended.
    """

    reviews: int
    scored: int
    positive: int
    negative: int
    uncertain: int
    no_text: int
    pending: int
    rescoring: int
    unsupported_language: int
    failed: int
    rejects: int
    model_version: int | None
    time_zone: str
    last_good_run_at: datetime | None
    stale: bool
    problem: str | None
    database: str
    inbox: str
    unsent_alerts: int
    runs: list[RunSummary]
    last_night: NightSummary | None


class ScoredExample(Result):
    """A review that a run scored, with its text truncated."""

    sentiment: Sentiment
    probability: float
    product: str | None
    text: str | None
