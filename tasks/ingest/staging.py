"""Drains `nightscore.incoming`, the staging table into which applications insert reviews."""

from dataclasses import dataclass

from nightscore.results.ingest import LoadResult
from nightscore.sources.base import Extract, SourceState
from nightscore.sources.inference.layout import LayoutLookup
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction
from nightscore.tasks.ingest.loader import load_source
from nightscore.tasks.ingest.options import LoadContext, LoadOptions

STAGING_TABLE = "nightscore.incoming"
MAX_ROWS_PER_LOAD = 20_000


@dataclass(frozen=True)
class StagingSource:
    """The oldest staged rows of one source.

    The table is also the `StateStore`: the next state lists the extracted rows, and saving it
    deletes them.
    """

    database: Database
    source: str
    name = STAGING_TABLE
    digest = None

    def extract(self, state: SourceState, layout_lookup: LayoutLookup) -> Extract | None:
        """Read up to `MAX_ROWS_PER_LOAD` rows."""
        import pyarrow as pa

        from nightscore.sources.inference.ratings import compute_star_labels
        from nightscore.sources.schema import REVIEW_SCHEMA, Chunk

        with self.database.transaction() as transaction:
            result = transaction.execute(
                "ingest.list_staged_rows", source=self.source, limit=MAX_ROWS_PER_LOAD
            )
            names, rows = result.keys(), result.all()
        if not rows:
            return None
        columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        columns["star_label"] = compute_star_labels(pa.array(columns["rating_share"], pa.float64()))
        table = pa.table(
            [columns.get(name, [None] * len(rows)) for name in REVIEW_SCHEMA.names], REVIEW_SCHEMA
        )
        next_state = {"row_ids": columns["line"], "row_versions": columns["row_version"]}
        return Extract([Chunk(table)], next_state=next_state, has_stable_ids=True)

    def read_state(self) -> SourceState:
        """Return an empty state: extraction always starts at the oldest row."""
        return {}

    def save_state(self, transaction: Transaction, next_state: SourceState) -> bool:
        """Delete the extracted rows, unless one has since been loaded, erased or updated."""
        return bool(transaction.execute("ingest.delete_staged_rows", **next_state).rowcount)


def list_staged_sources(database: Database) -> list[str]:
    """Return the names of the sources that have staged rows."""
    with database.transaction() as transaction:
        return transaction.fetch_column("ingest.list_staged_sources")


def load_staged_rows(context: LoadContext, source: str) -> list[LoadResult]:
    """Move every staged row of `source` into the review tables."""
    staging = StagingSource(context.database, source)
    results: list[LoadResult] = []
    while not results or results[-1].read == MAX_ROWS_PER_LOAD:
        results.append(load_source(context, staging, LoadOptions(source=source), staging))
    return [result for result in results if result.read]
