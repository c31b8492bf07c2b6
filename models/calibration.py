"""Platt scaling, which converts a classifier's log-odds into calibrated log-odds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import Floats

# An L2 penalty towards the identity transform, so that a small sample cannot distort the logits.
_REGULARIZATION_STRENGTH = 4.0
_MIN_SLOPE = 0.05
# In log-odds: the width around 0 into which values between 0 and `boundary` are compressed.
_THRESHOLD_MARGIN = 0.2


def expit(log_odds: Floats) -> Floats:
    """Convert log-odds to probabilities. Importing SciPy's version would delay every start."""
    return np.exp(-np.logaddexp(0, -log_odds))


def compute_log_losses(log_odds: Floats, is_positive: NDArray[np.bool_]) -> Floats:
    """Return the binary cross-entropy of each row."""
    return np.logaddexp(0, np.where(is_positive, -log_odds, log_odds))


def fit_blend(log_odds: Floats, is_positive: NDArray[np.bool_]) -> tuple[Floats, float]:
    """Fit a logistic regression with one positive weight for each column of `log_odds`.

    Returns:
        The weights and the intercept.
    """
    from scipy.optimize import minimize

    row_count, column_count = log_odds.shape
    features = np.column_stack([log_odds, np.ones(row_count)]).astype(np.float64)
    initial_weights = np.append(np.full(column_count, 1 / column_count), 0)

    def compute_loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        blended, deviation = features @ weights, weights - initial_weights
        penalty = _REGULARIZATION_STRENGTH / 2 * (deviation @ deviation)
        loss = compute_log_losses(blended, is_positive).sum() + penalty
        gradient = features.T @ (expit(blended) - is_positive)
        return loss, gradient + _REGULARIZATION_STRENGTH * deviation

    bounds = [(_MIN_SLOPE, None)] * column_count + [(None, None)]
    weights = minimize(compute_loss_and_gradient, initial_weights, jac=True, bounds=bounds).x
    return weights[:-1], float(weights[-1])


@dataclass(frozen=True)
class Calibration:
    """An affine transform of log-odds, and a decision threshold. The default is the identity.

    Attributes:
        slope: The factor on the log-odds.
        intercept: The term added to them.
        threshold: The lowest calibrated probability that is classified as positive.
        boundary: Format 1 had no `threshold`, and instead moved the log-odds between 0 and this
            value just across 0. It is 0 in every other model.
    """

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5
    boundary: float = 0.0

    @property
    def threshold_log_odds(self) -> float:
        """`threshold` as log-odds."""
        return float(np.log(self.threshold / (1 - self.threshold)))

    @classmethod
    def fit(
        cls, log_odds: Floats, is_positive: NDArray[np.bool_], prior_log_odds: float = 0.0
    ) -> Self:
        """Fit the transform to validation labels.

        A threshold at log-odds 0 maximizes accuracy but has low recall on the minority class, and
        one at `prior_log_odds` does the opposite. The midpoint is near the optimum of both.
        """
        slopes, intercept = fit_blend(log_odds[:, None], is_positive)
        return cls(float(slopes[0]), intercept, float(1 / (1 + np.exp(-prior_log_odds / 2))))

    def apply(self, log_odds: Floats) -> Floats:
        """Return calibrated log-odds."""
        calibrated = self.slope * log_odds.astype(np.float64) + self.intercept
        low = min(self.boundary, 0) - _THRESHOLD_MARGIN
        high = max(self.boundary, 0) + _THRESHOLD_MARGIN
        return calibrated - np.interp(calibrated, [low, self.boundary, high], [0, self.boundary, 0])
