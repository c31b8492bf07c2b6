"""Selects the files to load under a list of paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.files.inputs import Input
from nightscore.sql.database import Database


def select_inputs(database: Database, paths: Sequence[str], source: str) -> list[Input]:
    """Return the inputs under `paths`. An undone file is included only if a path names it."""
    selected = []
    for path in paths:
        files = find_inputs([path])
        is_explicit = Path(path).is_file() or any(file.name == path for file in files)
        selected += [
            file
            for file in files
            if is_explicit or get_file_status(database, file, source) != "undone"
        ]
    return selected


def get_file_status(
    database: Database, file: Input, source: str
) -> Literal["new", "loaded", "undone"]:
    """Return whether the content of `file` was loaded into `source`, and whether it was undone."""
    # Hashing can involve a download, so it precedes the transaction.
    digest = file.digest
    with database.transaction() as transaction:
        is_undone = transaction.fetch_value("loads.is_undone", digest=digest, source=source)
    if is_undone is None:
        return "new"
    return "undone" if is_undone else "loaded"
