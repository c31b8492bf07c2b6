"""Reverts one load."""

from nightscore.errors import InputError
from nightscore.results.maintenance import UndoResult
from nightscore.sql.database import Database
from nightscore.tasks.reviews import begin_review_changes, lock_all_sources, merge_review_versions


def undo_load(database: Database, load_id: int) -> UndoResult:
    """Delete the review versions that only `load_id` supplied, and rebuild their reviews."""
    with database.transaction() as transaction:
        # A load in progress may rely on a version that only this load has supplied so far.
        lock_all_sources(transaction)
        begin_review_changes(transaction)
        load_name = transaction.fetch_value("undo.get_load_name", id=load_id)
        if load_name is None:
            raise InputError(f"There is no load {load_id}. `nightscore loads` lists the load ids.")
        transaction.execute("undo.delete_versions", id=load_id)
        transaction.execute("undo.revert_metadata", id=load_id)
        removed_count, restored_count = merge_review_versions(transaction)
    return UndoResult(load=load_id, name=load_name, removed=removed_count, restored=restored_count)
