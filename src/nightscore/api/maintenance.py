"""`Client` methods that remove, back up and restore stored data."""

from collections.abc import Iterable
from pathlib import Path

from nightscore.api.arguments import (
    expand_path,
    validate_argument,
)
from nightscore.api.base import BaseClient
from nightscore.errors import InputError
from nightscore.results.maintenance import BackupResult, EraseResult, RestoreResult, UndoResult


class MaintenanceMethods(BaseClient):
    def undo(self, load_id: int) -> UndoResult:
        """Revert one load. Review versions that another load also supplied are kept.

        Args:
            load_id: An id from `list_loads`.
        """
        from nightscore.tasks.maintenance.undo import undo_load

        return undo_load(self.database, validate_argument("load_id", load_id, int))

    def erase(
        self,
        *,
        ids: Iterable[str] = (),
        authors: Iterable[str] = (),
        review_ids: Iterable[int] = (),
        reject_ids: Iterable[int] = (),
        ids_from: str | Path | None = None,
        authors_from: str | Path | None = None,
        source: str | None = None,
        dry_run: bool = False,
    ) -> EraseResult:
        """Permanently delete the reviews and rejects that match any argument, and block reloading.

        Args:
            ids: Ids that reviews have in their source.
            authors: Authors whose reviews are all deleted, matched without regard to case.
            review_ids: Values of `review_scores.review_id`.
            reject_ids: Values of `rejects.reject_id`.
            ids_from: A text file of further `ids`, one per line.
            authors_from: A text file of further `authors`, one per line.
            source: Match reviews only in this source. Required if several sources use an id.
            dry_run: Whether to report what matches, and delete nothing.

        Raises:
            InputError: Nothing matches, and nothing was erased under those names before.
        """
        from nightscore.tasks.maintenance.erase import erase_reviews
        from nightscore.tasks.maintenance.erasure_matching import ErasureRequest

        # Validation rejects a bare string, which would otherwise be iterated as characters.
        request = ErasureRequest(
            source=source,
            ids=validate_argument("ids", ids, list[str]) + _read_lines("ids_from", ids_from),
            authors=validate_argument("authors", authors, list[str])
            + _read_lines("authors_from", authors_from),
            review_ids=validate_argument("review_ids", review_ids, list[int]),
            reject_ids=validate_argument("reject_ids", reject_ids, list[int]),
        )
        return erase_reviews(self.database, request, dry_run=dry_run)

    def backup(self, path: str | Path) -> BackupResult:
        """Write the database, the configuration files and the settings without secrets to a file.

        Args:
            path: The file to create or replace.
        """
        from nightscore.tasks.maintenance.backup.create import create_backup

        return create_backup(self.database, expand_path("path", path))

    def restore(self, path: str | Path) -> RestoreResult:
        """Load a backup. Restored settings apply to clients that are created afterwards.

        Args:
            path: A file that `backup` wrote, in this release or an earlier one.

        Raises:
            InputError: The file is damaged, or the database holds reviews, erasures, saved sources
                or trained models. Nothing was changed.
        """
        from nightscore.tasks.maintenance.backup.restore import restore_backup

        return restore_backup(lambda: self.database, expand_path("path", path))


def _read_lines(name: str, path: str | Path | None) -> list[str]:
    """Return the stripped, non-blank lines of a text file, or no lines if `path` is None."""
    if path is None:
        return []
    from nightscore.sources.errors import translate_read_errors
    from nightscore.sources.files.encoding import TextStream

    with translate_read_errors(str(path)), expand_path(name, path).open("rb") as file:
        stream = TextStream(file, None)
        if not stream.encoding.is_confident:
            raise InputError("the encoding cannot be detected reliably. Save the file as UTF-8.")
        return [value for line in iter(stream.read_line, "") if (value := line.strip())]
