"""Trains and registers a candidate model."""

from collections.abc import Callable
from dataclasses import dataclass

from nightscore.models.class_counts import MIN_ROWS_TO_FIT, count_classes, describe_label_shortage
from nightscore.models.model import Model
from nightscore.models.training import TrainedModel, train_model
from nightscore.sql.database import Database
from nightscore.sql.multirange import format_multirange
from nightscore.sql.transaction import Lock
from nightscore.tasks import registry
from nightscore.tasks.training.datasets import (
    TrainingSample,
    fetch_training_sample,
    get_label_indices,
)


@dataclass(frozen=True)
class Candidate:
    """A registered model, and the sample and function with which it was trained."""

    version: int
    sample: TrainingSample
    train: Callable[[TrainingSample], TrainedModel]


def train_candidate(
    database: Database,
    run_id: int,
    live_version: int,
    live_model: Model,
    architecture: str | None,
    from_scratch: bool,
) -> Candidate | None:
    """Train and register a model. Return None if the train split lacks a class."""
    settings = database.settings
    default_architecture = settings.architecture or live_model.architecture
    architecture = architecture or default_architecture
    parent_version = (
        None if from_scratch or architecture != live_model.architecture else live_version
    )
    with database.transaction() as transaction:
        # Until the reservation is committed, an erasure could not name this model.
        transaction.acquire_lock(Lock.SCORING, shared=True)
        transaction.execute("training.mark_labels_attempted", run_id=run_id)
        sample = fetch_training_sample(transaction)
        if not has_every_class(sample):
            return None
        review_ids = format_multirange(sample.get_review_ids())
        version = registry.reserve_version(transaction, run_id, parent_version, review_ids)

    def train(rows: TrainingSample) -> TrainedModel:
        return train_model(
            rows.to_training_data(),
            architecture=architecture,
            parent=None if from_scratch else live_model,
            settings=settings.training if architecture == default_architecture else None,
        )

    trained = train(sample)
    with database.transaction() as transaction:
        registry.register_model(
            transaction,
            trained.model.to_bytes(),
            "trained",
            reserved_version=version,
            run_id=run_id,
            parent_version=live_version if trained.parent is live_model else None,
            label_counts={
                "train": count_classes(get_label_indices(sample.train)),
                "validation": count_classes(get_label_indices(sample.validation)),
                "unlabelled": len(sample.unlabelled),
            },
            learning_curve=trained.learning_curve,
        )
    return Candidate(version, sample, train)


def has_every_class(sample: TrainingSample) -> bool:
    """Return whether the train split has enough reviews of each class to fit a model."""
    class_counts = count_classes(get_label_indices(sample.train))
    return not describe_label_shortage(class_counts, MIN_ROWS_TO_FIT, "the train split")
