"""Predicts whether a run will validate rows, so that the validator can be imported early."""

from collections.abc import Sequence
from datetime import UTC, datetime

from nightscore.errors import InputError
from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.files.inputs import LocalFile
from nightscore.sql.database import Database
from nightscore.tasks.ingest.inbox import has_new_inbox_files
from nightscore.tasks.ingest.saved_sources.definitions import list_definitions
from nightscore.tasks.ingest.staging import list_staged_sources


def has_rows_to_validate(database: Database, paths: Sequence[str] = ()) -> bool:
    """Return whether a run on `paths` is likely to have rows, without hashing a file or a request.

    A URL, a query or a store is assumed to have some. A wrong result only costs time.
    """
    return (
        _has_unloaded_files(database, paths)
        or bool(list_staged_sources(database))
        or has_new_inbox_files(database)
        or any(
            not definition.paths or _has_unloaded_files(database, definition.paths)
            for definition in list_definitions(database)
        )
    )


def _has_unloaded_files(database: Database, paths: Sequence[str]) -> bool:
    """Return whether a file under `paths` has changed since the last load of that name."""
    if any("://" in path for path in paths):
        return True
    try:
        files = find_inputs(paths)
        change_times = [
            datetime.fromtimestamp(file.path.stat().st_ctime, UTC)
            if isinstance(file, LocalFile)
            else None
            for file in files
        ]
    except InputError, OSError:
        # The run reports the error.
        return False
    with database.transaction() as transaction:
        names = [file.name for file in files]
        return bool(
            transaction.fetch_value("loads.has_unloaded", names=names, change_times=change_times)
        )
