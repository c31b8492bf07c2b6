"""The state of the pipeline: review counts, the live model and the latest runs."""

from nightscore.results.runs import RunResult
from nightscore.results.status import NightSummary, ScoredExample, Status
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction

_RECENT_RUN_COUNT = 5
_EXAMPLES_PER_SENTIMENT = 2


def get_status(database: Database) -> Status:
    """Return the review counts, the live model, the latest runs and last night's outcome."""
    settings = database.settings
    with database.transaction() as transaction:
        [summary] = transaction.fetch_rows("status.select_summary")
        runs = transaction.fetch_rows("status.select_recent_runs", limit=_RECENT_RUN_COUNT)
        problem = describe_overdue_run(transaction, settings.stale_after_hours)
        last_night = _fetch_last_night(transaction)
    return Status.model_validate(
        {
            **summary,
            "stale": problem is not None,
            "problem": problem,
            "database": database.name,
            "inbox": str(settings.inbox),
            "runs": runs,
            "last_night": last_night,
        }
    )


def _fetch_last_night(transaction: Transaction) -> NightSummary | None:
    if not (run := transaction.fetch_row("status.select_last_night")):
        return None
    result = RunResult.from_details(run["run_id"], run["device"], run.pop("details"))
    loads = result.ingest.loads if result.ingest else []
    gaps = [f"{load.source}: {gap}" for load in loads for gap in load.gaps]
    return NightSummary(
        **run,
        rows=result.ingest,
        scoring=result.scoring,
        failed_loads=[load for load in loads if load.problem],
        findings=result.findings or [],
        warnings=[*result.warnings, *gaps],
    )


def describe_overdue_run(transaction: Transaction, stale_after_hours: float) -> str | None:
    """Return an error message if nightly runs exist and none succeeded in `stale_after_hours`."""
    if not transaction.fetch_value("status.is_run_overdue", hours=stale_after_hours):
        return None
    return f"No nightly run has succeeded in the last {stale_after_hours:g} hours."


def list_scored_examples(database: Database, run_id: int) -> list[ScoredExample]:
    """Return the most confident scores of each sentiment among the newest reviews of `run_id`."""
    with database.transaction() as transaction:
        rows = transaction.fetch_rows(
            "status.select_scored_examples", run_id=run_id, limit=_EXAMPLES_PER_SENTIMENT
        )
    return [ScoredExample(**row) for row in rows]
