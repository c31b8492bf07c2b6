"""The data split on which a comparison trains and ranks architectures.

Rows are assigned by `split_hash`, so duplicates of a text stay together. The gate's holdout is
excluded even from a file, because its reviews may be in the database or be loaded later.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nightscore.errors import InputError
from nightscore.models.class_counts import (
    MIN_ROWS_TO_COMPARE,
    count_classes,
    describe_label_shortage,
)
from nightscore.models.training import MAX_LABELLED_ROWS
from nightscore.sql.database import Database
from nightscore.tasks.training.datasets import (
    SPLIT_BUCKET_COUNT,
    TEST_BUCKET_COUNT,
    TrainingSample,
    fetch_training_sample,
    get_label_indices,
    get_split_hashes,
    get_split_mask,
    split_folds,
)

_TEST_BUCKETS = range(2)
_COLUMNS = ["title", "text", "product", "label", "rating_share", "split_hash"]


@dataclass(frozen=True)
class ComparisonSplit:
    """A training sample, and test rows that training, calibration and tuning never read."""

    sample: TrainingSample
    test: pa.Table

    def create_folds(self) -> list[ComparisonSplit]:
        """Split the training rows for cross-validation, so that each is in one test set."""
        return [_hold_out_rows(self.sample, rows) for rows in split_folds(self.sample.train)]


def split_database(database: Database, max_rows: int | None = None) -> ComparisonSplit:
    """Split at most `max_rows` labelled and `max_rows` unlabelled reviews of the database."""
    with database.transaction() as transaction:
        sample = fetch_training_sample(transaction)
    labelled = pa.concat_tables([sample.train, sample.validation])
    return _split_rows(_limit_rows(labelled, max_rows), _limit_rows(sample.unlabelled, max_rows))


def split_file(batches: Iterable[pa.Table], max_rows: int | None = None) -> ComparisonSplit:
    """Split at most `max_rows` of the rows from `read_labelled_rows`, in bounded memory."""
    selected: list[pa.Table] = []
    for batch in batches:
        batch = batch.select(_COLUMNS).filter(batch["label"].is_valid())
        eligible = batch.filter(~get_split_mask(batch, "holdout"))
        selected = [_limit_rows(pa.concat_tables([*selected, eligible]), max_rows)]
    return _split_rows(selected[0], selected[0].schema.empty_table())


def _split_rows(labelled: pa.Table, unlabelled: pa.Table) -> ComparisonSplit:
    train = labelled.filter(get_split_mask(labelled, "train"))
    validation = labelled.filter(get_split_mask(labelled, "validation"))
    sample = TrainingSample(train, validation, unlabelled)
    buckets = get_split_hashes(train) // SPLIT_BUCKET_COUNT % TEST_BUCKET_COUNT
    return _hold_out_rows(sample, train.filter(np.isin(buckets, _TEST_BUCKETS)))


def _hold_out_rows(sample: TrainingSample, test: pa.Table) -> ComparisonSplit:
    """Remove the rows of `test` and their duplicates, labelled or not, from the sample."""
    sample = sample.drop_texts(get_split_hashes(test))
    # Duplicates with the same label count once, because they are not independent observations.
    keys = np.column_stack([get_split_hashes(test), get_label_indices(test)])
    test = test.take(np.unique(keys, axis=0, return_index=True)[1])
    for name, rows in (("the training set", sample.train), ("the test set", test)):
        class_counts = count_classes(get_label_indices(rows))
        if message := describe_label_shortage(class_counts, MIN_ROWS_TO_COMPARE, name):
            raise InputError(
                f"{message} Pass a file with at least 100 labelled reviews, or ingest one."
            )
    return ComparisonSplit(sample, test)


def _limit_rows(rows: pa.Table, max_rows: int | None) -> pa.Table:
    """Return the first `max_rows` rows in hash order, which is pseudo-random and deterministic."""
    order = np.argsort(get_split_hashes(rows), kind="stable")
    return rows.take(order[: max_rows or MAX_LABELLED_ROWS])
