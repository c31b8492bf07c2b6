"""Simulates the gate on linear classifiers of Gaussian features, whose true accuracy is known."""

import numpy as np

from nightscore.tasks.training.gate import Evidence, evaluate_gate
from nightscore.tasks.training.significance import (
    PairedPredictions,
)

FEATURE_COUNT = 20
LABEL_NOISE = 0.5


def simulate_attempt(rng, label_count, live_angle_ratio):
    """Return whether one candidate is promoted by the holdout alone, and with cross-validation.

    A classifier's true accuracy falls with its angle to the first feature, which determines the
    label. The live model's angle is `live_angle_ratio` times the candidate's, so at 1 they are
    equally accurate and every promotion is false.
    """
    features = rng.normal(size=(label_count, FEATURE_COUNT))
    labels = (features[:, 0] + LABEL_NOISE * rng.normal(size=label_count) > 0).astype(np.int64)
    buckets, folds = rng.integers(100, size=label_count), rng.integers(3, size=label_count)
    is_holdout, is_train = buckets < 10, buckets >= 18

    def fit_weights(mask):
        return np.linalg.lstsq(features[mask], 2.0 * labels[mask] - 1)[0]

    candidate = fit_weights(is_train)
    angle = live_angle_ratio * np.arccos(candidate[0] / np.linalg.norm(candidate))
    direction = rng.normal(size=FEATURE_COUNT - 1)
    live = np.append(np.cos(angle), np.sin(angle) * direction / np.linalg.norm(direction))

    def collect_evidence(weights, mask):
        predicted = ((features[mask] @ model > 0).astype(np.int64) for model in (live, weights))
        paired = PairedPredictions(["negative", "positive"], labels[mask], *predicted)
        return Evidence({"sentiment": paired}, {})

    def cross_validate():
        first, second, third = (
            collect_evidence(fit_weights(is_train & (folds != fold)), is_train & (folds == fold))
            for fold in range(3)
        )
        return first.concatenate(second).concatenate(third)

    holdout = collect_evidence(candidate, is_holdout)
    return evaluate_gate(holdout).promote, evaluate_gate(holdout, cross_validate).promote


def measure_promotion_rates(attempt_count, label_count, live_angle_ratio):
    """Return the promotion rate of the holdout alone, and that with cross-validation."""
    rng = np.random.default_rng(0)
    attempts = [simulate_attempt(rng, label_count, live_angle_ratio) for _ in range(attempt_count)]
    return np.mean(attempts, axis=0)
