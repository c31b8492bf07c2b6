"""Lists the stored loads and rejects."""

from nightscore.results.ingest import LoadRecord, Reject
from nightscore.sql.database import Database


def list_recent_loads(database: Database, limit: int) -> list[LoadRecord]:
    """Return the latest `limit` loads, newest first."""
    with database.transaction() as transaction:
        return transaction.fetch_results("loads.list_recent", LoadRecord, limit=limit)


def list_recent_rejects(database: Database, source: str | None, limit: int) -> list[Reject]:
    """Return the latest `limit` uncorrected rejects of `source`, or of all sources if None."""
    with database.transaction() as transaction:
        return transaction.fetch_results("rejects.list_recent", Reject, source=source, limit=limit)
