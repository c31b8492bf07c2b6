"""Excludes a load's labels from training if they are probably inverted.

The gate cannot detect inversion, since the holdout's labels would be inverted too.
"""

from collections import defaultdict
from typing import TYPE_CHECKING

from nightscore.errors import InputError
from nightscore.results.training import ExcludedLoad
from nightscore.sql.database import Database

if TYPE_CHECKING:
    from nightscore.models.model import Model
    from nightscore.sql.transaction import Transaction

_MAX_SAMPLE_ROWS = 2000
_MIN_CONFIDENT_ROWS = 20
_MAX_DISAGREEMENT_RATE = 0.6


def validate_load_labels(database: Database, live_model: Model) -> list[ExcludedLoad]:
    """Validate the labels of each load that has no verdict, and return the excluded loads."""
    with database.transaction() as transaction:
        unvalidated_loads = transaction.fetch_rows("training.list_unvalidated_loads")
    # A source's small loads are validated together, or a series of them would never be checked.
    groups = defaultdict(list)
    for load in unvalidated_loads:
        is_large = load["label_count"] >= 2 * _MIN_CONFIDENT_ROWS
        groups[load["id"] if is_large else load["source"]].append(load)

    excluded_loads = []
    for loads in groups.values():
        load_ids = [load["id"] for load in loads]
        with database.transaction() as transaction:
            rate = _measure_disagreement(transaction, load_ids, live_model)
            if rate is None:
                continue
            is_inverted = rate > _MAX_DISAGREEMENT_RATE
            verdict = "set_aside" if is_inverted else "passed"
            transaction.execute("training.set_label_verdict", load_ids=load_ids, verdict=verdict)
        if is_inverted:
            excluded_loads += [
                ExcludedLoad(load=load["id"], name=load["name"], contradicted=rate)
                for load in loads
            ]
    return excluded_loads


def accept_labels(database: Database, load_id: int) -> None:
    """Include a load's labels in training regardless of their validation."""
    with database.transaction() as transaction:
        result = transaction.execute(
            "training.set_label_verdict", load_ids=[load_id], verdict="accepted"
        )
        if not result.rowcount:
            raise InputError(f"There is no load {load_id}. `nightscore loads` lists the load ids.")


def _measure_disagreement(
    transaction: Transaction, load_ids: list[int], live_model: Model
) -> float | None:
    """Return the fraction of confident predictions that the labels contradict, given enough."""
    # Imported here, so that `accept_labels` does not load the model packages.
    from nightscore.tasks.model_input import get_model_text
    from nightscore.tasks.training.datasets import fetch_sample, get_label_indices

    rows = fetch_sample(
        transaction, "training.sample_loads", load_ids=load_ids, max_rows=_MAX_SAMPLE_ROWS
    )
    predictions = live_model.predict(get_model_text(rows))
    is_confident = predictions.is_scored & ~predictions.uncertain
    if is_confident.sum() < _MIN_CONFIDENT_ROWS:
        return None
    return float((predictions.class_index != get_label_indices(rows))[is_confident].mean())
