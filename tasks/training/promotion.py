"""Reloads a registered model, applies the gate, and records and enacts the decision."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from nightscore.models.metrics import compute_metrics
from nightscore.models.model import Model
from nightscore.models.predictions import NOT_SCORED, Predictions
from nightscore.results.registry import (
    GateVerdict,
    HoldoutMetrics,
    Misclassification,
    SourceAccuracy,
)
from nightscore.sentiment import Sentiment
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock
from nightscore.tasks import registry
from nightscore.tasks.model_input import get_model_text
from nightscore.tasks.training.candidate import Candidate, has_every_class
from nightscore.tasks.training.datasets import (
    SplitName,
    TrainingSample,
    fetch_evaluation_sample,
    get_label_indices,
    get_split_hashes,
    split_folds,
)
from nightscore.tasks.training.evidence import collect_evidence, cross_validate
from nightscore.tasks.training.gate import Evidence, GateDecision, evaluate_gate
from nightscore.tasks.training.retention import describe_dropped_language, describe_forgetting

_WORST_ERROR_COUNT = 20
# With more training rows than this, the holdout is large enough and three more trainings are slow.
_MAX_CROSS_VALIDATED_ROWS = 2500


def evaluate_candidate(
    database: Database, candidate: Candidate, live_version: int, live_model: Model
) -> GateDecision:
    """Apply the gate to a trained model. Record and enact the decision."""
    collect_folds = None
    if len(candidate.sample.train) <= _MAX_CROSS_VALIDATED_ROWS:
        with database.transaction() as transaction:
            rows = fetch_evaluation_sample(transaction, ["train"], [live_version])
        # Cross-validation needs enough rows that are new to the live model to add evidence.
        if len(rows) >= len(candidate.sample.validation) and _can_train_folds(candidate, rows):

            def train(sample: TrainingSample) -> Model:
                return replace(candidate.train(sample).model, scoring_mode=live_model.scoring_mode)

            collect_folds = partial(cross_validate, candidate.sample, rows, live_model, train)
    return _apply_gate(
        database, candidate.version, live_version, live_model, ["holdout"], collect_folds
    )


def evaluate_starter(database: Database, version: int) -> GateDecision:
    """Apply the gate to a starter, on every labelled review that is new to the live model."""
    live_version, live_model = registry.open_model(database)
    splits: list[SplitName] = ["holdout", "validation", "train"]
    return _apply_gate(database, version, live_version, live_model, splits, None)


def _apply_gate(
    database: Database,
    version: int,
    live_version: int,
    live_model: Model,
    splits: list[SplitName],
    collect_folds: Callable[[], Evidence] | None,
) -> GateDecision:
    """Compare model `version` with the live model. Record and enact the decision atomically."""
    _, model = registry.open_model(database, version)
    with database.transaction() as transaction:
        holdout = fetch_evaluation_sample(transaction, splits, [version, live_version])
    texts = get_model_text(holdout)
    predictions = model.predict(texts)
    evidence = collect_evidence(holdout, live_model.predict(texts), predictions)
    decision = evaluate_gate(evidence, collect_folds)
    if decision.promote and (reason := _describe_lost_ability(database, live_model, model)):
        decision = replace(decision, promote=False, reason=reason)
    metrics = HoldoutMetrics(
        **dict(compute_metrics(get_label_indices(holdout), predictions)),
        by_source=_compute_source_accuracies(evidence),
        worst_errors=_find_worst_errors(holdout, predictions),
    )
    with database.transaction() as transaction:
        transaction.acquire_lock(Lock.SCORING)
        if (
            decision.promote
            and (current := registry.get_live_model(transaction)[0]) != live_version
        ):
            reason = f"Model {current} went live during training."
            decision = replace(decision, promote=False, reason=reason)
        registry.record_verdict(
            transaction, version, metrics, _build_verdict(decision, live_version)
        )
        if decision.promote:
            registry.deploy_model(transaction, version, "gate")
        registry.prune_models(transaction, database.settings.keep_models)
    return decision


def _can_train_folds(candidate: Candidate, rows: pa.Table) -> bool:
    return all(
        len(fold) and has_every_class(candidate.sample.drop_texts(get_split_hashes(fold)))
        for fold in split_folds(rows)
    )


def _describe_lost_ability(database: Database, live_model: Model, candidate: Model) -> str | None:
    reason = describe_dropped_language(database, live_model, candidate)
    # A model without topics was trained from scratch, and has nothing to forget.
    if not reason and live_model.has_topics and candidate.has_topics:
        reason = describe_forgetting(live_model, candidate)
    return reason


def _build_verdict(decision: GateDecision, live_version: int) -> GateVerdict:
    test = decision.macro_f1
    return GateVerdict(
        promoted=decision.promote,
        reason=decision.reason,
        against=live_version,
        live=test.live if test else None,
        candidate=test.candidate if test else None,
        p_value=test.improvement_p_value if test else None,
        rows=decision.row_count,
    )


def _compute_source_accuracies(evidence: Evidence) -> list[SourceAccuracy]:
    paired, sources = evidence.outputs["sentiment"], evidence.groups["source"]
    groups = {str(source): paired.filter_rows(sources == source) for source in np.unique(sources)}
    return [
        SourceAccuracy(
            source=source,
            rows=len(group.labels),
            accuracy=np.mean(group.candidate == group.labels),
            live_accuracy=np.mean(group.live == group.labels),
        )
        for source, group in groups.items()
    ]


def _find_worst_errors(holdout: pa.Table, predictions: Predictions) -> list[Misclassification]:
    """Return the candidate's errors that give the true class the lowest probability."""
    labels = get_label_indices(holdout)
    is_error = (labels != NOT_SCORED) & (predictions.class_index != labels)
    errors = np.flatnonzero(predictions.is_scored & is_error)
    order = np.argsort(predictions.probabilities[errors, labels[errors]], kind="stable")
    return [
        Misclassification(
            review_id=holdout["id"][index].as_py(),
            label=Sentiment.from_index(labels[index]),
            probability=predictions.probability[index],
        )
        for index in errors[order[:_WORST_ERROR_COUNT]]
    ]
