import numpy as np
import pytest
from scipy.stats import permutation_test
from sklearn.metrics import f1_score

from helpers.gate_simulation import measure_promotion_rates
from nightscore.models.metrics import compute_macro_f1
from nightscore.models.predictions import NOT_SCORED
from nightscore.tasks.training.gate import (
    Evidence,
    evaluate_gate,
)
from nightscore.tasks.training.significance import (
    PairedPredictions,
    run_permutation_test,
)

NEGATIVE, POSITIVE, NEUTRAL = range(3)
CLASS_NAMES = ["negative", "positive", "neutral"]


def build_evidence(predictions, sources=None, **other_outputs):
    groups = {} if sources is None else {"source": sources}
    return Evidence({"sentiment": predictions, **other_outputs}, groups)


def gate_sentiment(predictions, sources):
    return evaluate_gate(build_evidence(predictions, sources))


def build_predictions(row_count, live_error_count, candidate_error_count):
    """Return balanced rows, of which each model misclassifies the first."""
    indices = np.arange(row_count)
    labels = indices % 2
    return PairedPredictions(
        CLASS_NAMES[:2],
        labels,
        labels ^ (indices < live_error_count),
        labels ^ (indices < candidate_error_count),
    )


def run_gate(*groups):
    """Each group is (source, label, row count, live accuracy, candidate accuracy).

    An error predicts the next class.
    """
    sources, labels, row_counts, *accuracies = zip(*groups, strict=True)
    class_count = max(labels) + 1
    labels = np.repeat(labels, row_counts)
    quantiles = np.concatenate([np.arange(count) / count for count in row_counts])
    live, candidate = (
        np.where(quantiles < np.repeat(accuracy, row_counts), labels, (labels + 1) % class_count)
        for accuracy in accuracies
    )
    predictions = PairedPredictions(CLASS_NAMES[:class_count], labels, live, candidate)
    return gate_sentiment(predictions, np.repeat(sources, row_counts))


def test_gate_promotes_significant_improvement():
    decision = run_gate(("a", POSITIVE, 200, 0.8, 0.9), ("a", NEGATIVE, 200, 0.8, 0.9))
    assert decision.promote
    assert (decision.macro_f1.live, decision.macro_f1.candidate) == (0.8, 0.9)


@pytest.mark.parametrize("accuracy", [0.8, 0.81])
def test_gate_rejects_tie_and_insignificant_improvement(accuracy):
    decision = run_gate(("a", POSITIVE, 200, 0.8, accuracy), ("a", NEGATIVE, 200, 0.8, 0.8))
    assert not decision.promote and "Not significantly better:" in decision.reason


@pytest.mark.parametrize("live_accuracy", [0.9, 0.5])
def test_gate_rejects_majority_class_predictor(live_accuracy):
    groups = ("a", POSITIVE, 9200, live_accuracy, 1), ("a", NEGATIVE, 800, live_accuracy, 0)
    assert not run_gate(*groups).promote


def test_gate_promotes_fewer_errors_on_imbalanced_classes():
    # Balanced accuracy rises by only 1.5 points, but the errors fall from 304 to 184.
    assert run_gate(("a", POSITIVE, 1600, 0.84, 0.93), ("a", NEGATIVE, 400, 0.88, 0.82)).promote


def test_gate_rejects_regression_on_source_with_enough_rows():
    large = [("large", label, 2000, 0.8, 0.95) for label in (POSITIVE, NEGATIVE)]
    small = [("small", label, 50, 0.96, 0.7) for label in (POSITIVE, NEGATIVE)]
    decision = run_gate(*large, *small)
    assert not decision.promote and "source small, by 26.0 points" in decision.reason
    assert run_gate(*large, ("tiny", POSITIVE, 29, 1, 0)).promote


def test_gate_rejects_regression_on_class():
    decision = run_gate(("a", POSITIVE, 500, 0.6, 0.99), ("a", NEGATIVE, 500, 0.95, 0.8))
    assert not decision.promote and "negative reviews" in decision.reason


def test_gate_requires_minimum_rows_per_class():
    decision = run_gate(("a", POSITIVE, 500, 0.1, 1), ("a", NEGATIVE, 9, 0.1, 1))
    assert not decision.promote and "has 9 negative and 500 positive" in decision.reason


def test_gate_rejects_random_candidate_when_live_model_scores_nothing():
    labels = np.repeat([NEGATIVE, POSITIVE], 100)
    candidate = np.where(np.arange(200) % 100 < 52, labels, 1 - labels)
    predictions = PairedPredictions(CLASS_NAMES[:2], labels, np.full(200, NOT_SCORED), candidate)
    decision = gate_sentiment(predictions, np.full(200, "a"))
    assert not decision.promote and "than chance" in decision.reason


def test_unscored_review_is_not_false_positive_of_other_class():
    labels = np.repeat([NEGATIVE, POSITIVE], 50)
    live = np.where(np.arange(100) < 20, NOT_SCORED, labels)
    predictions = PairedPredictions(CLASS_NAMES[:2], labels, live, labels)
    actual = gate_sentiment(predictions, np.full(100, "a")).macro_f1.live
    assert actual == f1_score(labels, live, labels=[0, 1], average="macro") == 0.875


