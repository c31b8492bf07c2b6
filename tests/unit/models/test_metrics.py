import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics
from sklearn.calibration import calibration_curve

from nightscore.models import metrics
from nightscore.models.metrics import compute_metrics, compute_wilson_interval
from nightscore.models.predictions import NOT_SCORED, Predictions


def build_predictions(probabilities):
    """Build predictions from class probabilities. A row of NaN is unscored."""
    is_scored = ~np.isnan(probabilities[:, 0])
    zeros = np.zeros(len(probabilities))
    return Predictions(
        status=np.where(is_scored, "scored", "unsupported_language"),
        probabilities=probabilities,
        class_index=np.where(is_scored, probabilities.argmax(axis=1), NOT_SCORED),
        uncertain=probabilities.max(axis=1) < 0.7,
        unknown_fraction=zeros,
        word_count=zeros,
        # The sentiment metrics read no other output.
        **dict.fromkeys(("language", "tone_index", "stars", "topic_mask")),
        **dict.fromkeys(("topic_probabilities", "passages")),
    )


def build_binary_predictions(positive_probabilities):
    positive = np.array(positive_probabilities, float)
    return build_predictions(np.column_stack([1 - positive, positive]))


def test_unscored_review_counts_as_error():
    actual = compute_metrics(
        [1, 1, 1, 0, 0], build_binary_predictions([0.9, 0.9, 0.4, 0.1, np.nan])
    )
    assert actual.accuracy == 3 / 5
    assert (actual.sensitivity, actual.specificity) == (2 / 3, 1 / 2)
    assert actual.balanced_accuracy == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert (actual.precision, actual.auc, actual.coverage) == (1, 1, 4 / 5)
    assert (actual.accuracy_without_uncertain, actual.coverage_without_uncertain) == (1, 3 / 5)
    assert actual.ece == pytest.approx((0.1 + 0.1 + 0.6 + 0.1) / 4)
    assert actual.confusion.model_dump() == {
        "true_positive": 2,
        "false_positive": 0,
        "true_negative": 1,
        "false_negative": 1,
        "declined": 1,
    }


@pytest.mark.parametrize(
    ("labels", "probabilities"), [([], []), ([1, 1], [1.0, 0.2]), ([1, 0], [np.nan, np.nan])]
)
def test_undefined_metric_is_none(labels, probabilities):
    actual = compute_metrics(labels, build_binary_predictions(probabilities))
    assert json.loads(json.dumps(actual.model_dump(), allow_nan=False))["auc"] is None


@pytest.mark.parametrize("class_count", [2, 3, 4])
def test_stacked_confusion_matrices_match_scikit_learn(class_count):
    rng, classes = np.random.default_rng(0), list(range(class_count))
    labels = rng.choice(class_count, 300, p=rng.dirichlet([5] * class_count))
    errors = rng.integers(NOT_SCORED, class_count, (5, 300))
    samples = np.where(rng.random((5, 300)) < 0.6, labels, errors)
    matrices = np.stack([metrics.build_confusion_matrix(labels, p, class_count) for p in samples])
    assert matrices[:, :, NOT_SCORED].sum() == (samples == NOT_SCORED).sum() > 0
    for index, predicted in enumerate(samples):
        precisions, recalls, f1_scores, _ = sklearn_metrics.precision_recall_fscore_support(
            labels, predicted, labels=classes, average=None
        )
        for compute_metric, expected in {
            metrics.compute_accuracy: sklearn_metrics.accuracy_score(labels, predicted),
            metrics.compute_precisions: precisions,
            metrics.compute_recalls: recalls,
            metrics.compute_balanced_accuracy: recalls.mean(),
            metrics.compute_macro_f1: f1_scores.mean(),
        }.items():
            assert compute_metric(matrices)[index] == pytest.approx(expected)


def test_three_class_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.5, 0.5, 0.5], 2000)
    labels = rng.multinomial(1, probabilities).argmax(axis=1)
    predicted, is_positive = probabilities.argmax(axis=1), labels == 1
    actual = compute_metrics(labels, build_predictions(probabilities))
    expected = {
        "accuracy": sklearn_metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(labels, predicted),
        "precision": sklearn_metrics.precision_score(is_positive, predicted == 1),
        "sensitivity": sklearn_metrics.recall_score(is_positive, predicted == 1),
        "specificity": sklearn_metrics.recall_score(~is_positive, predicted != 1),
        "auc": sklearn_metrics.roc_auc_score(is_positive, probabilities[:, 1]),
    }
    assert actual.model_dump(include=set(expected)) == pytest.approx(expected)
    assert 50 < len(actual.roc) <= 100
    curve = [(point.share_positive, point.probability) for point in actual.calibration]
    expected_curve = calibration_curve(
        is_positive, probabilities[:, 1], n_bins=10, strategy="uniform"
    )
    np.testing.assert_allclose(np.transpose(curve), expected_curve)


def test_wilson_interval_matches_published_values():
    # Newcombe, "Two-sided confidence intervals for the single proportion", 1998, and an empty case.
    low, high = compute_wilson_interval([81, 15, 0, 1, 0], [263, 148, 20, 29, 0])
    assert low == pytest.approx([0.2553, 0.0624, 0, 0.0061, 0], abs=1e-4)
    assert high == pytest.approx([0.3662, 0.1605, 0.1611, 0.1718, 1], abs=1e-4)


def test_scoring_worker_does_not_import_metrics_libraries():
    code = (
        "import sys, nightscore.tasks.scoring.model_worker, nightscore.models.loading;"
        "print([name for name in ('sklearn', 'scipy.stats') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
