"""Trains a candidate when there are enough new labels, and deploys it if it passes the gate."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightscore.models.class_counts import MIN_ROWS_TO_GATE, describe_label_shortage
from nightscore.results.training import ExcludedLoad, RetrainResult
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock
from nightscore.tasks.registry import get_live_version, open_model
from nightscore.tasks.runs import Run
from nightscore.tasks.training.label_validation import validate_load_labels
from nightscore.tasks.training.starter_gate import gate_new_starter

# Fewer new labels cannot pass the gate, whatever fraction of all labels they are.
MIN_NEW_LABELS = 200


@dataclass(frozen=True)
class RetrainOptions:
    """The parameters of the retraining flow."""

    force: bool = False
    from_scratch: bool = False
    architecture: str | None = None


def train_if_due(database: Database, run: Run, options: RetrainOptions) -> RetrainResult:
    """Train and gate a candidate, unless too few labels are new or another training is running.

    A new starter that awaits the gate is evaluated first, so that training can start from it.
    """
    starter_result = gate_new_starter(database)
    with database.open_lock_transaction() as lock_transaction:
        if lock_transaction.try_acquire_lock(Lock.TRAINING):
            result = _retrain_model(database, run, options)
        else:
            result = _build_result(database, "Another training is running.")
    if starter_result is None or result.trained:
        return result
    reason = f"{starter_result.reason} {result.reason}"
    return starter_result.model_copy(update={"reason": reason, "set_aside": result.set_aside})


def _retrain_model(database: Database, run: Run, options: RetrainOptions) -> RetrainResult:
    if options.architecture:
        from nightscore.models.catalogue import check_architecture_name

        check_architecture_name(options.architecture)
    if reason := _get_skip_reason(database, options.force):
        return _build_result(database, reason)

    # Imported here, because most scheduled runs return above.
    from nightscore.models.backend.device import select_device
    from nightscore.tasks.training.candidate import train_candidate
    from nightscore.tasks.training.promotion import evaluate_candidate

    live_version, live_model = open_model(database)
    run.device = select_device(database.settings.device)
    excluded_loads = validate_load_labels(database, live_model)
    if excluded_loads and (reason := _get_skip_reason(database, options.force)):
        return _build_result(database, reason, excluded_loads)

    with run.time_step("training"):
        candidate = train_candidate(
            database, run.id, live_version, live_model, options.architecture, options.from_scratch
        )
    if candidate is None:
        reason = "Every labelled review of one class is in the holdout or the validation split."
        return _build_result(database, reason, excluded_loads)
    with run.time_step("gate"):
        decision = evaluate_candidate(database, candidate, live_version, live_model)
    return _build_result(
        database, decision.reason, excluded_loads, candidate.version, decision.promote
    )


def _get_skip_reason(database: Database, force: bool) -> str | None:
    """Return why training is not due, or None if it is."""
    with database.transaction() as transaction:
        (class_counts,) = transaction.fetch_rows("training.count_labels")
    new_count, previous_count = class_counts.pop("new_count"), class_counts.pop("previous_count")
    if reason := describe_label_shortage(class_counts, MIN_ROWS_TO_GATE, "the database"):
        return reason
    settings = database.settings
    relative_threshold = max(round(settings.retrain_after_share * previous_count), MIN_NEW_LABELS)
    threshold = min(settings.retrain_after_labels, relative_threshold)
    if new_count < threshold and not force:
        return (
            f"{new_count:,} labels are new or changed since the last attempt, and training starts "
            f"at {threshold:,}. Pass --force to train now."
        )
    return None


def _build_result(
    database: Database,
    reason: str,
    excluded_loads: Sequence[ExcludedLoad] = (),
    candidate_version: int | None = None,
    promoted: bool = False,
) -> RetrainResult:
    warnings = [
        f"The labels of load {load.load} ({load.name}) were excluded from training: "
        f"{load.contradicted:.0%} contradict the live model, so they may be inverted. "
        f"Run `nightscore labels accept {load.load}` to include them."
        for load in excluded_loads
    ]
    return RetrainResult(
        reason=" ".join([*warnings, reason]),
        trained=candidate_version is not None,
        promoted=promoted,
        model_version=candidate_version,
        set_aside=list(excluded_loads),
        live_version=get_live_version(database),
    )