def test_gate_applies_every_rule_to_three_classes():
    def run_three_class_gate(live_accuracies, candidate_accuracies):
        sources, labels, row_counts = "aaa", range(3), [500, 300, 200]
        columns = (sources, labels, row_counts, live_accuracies, candidate_accuracies)
        return run_gate(*zip(*columns, strict=True))

    decision = run_three_class_gate([0.7, 1, 1], [1, 1, 1])
    assert decision.promote and decision.macro_f1.live == pytest.approx(0.875, abs=1e-3)
    assert "worse on neutral reviews" in run_three_class_gate([0.5, 0.5, 1], [1, 1, 0.8]).reason
    assert "than chance" in run_three_class_gate([0.1] * 3, [0.35] * 3).reason
    assert run_three_class_gate([0.1] * 3, [0.45] * 3).promote


def test_three_class_p_values_match_exact_permutation_test():
    labels = np.repeat(range(3), [6, 4, 2])
    live = np.array([0, 0, 1, 1, 2, NOT_SCORED, 1, 0, NOT_SCORED, 1, 0, 2])
    candidate = np.array([0, 0, 0, 0, 1, 0, 1, 1, 1, 2, 2, NOT_SCORED])
    differs = live != candidate

    def compute_gain(*differing_predictions):
        rows = np.tile(live, (2, 1))
        rows[:, differs] = differing_predictions
        return np.diff([f1_score(labels, row, labels=range(3), average="macro") for row in rows])[0]

    expected = permutation_test(
        (live[differs], candidate[differs]),
        compute_gain,
        permutation_type="samples",
        alternative="greater",
    )
    predictions = PairedPredictions(CLASS_NAMES, labels, live, candidate)
    actual = run_permutation_test(compute_macro_f1, predictions)
    assert actual.candidate - actual.live == pytest.approx(expected.statistic)
    assert actual.improvement_p_value == pytest.approx(expected.pvalue, abs=0.01)
    regression_p_value = np.mean(expected.null_distribution <= expected.statistic + 1e-12)
    assert actual.regression_p_value == pytest.approx(regression_p_value, abs=0.01)


def test_false_promotion_rate_is_within_significance_level():
    rng = np.random.default_rng(1)
    labels, sources = (rng.random(1000) < 0.9).astype(int), np.full(1000, "a")
    promotion_count = 0
    for _ in range(200):
        live, candidate = np.where(rng.random((2, 1000)) < 0.85, labels, 1 - labels)
        predictions = PairedPredictions(CLASS_NAMES[:2], labels, live, candidate)
        promotion_count += gate_sentiment(predictions, sources).promote
    assert promotion_count <= 16


def test_gate_rejects_regression_on_language():
    predictions = build_predictions(1000, 200, 0).concatenate(build_predictions(60, 0, 20))
    languages = np.repeat(["zh", "de"], [1000, 60])
    decision = evaluate_gate(Evidence({"sentiment": predictions}, {"language": languages}))
    assert not decision.promote and "worse on language de" in decision.reason


@pytest.mark.parametrize("output", ["tone", "topic"])
def test_gain_on_tones_or_topics_promotes_unless_sentiment_falls(output):
    gain = {output: build_predictions(40, 15, 2)}
    assert evaluate_gate(build_evidence(build_predictions(200, 20, 20), **gain)).promote
    assert not evaluate_gate(build_evidence(build_predictions(200, 20, 24), **gain)).promote
    loss = {output: build_predictions(40, 2, 15)}
    decision = evaluate_gate(build_evidence(build_predictions(200, 50, 5), **loss))
    assert not decision.promote and f"worse on {output} labels" in decision.reason


def test_cross_validation_promotes_gain_that_holdout_cannot_show():
    holdout = build_evidence(build_predictions(100, 15, 12))
    assert not evaluate_gate(holdout).promote
    decision = evaluate_gate(holdout, lambda: build_evidence(build_predictions(800, 120, 96)))
    assert decision.promote and decision.row_count == 900


@pytest.mark.parametrize(("candidate_error_count", "expected"), [(16, False), (0, True)])
def test_loss_or_clear_gain_on_holdout_skips_cross_validation(candidate_error_count, expected):
    holdout = build_evidence(build_predictions(100, 15, candidate_error_count))
    assert evaluate_gate(holdout, lambda: pytest.fail("cross-validated")).promote == expected


def test_cross_validation_adds_power_but_no_false_promotions(monkeypatch):
    monkeypatch.setattr("nightscore.tasks.training.significance._PERMUTATION_COUNT", 2000)
    holdout_rate, pooled_rate = measure_promotion_rates(150, 1500, live_angle_ratio=1)
    assert pooled_rate <= holdout_rate <= 0.05
    holdout_rate, pooled_rate = measure_promotion_rates(30, 1500, live_angle_ratio=3)
    assert pooled_rate > holdout_rate + 0.3
