"""Samples of stored reviews for training and evaluation, and the rule that splits them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightscore.models.architecture import Annotations, Examples, TrainingData
from nightscore.models.predictions import NOT_SCORED
from nightscore.models.training import MAX_LABELLED_ROWS, MAX_UNLABELLED_ROWS
from nightscore.sentiment import TOPIC_LABELS, Tone
from nightscore.sql.transaction import Transaction
from nightscore.tasks.model_input import get_model_text

type SplitName = Literal["holdout", "validation", "train"]

# The digits of `split_hash`, from the lowest: its split bucket, its test bucket, and its fold.
SPLIT_BUCKET_COUNT = 100
TEST_BUCKET_COUNT = 10
_FOLD_COUNT = 3
# The SQL function `side`, for rows that are not in a database. A test checks that they agree.
_SPLIT_BUCKETS = {"holdout": range(10), "validation": range(10, 18), "train": range(18, 100)}
_SAMPLE_SCHEMA = pa.schema(
    dict.fromkeys(("id", "split_hash"), pa.int64())
    | dict.fromkeys(("source", "title", "text", "product"), pa.string())
    | {"label": pa.bool_(), "rating_share": pa.float64()}
)
_ANNOTATED_SCHEMA = pa.unify_schemas(
    [
        _SAMPLE_SCHEMA,
        pa.schema(
            {"tone": pa.string()}
            | dict.fromkeys(("excludes_neutral", "excludes_mixed"), pa.bool_())
            | {"topic_corrections": pa.string()}
        ),
    ]
)
_MAX_VALIDATION_ROWS = 10_000
_MAX_ANNOTATED_ROWS = 50_000
_MAX_EVALUATION_ROWS = 50_000
_MAX_SAMPLE_BYTES = 500_000_000


@dataclass(frozen=True)
class TrainingSample:
    """The reviews that one training run reads.

    `annotated` holds those with a neutral or mixed tone or a topic correction, but no `label`.
    """

    train: pa.Table
    validation: pa.Table
    unlabelled: pa.Table
    annotated: pa.Table = field(default_factory=_ANNOTATED_SCHEMA.empty_table)

    def to_training_data(self) -> TrainingData:
        """Convert the tables to the input of `train_model`."""
        annotations = Annotations.create_empty()
        # The rows of a compared file have only binary labels.
        if self.train.schema == self.annotated.schema:
            annotations = get_annotations(pa.concat_tables([self.train, self.annotated]))
        return TrainingData(
            _to_examples(self.train),
            _to_examples(self.validation),
            get_model_text(self.unlabelled),
            annotations,
        )

    def get_review_ids(self) -> NDArray[np.int64]:
        """Return the id of every review in the sample."""
        return np.concatenate([table["id"].to_numpy() for table in vars(self).values()])

    def drop_texts(self, split_hashes: NDArray[np.int64]) -> TrainingSample:
        """Return the sample without the reviews that have one of `split_hashes`."""
        return TrainingSample(
            *(
                table.filter(~np.isin(get_split_hashes(table), split_hashes))
                for table in vars(self).values()
            )
        )


def fetch_sample(transaction: Transaction, query_name: str, **parameters: Any) -> pa.Table:
    """Return the reviews that a sampling query in training.sql selects."""
    batches = transaction.stream_tables(query_name, _SAMPLE_SCHEMA, **parameters)
    return pa.concat_tables([_SAMPLE_SCHEMA.empty_table(), *batches])


def fetch_training_sample(transaction: Transaction) -> TrainingSample:
    """Return the reviews to train on.

    Unlabelled reviews of the holdout split are excluded too, since they may be labelled later.
    """
    fetch_rows = partial(_fetch_splits, transaction)
    return TrainingSample(
        fetch_rows(["train"], ["labelled"], MAX_LABELLED_ROWS),
        fetch_rows(["validation"], ["labelled"], _MAX_VALIDATION_ROWS, is_distinct=True),
        fetch_rows(["train"], ["unlabelled"], MAX_UNLABELLED_ROWS),
        fetch_rows(["train", "validation"], ["annotated"], _MAX_ANNOTATED_ROWS),
    )


def fetch_evaluation_sample(
    transaction: Transaction, splits: list[SplitName], model_versions: list[int]
) -> pa.Table:
    """Return distinct reviews of `splits` with any label, on which to compare `model_versions`.

    A review is excluded if one of those models or an ancestor was trained on it or on a duplicate.
    In the holdout that happens if an edit or a migration has changed its `split_hash`.
    """
    return _fetch_splits(
        transaction,
        splits,
        ["labelled", "annotated"],
        _MAX_EVALUATION_ROWS,
        is_distinct=True,
        unseen_by=model_versions,
    )


def get_split_hashes(rows: pa.Table) -> NDArray[np.int64]:
    """Return the `split_hash` column."""
    return np.asarray(rows["split_hash"].to_numpy(), np.int64)


def get_split_mask(rows: pa.Table, split: SplitName) -> NDArray[np.bool_]:
    """Return whether each row belongs to `split`."""
    return np.isin(get_split_hashes(rows) % SPLIT_BUCKET_COUNT, _SPLIT_BUCKETS[split])


def split_folds(rows: pa.Table) -> list[pa.Table]:
    """Divide rows into the folds of a cross-validation. Duplicates of a text stay together."""
    folds = get_split_hashes(rows) // (SPLIT_BUCKET_COUNT * TEST_BUCKET_COUNT) % _FOLD_COUNT
    return [rows.filter(folds == fold) for fold in range(_FOLD_COUNT)]


def get_label_indices(rows: pa.Table) -> NDArray[np.int64]:
    """Return the index in `Sentiment` of each row's label, or NOT_SCORED where it has none."""
    return np.asarray(rows["label"].cast(pa.int64()).fill_null(NOT_SCORED).to_numpy())


