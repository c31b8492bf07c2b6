"""Queries that list products, models, runs and health measurements."""

from nightscore.results.browsing import (
    LengthBin,
    ModelChange,
    ProductRange,
    RejectCount,
    ReviewFilter,
    RunRecord,
    SourceHealth,
)
from nightscore.results.registry import Deployment
from nightscore.sql.database import Database


def list_product_ranges(database: Database) -> list[ProductRange]:
    """Return each source and product that has a dated review, in alphabetical order."""
    with database.transaction() as transaction:
        return transaction.fetch_results("browsing.select_product_ranges", ProductRange)


def list_model_changes(database: Database, period: ReviewFilter) -> list[ModelChange]:
    """Return the last change of the live model on each day of `period`."""
    with database.transaction() as transaction:
        return transaction.fetch_results(
            "browsing.select_model_changes", ModelChange, **dict(period)
        )


def get_length_histogram(database: Database, limit: int) -> list[LengthBin]:
    """Return the histogram of the word counts of the newest `limit` scored reviews."""
    with database.transaction() as transaction:
        return transaction.fetch_results("browsing.select_length_histogram", LengthBin, limit=limit)


def list_deployments(database: Database, limit: int) -> list[Deployment]:
    """Return the newest `limit` model deployments."""
    with database.transaction() as transaction:
        return transaction.fetch_results("browsing.select_deployments", Deployment, limit=limit)


def list_source_health(database: Database) -> list[SourceHealth]:
    """Return the latest value of each health measure of each source."""
    with database.transaction() as transaction:
        return transaction.fetch_results("browsing.select_source_health", SourceHealth)


def list_runs(database: Database, kind: str | None, limit: int) -> list[RunRecord]:
    """Return the newest `limit` runs of `kind`, or of every kind if it is None."""
    with database.transaction() as transaction:
        return transaction.fetch_results("browsing.select_runs", RunRecord, kind=kind, limit=limit)


def count_rejects(database: Database, limit: int) -> list[RejectCount]:
    """Return the `limit` most frequent pairs of source and reason among uncorrected rejects."""
    with database.transaction() as transaction:
        return transaction.fetch_results("browsing.count_rejects", RejectCount, limit=limit)
