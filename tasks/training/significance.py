"""A paired permutation test of the difference between two models on the same reviews."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import ClassIndices, Floats
from nightscore.models.metrics import (
    ConfusionMatrix,
    build_confusion_matrix,
)

_PERMUTATION_COUNT = 20_000

type Metric = Callable[[ConfusionMatrix], Floats]


@dataclass(frozen=True)
class PairedPredictions:
    """The true class index of each held-out review, and the index that each model predicted.

    A predicted index is `NOT_SCORED` where the model gave no score.
    """

    class_names: Sequence[str]
    labels: ClassIndices
    live: ClassIndices
    candidate: ClassIndices

    def filter_rows(self, mask: NDArray[np.bool_]) -> PairedPredictions:
        """Return the rows where `mask` is true."""
        return replace(
            self, labels=self.labels[mask], live=self.live[mask], candidate=self.candidate[mask]
        )

    def concatenate(self, other: PairedPredictions) -> PairedPredictions:
        """Return these rows followed by those of `other`."""
        return PairedPredictions(
            self.class_names,
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.live, other.live]),
            np.concatenate([self.candidate, other.candidate]),
        )


@dataclass(frozen=True)
class PermutationTest:
    """One metric of both models, with a one-sided p-value for each direction of the difference."""

    live: float
    candidate: float
    improvement_p_value: float
    regression_p_value: float


def run_permutation_test(compute_metric: Metric, predictions: PairedPredictions) -> PermutationTest:
    """Run a paired permutation test of the difference in one metric between the two models.

    Under the null hypothesis each review's two predictions are exchangeable. Reviews with the same
    label and predictions are equivalent, so one binomial draw gives the number of swaps among them,
    and the cost of the permutations does not grow with the row count.
    """
    class_count = len(predictions.class_names)
    live_matrix, candidate_matrix = (
        build_confusion_matrix(predictions.labels, predicted, class_count)
        for predicted in (predictions.live, predictions.candidate)
    )
    triples = np.stack([predictions.labels, predictions.live, predictions.candidate])
    (labels, live, candidate), row_counts = np.unique(
        triples[:, predictions.live != predictions.candidate], axis=1, return_counts=True
    )
    # The change in the candidate's matrix when one review of each triple is swapped.
    swap_changes = np.zeros((len(row_counts), *live_matrix.shape), np.int64)
    swap_changes[np.arange(len(row_counts)), labels, live] = 1
    swap_changes[np.arange(len(row_counts)), labels, candidate] = -1
    shape = (_PERMUTATION_COUNT, len(row_counts))
    changes = np.tensordot(
        np.random.default_rng(0).binomial(row_counts, 0.5, shape), swap_changes, 1
    )
    null_distribution = compute_metric(candidate_matrix + changes) - compute_metric(
        live_matrix - changes
    )
    live_score, candidate_score = map(float, map(compute_metric, (live_matrix, candidate_matrix)))
    excess = null_distribution - (candidate_score - live_score)
    return PermutationTest(
        live_score,
        candidate_score,
        # The margin counts ties that differ only by rounding.
        improvement_p_value=float(np.mean(excess >= -1e-12)),
        regression_p_value=float(np.mean(excess <= 1e-12)),
    )