def get_tone_indices(tone_names: pa.ChunkedArray) -> NDArray[np.int64]:
    """Return the index in `Tone` of each name, or NOT_SCORED for a null."""
    indices = pc.index_in(tone_names, pa.array([tone.value for tone in Tone]))
    return np.asarray(indices.fill_null(NOT_SCORED).to_numpy(), np.int64)


def get_annotations(rows: pa.Table) -> Annotations:
    """Return the tone labels and topic corrections of stored reviews.

    A positive or negative label is a tone label only if it excludes the neutral or the mixed tone.
    """
    tones = get_tone_indices(rows["tone"])
    optional_tones = [list(Tone).index(tone) for tone in (Tone.NEUTRAL, Tone.MIXED)]
    is_excluded = np.ones((len(rows), len(Tone)), np.bool_)
    is_excluded[:, optional_tones] = np.isin(tones, optional_tones)[:, None] | np.column_stack(
        [rows["excludes_neutral"].to_numpy(), rows["excludes_mixed"].to_numpy()]
    )
    tones = np.where(is_excluded[:, optional_tones].any(axis=1), tones, NOT_SCORED)
    is_excluded &= (tones[:, None] != NOT_SCORED) & (tones[:, None] != np.arange(len(Tone)))
    columns = {label: column for column, label in enumerate(TOPIC_LABELS)}
    topics = np.full((len(rows), len(columns)), -1, np.int8)
    for index, corrections in enumerate(rows["topic_corrections"].to_pylist()):
        for topic, sentiment, is_present in json.loads(corrections or "[]"):
            # A user's own topic is no output of the model.
            if (topic, sentiment) in columns:
                topics[index, columns[topic, sentiment]] = is_present
    return Annotations(get_model_text(rows), tones, is_excluded, topics)


def _to_examples(rows: pa.Table) -> Examples:
    return Examples(get_model_text(rows), get_label_indices(rows), rows["rating_share"].to_numpy())


def _fetch_splits(
    transaction: Transaction,
    splits: list[SplitName],
    kinds: list[Literal["labelled", "annotated", "unlabelled"]],
    max_rows: int,
    *,
    is_distinct: bool = False,
    unseen_by: Sequence[int] = (),
) -> pa.Table:
    batches = transaction.stream_tables(
        "training.sample_splits",
        _ANNOTATED_SCHEMA,
        splits=splits,
        kinds=kinds,
        is_distinct=is_distinct,
        unseen_by=list(unseen_by),
        max_rows=max_rows,
        max_bytes=_MAX_SAMPLE_BYTES,
    )
    return pa.concat_tables([_ANNOTATED_SCHEMA.empty_table(), *batches])
