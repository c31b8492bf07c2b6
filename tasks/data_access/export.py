"""Exports reviews, rejects and label sheets to files."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from nightscore.atomic_write import write_atomically
from nightscore.progress import track_progress
from nightscore.results.data_access import ExportResult
from nightscore.sentiment import Sentiment
from nightscore.sql.database import Database
from nightscore.sql.table_stream import stream_query_tables
from nightscore.tasks.data_access.writers import get_writer


@dataclass(frozen=True)
class ExportFilters:
    """The conditions that exported reviews must all meet. `since` and `until` are inclusive."""

    source: str | None = None
    product: str | None = None
    sentiment: Sentiment | None = None
    status: str | None = None
    since: date | None = None
    until: date | None = None


def export_reviews(database: Database, path: Path, filters: ExportFilters) -> ExportResult:
    """Write the reviews that match `filters`, with their scores, to `path`."""
    parameters = asdict(filters) | {"is_filtered": filters != ExportFilters()}
    return _export_query(database, path, "export.reviews", parameters)


def export_rejects(database: Database, path: Path, source: str | None) -> ExportResult:
    """Write the uncorrected rejects to `path`, in a layout that can be edited and ingested."""
    return _export_query(database, path, "export.rejects", {"source": source})


def export_labels(database: Database, path: Path, limit: int) -> ExportResult:
    """Write a label sheet of at most `limit` disputed or uncertain reviews to `path`."""
    return _export_query(database, path, "labels.list_candidates", {"limit": limit})


def _export_query(
    database: Database,
    path: Path,
    query_name: str,
    parameters: Mapping[str, object],
) -> ExportResult:
    """Stream a named query to `path`."""
    write_tables = get_writer(path)
    row_count = 0
    with (
        database.transaction() as transaction,
        track_progress("Exporting") as advance,
        write_atomically(path) as file,
        stream_query_tables(transaction, query_name, **parameters) as (schema, tables),
    ):

        def count_rows(table: pa.Table) -> pa.Table:
            nonlocal row_count
            row_count += len(table)
            advance(len(table))
            return table

        write_tables(file, schema, map(count_rows, tables))
    return ExportResult(rows=row_count, path=path)
