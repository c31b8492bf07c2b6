"""Classification metrics, derived from a confusion matrix with any number of classes.

A confusion matrix has a row for each true class, a column for each predicted class, and a last
column for unscored reviews, which the index `NOT_SCORED` selects. The functions that take one also
take a stack of them, which the gate's permutation test needs and scikit-learn does not offer.

The scoring worker must not import this module: scikit-learn and SciPy would slow its start.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binned_statistic, binomtest
from sklearn.metrics import auc, confusion_matrix, roc_curve

from nightscore.models.architecture import ClassIndices, Floats
from nightscore.models.predictions import NOT_SCORED, Predictions
from nightscore.results.training import CalibrationBin, ConfusionCounts, Metrics, RocPoint
from nightscore.sentiment import Sentiment

# Shape (..., class_count, class_count + 1).
type ConfusionMatrix = NDArray[np.int64]

_CALIBRATION_BIN_COUNT = 10
_MAX_ROC_POINTS = 100


def build_confusion_matrix(
    labels: ClassIndices, predicted: ClassIndices, class_count: int
) -> ConfusionMatrix:
    """Count the rows for each pair of a true class index and a predicted class index."""
    if not len(labels):
        return np.zeros((class_count, class_count + 1), np.int64)
    square = confusion_matrix(labels, predicted, labels=[*range(class_count), NOT_SCORED])
    return np.asarray(square[:-1], np.int64)


def compute_accuracy(matrix: ConfusionMatrix) -> Floats:
    """Return the fraction of rows that are predicted correctly, or NaN without rows."""
    return _divide(_get_diagonal(matrix).sum(axis=-1), matrix.sum(axis=(-2, -1)))


def compute_recalls(matrix: ConfusionMatrix) -> Floats:
    """Return the recall of each class, or NaN for a class without rows."""
    return _divide(_get_diagonal(matrix), matrix.sum(axis=-1))


def compute_precisions(matrix: ConfusionMatrix) -> Floats:
    """Return the precision of each class, or NaN for a class that is never predicted."""
    return _divide(_get_diagonal(matrix), matrix.sum(axis=-2)[..., :-1])


def compute_balanced_accuracy(matrix: ConfusionMatrix) -> Floats:
    """Return the mean recall of the classes that have rows."""
    return np.asarray(np.nanmean(compute_recalls(matrix), axis=-1))


def compute_f1_scores(matrix: ConfusionMatrix) -> Floats:
    """Return the F1 score of each class, or NaN for a class without rows or predictions.

    An unscored review is a false negative of its true class and a false positive of no class.
    """
    totals = matrix.sum(axis=-1) + matrix.sum(axis=-2)[..., :-1]
    return _divide(2 * _get_diagonal(matrix), totals)


def compute_macro_f1(matrix: ConfusionMatrix) -> Floats:
    """Return the mean F1 score of the classes that have rows or predictions."""
    return np.asarray(np.nanmean(compute_f1_scores(matrix), axis=-1))


def compute_metrics(labels: ArrayLike, predictions: Predictions) -> Metrics:
    """Compare predictions with their labels.

    The accuracies cover all classes. The other metrics are for the positive class against the rest.

    Args:
        labels: Each review's class index. Booleans are converted, True to positive. A review
            whose label is NOT_SCORED is ignored.
        predictions: A model's predictions for the same reviews.
    """
    labels, predicted = np.asarray(labels, np.int64), predictions.class_index
    class_count = predictions.probabilities.shape[1]
    has_label = labels != NOT_SCORED
    labels, predicted = labels[has_label], predicted[has_label]
    is_scored = predictions.is_scored[has_label]
    is_confident = is_scored & ~predictions.uncertain[has_label]
    matrix = build_confusion_matrix(labels, predicted, class_count)
    confident_matrix = build_confusion_matrix(
        labels[is_confident], predicted[is_confident], class_count
    )
    positive_index = Sentiment.POSITIVE.class_index
    binary_labels = (labels == positive_index).astype(np.int64)
    binary_predicted = np.where(is_scored, predicted == positive_index, NOT_SCORED)
    binary_matrix = build_confusion_matrix(binary_labels, binary_predicted, 2)
    (true_negative, false_positive), (false_negative, true_positive) = binary_matrix[:, :-1]
    specificity, sensitivity = compute_recalls(binary_matrix)
    scored_labels, probabilities = (
        binary_labels[is_scored],
        predictions.probability[has_label][is_scored],
    )
    area_under_curve, roc = _compute_roc(scored_labels, probabilities)
    calibration_error, calibration = _compute_calibration(scored_labels, probabilities)
    return Metrics(
        rows=len(labels),
        accuracy=_to_optional_float(compute_accuracy(matrix)),
        balanced_accuracy=_to_optional_float(compute_recalls(matrix).mean()),
        sensitivity=_to_optional_float(sensitivity),
        specificity=_to_optional_float(specificity),
        precision=_to_optional_float(compute_precisions(matrix)[positive_index]),
        coverage=_to_optional_float(_divide(is_scored.sum(), len(labels))),
        accuracy_without_uncertain=_to_optional_float(compute_accuracy(confident_matrix)),
        coverage_without_uncertain=_to_optional_float(_divide(is_confident.sum(), len(labels))),
        confusion=ConfusionCounts(
            true_positive=true_positive,
            false_positive=false_positive,
            true_negative=true_negative,
            false_negative=false_negative,
            declined=int(matrix[:, NOT_SCORED].sum()),
        ),
        auc=area_under_curve,
        roc=roc,
        ece=calibration_error,
        calibration=calibration,
    )


def compute_wilson_interval(success_count: ArrayLike, total: ArrayLike) -> tuple[Floats, Floats]:
    """Return the 95% Wilson interval of a proportion, elementwise. For `total` 0 it is (0, 1)."""
    test = binomtest(np.asarray(success_count, np.int64), np.asarray(total, np.int64))
    low, high = test.proportion_ci(method="wilson")
    return np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)


def _get_diagonal(matrix: ConfusionMatrix) -> NDArray[np.int64]:
    return matrix.diagonal(axis1=-2, axis2=-1)


def _divide(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide elementwise, giving NaN for 0 / 0 without a warning."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(numerator, denominator))


def _to_optional_float(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def _compute_roc(
    labels: ClassIndices, probabilities: Floats
) -> tuple[float | None, list[RocPoint]]:
    """Return the area under the ROC curve, and at most `_MAX_ROC_POINTS` of its points."""
    if labels.all() or not labels.any():
        return None, []
    false_rates, true_rates, _ = roc_curve(labels, probabilities)
    indices = np.unique(np.linspace(0, len(false_rates) - 1, _MAX_ROC_POINTS).round().astype(int))
    points = [
        RocPoint(false_positive_rate=false_rates[index], true_positive_rate=true_rates[index])
        for index in indices
    ]
    return float(auc(false_rates, true_rates)), points


def _compute_calibration(
    labels: ClassIndices, probabilities: Floats
) -> tuple[float | None, list[CalibrationBin]]:
    """Return the expected calibration error, and the non-empty equal-width bins.

    scikit-learn's `calibration_curve` omits the bins' row counts, which the error is weighted by.
    """
    if not len(labels):
        return None, []
    means, _, bin_numbers = binned_statistic(
        probabilities, [probabilities, labels], bins=_CALIBRATION_BIN_COUNT, range=(0, 1)
    )
    occupied_numbers, row_counts = np.unique(bin_numbers, return_counts=True)
    predicted, observed = means[:, occupied_numbers - 1]
    bins = [
        CalibrationBin(rows=row_count, probability=probability, share_positive=fraction)
        for row_count, probability, fraction in zip(row_counts, predicted, observed, strict=True)
    ]
    return float(np.average(abs(predicted - observed), weights=row_counts)), bins
