"""The results of correcting, removing, backing up and restoring stored data."""

from datetime import datetime
from pathlib import Path

from pydantic import Field

from nightscore.results.base import Result


class UndoResult(Result):
    """The id and name of a reverted load, and the number of reviews deleted and restored."""

    load: int
    name: str
    removed: int
    restored: int


class RewriteResult(Result):
    """Where erased rows remain in the files of the database server."""

    # Whether the tables were too large or busy, so that the next nightly run rewrites them.
    rewrite_pending: bool = False
    # Descriptions of the places that nightscore cannot rewrite, on a server that is not embedded.
    remaining_copies: list[str] = Field(default_factory=list)


class EraseResult(RewriteResult):
    """The number of reviews and rejects that were deleted, and where their data remains."""

    erased: int
    rejects: int
    # The rows of `incoming` that were deleted.
    staged: int
    # The number of requested names that match nothing, and were not erased before.
    unmatched: int
    # If true, nothing was deleted, and the other fields describe what would be.
    dry_run: bool
    # The versions of the models that were trained on the reviews.
    trained_models: list[int]
    inbox_files: list[Path]
    # The names of the files that the reviews were loaded from.
    loaded_from: list[str]


class LabelImportResult(Result):
    """The rows of a label sheet, counted by outcome."""

    corrected: int
    unchanged: int
    # The review was edited or deleted after the sheet was exported.
    outdated: int
    blank: int


class BackupResult(Result):
    """The file that was written, and what it holds."""

    path: Path
    reviews: int
    size_bytes: int
    # The names of the configuration files in the backup.
    files: list[str]
    # The names of the settings that were left out because they hold secrets.
    omitted_settings: list[str]


class RestoreResult(Result):
    """The backup that was restored, and the configuration files that were written."""

    path: Path
    reviews: int
    created_at: datetime
    files: list[Path]
    # Tables in the backup that a user had added to the schema, and that this database lacks.
    skipped_tables: list[str]
