import numpy as np
import pytest
from scipy.special import expit

from nightscore.models.calibration import Calibration, fit_blend


def generate_log_odds(prior_log_odds, row_count=40_000):
    """Return labels, and log-odds that are exact for balanced classes."""
    rng = np.random.default_rng(0)
    is_positive = rng.random(row_count) < expit(prior_log_odds)
    return is_positive, np.where(is_positive, 4, -4) + rng.normal(0, 8**0.5, row_count)


@pytest.mark.parametrize("prior_log_odds", [0, 2.2, -2.2])
def test_fit_recovers_true_log_odds_from_overconfident_classifier(prior_log_odds):
    is_positive, log_odds = generate_log_odds(prior_log_odds)
    distorted = 3 * log_odds + 2

    actual = Calibration.fit(distorted, is_positive).apply(distorted)

    np.testing.assert_allclose(expit(actual), expit(log_odds + prior_log_odds), atol=0.02)


@pytest.mark.parametrize("prior_log_odds", [2.2, -2.2])
def test_prior_raises_minority_recall_at_small_cost_in_accuracy(prior_log_odds):
    is_positive, log_odds = generate_log_odds(prior_log_odds)
    is_minority = is_positive == (prior_log_odds < 0)

    calibrations = [Calibration.fit(log_odds, is_positive, prior) for prior in (0, prior_log_odds)]
    correct_without_prior, correct_with_prior = (
        (expit(calibration.apply(log_odds)) >= calibration.threshold) == is_positive
        for calibration in calibrations
    )

    np.testing.assert_array_equal(*(calibration.apply(log_odds) for calibration in calibrations))
    assert correct_with_prior[is_minority].mean() > correct_without_prior[is_minority].mean() + 0.1
    assert correct_with_prior.mean() > correct_without_prior.mean() - 0.015


@pytest.mark.parametrize("sign", [1, -1])
def test_boundary_changes_only_log_odds_between_zero_and_boundary(sign):
    """Format-1 models store this transform, so it is pinned value by value."""
    log_odds = sign * np.array([-3, -0.2, 0, 0.5, 1, 1.1, 1.2, 3])
    expected = sign * np.array([-3, -0.2, -1 / 6, -1 / 12, 0, 0.6, 1.2, 3])

    np.testing.assert_allclose(Calibration(boundary=sign).apply(log_odds), expected, atol=1e-12)


def test_calibration_slope_stays_positive_on_small_sample():
    calibration = Calibration.fit(np.array([4.0, -4.0]), np.array([False, True]))
    assert calibration.slope > 0


def test_blend_gives_minimum_weight_to_noise_column():
    is_positive, log_odds = generate_log_odds(0)
    noise = np.random.default_rng(1).normal(0, 4, len(log_odds))

    weights, intercept = fit_blend(np.column_stack([log_odds, noise]), is_positive)

    assert [*weights, intercept] == pytest.approx([1, 0.05, 0], abs=0.04)
