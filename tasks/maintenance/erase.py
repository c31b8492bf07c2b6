"""Deletes reviews permanently, keeping only hashes that prevent them from being loaded again."""

from pathlib import Path

from nightscore.errors import InputError
from nightscore.results.maintenance import EraseResult
from nightscore.sql.array_literal import format_array
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock, Transaction
from nightscore.tasks.maintenance.erasure_matching import (
    ErasureRequest,
    Matches,
    find_erased_names,
    match_rows,
)
from nightscore.tasks.maintenance.rewrite import rewrite_after_erasure
from nightscore.tasks.reviews import begin_review_changes, merge_review_versions


def erase_reviews(
    database: Database, request: ErasureRequest, *, dry_run: bool = False
) -> EraseResult:
    """Delete the matching reviews with all their versions, scores, rejects and staged rows.

    Raises:
        InputError: No name matches, and nothing was erased under any of them before.
    """
    with database.transaction() as transaction:
        if not dry_run:
            begin_review_changes(transaction)
        matches = match_rows(transaction, request)
        names = request.get_names()
        unmatched_names = names - matches.sources_by_name.keys()
        unmatched_names -= find_erased_names(transaction, unmatched_names, request.source)
        if unmatched_names == names:
            scope = f" in the source {request.source!r}" if request.source else ""
            raise InputError(
                f"Nothing matches the request{scope}, and nothing was erased under those names "
                "before. Check the spelling and --source."
            )
        if not dry_run:
            # A retraining records its sample under this lock.
            transaction.acquire_lock(Lock.SCORING)
        (counts,) = transaction.fetch_rows("erasure.count_matches")
        model_versions = transaction.fetch_column("erasure.list_trained_models")
        input_files = transaction.fetch_rows("erasure.list_input_files")
        if any(counts.values()) and not dry_run:
            _delete_matches(transaction, matches)
    inbox_paths = {Path(file["inbox_path"]) for file in input_files if file["inbox_path"]}
    result = EraseResult(
        **counts,
        unmatched=len(unmatched_names),
        trained_models=model_versions,
        inbox_files=sorted(path for path in inbox_paths if path.exists()),
        loaded_from=sorted({file["name"] for file in input_files}),
        dry_run=dry_run,
    )
    return result if dry_run else result.model_copy(update=dict(rewrite_after_erasure(database)))


def _delete_matches(transaction: Transaction, matches: Matches) -> None:
    name_sources = [
        (name.compute_hash(), source)
        for name, sources in matches.sources_by_name.items()
        for source in sources
    ]
    transaction.execute(
        "erasure.save_hashes",
        hashes=format_array(value for value, _ in matches.content_hashes),
        author_hashes=format_array(value for _, value in matches.content_hashes),
        name_hashes=format_array(value for value, _ in name_sources),
        sources=[source for _, source in name_sources],
        keys=format_array(matches.keys),
    )
    transaction.execute("erasure.delete_matched_rows")
    merge_review_versions(transaction)
    # The daily totals may hold a product name that only the erased reviews had.
    transaction.execute("maintenance.fold_changes")
    transaction.execute("maintenance.delete_empty_totals")
