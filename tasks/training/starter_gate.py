"""Compares a new release's starter with the user's own live model, once."""

from nightscore.results.training import RetrainResult
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock
from nightscore.tasks.registry import get_live_version, install_starter_if_new


def gate_new_starter(database: Database) -> RetrainResult | None:
    """Apply the gate to a starter that awaits it. Return None if none does, or training runs."""
    install_starter_if_new(database)
    with database.open_lock_transaction() as lock_transaction:
        query = "registry.get_ungated_starter"
        if not lock_transaction.fetch_value(query):
            return None
        if not lock_transaction.try_acquire_lock(Lock.TRAINING):
            return None
        if not (version := lock_transaction.fetch_value(query)):
            return None
        # Imported here, because almost every run returns above.
        from nightscore.tasks.training.promotion import evaluate_starter

        decision = evaluate_starter(database, version)
    return RetrainResult(
        reason=f"The new starter was compared with the live model. {decision.reason}",
        promoted=decision.promote,
        model_version=version,
        live_version=get_live_version(database),
    )
