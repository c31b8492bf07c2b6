"""The two-sample tests of every nightly check. Importing scipy.stats takes longer than a check."""

import math

import numpy as np
from numpy.typing import NDArray

from nightscore.tasks.report.significance import Proportion


def compute_fisher_p_value(
    sample: Proportion, reference: Proportion, *, is_two_sided: bool
) -> float:
    """Return the p-value of Fisher's exact test that `sample` has a higher or a different share."""
    match_count = sample.matches + reference.matches
    counts = np.arange(max(match_count - reference.total, 0), min(match_count, sample.total) + 1)
    # The ratio of the hypergeometric probability of each count to that of the one before it.
    k = counts[1:].astype(float)
    ratios = (
        (sample.total - k + 1) * (match_count - k + 1) / (k * (reference.total - match_count + k))
    )
    log_weights = np.concatenate(([0], np.log(ratios).cumsum()))
    if is_two_sided:
        is_extreme = log_weights <= log_weights[sample.matches - counts[0]] + 1e-7
    else:
        is_extreme = counts >= sample.matches
    weights = np.exp(log_weights - log_weights.max())
    return float(weights[is_extreme].sum() / weights.sum())


def compare_distributions(
    sample: NDArray[np.float64], reference: NDArray[np.float64]
) -> tuple[float, float]:
    """Return the Kolmogorov-Smirnov distance, and its p-value by Stephens's approximation."""
    points = np.concatenate((sample, reference))
    sample_cdf, reference_cdf = (
        np.sort(values).searchsorted(points, "right") / len(values)
        for values in (sample, reference)
    )
    distance = float(np.abs(sample_cdf - reference_cdf).max())
    root_size = math.sqrt(len(sample) * len(reference) / len(points))
    # The series converges slowly below 0.2, where the p-value is 1.
    scaled_distance = max((root_size + 0.12 + 0.11 / root_size) * distance, 0.2)
    tail = 2 * sum(
        (-1) ** (k - 1) * math.exp(-2 * (k * scaled_distance) ** 2) for k in range(1, 30)
    )
    return distance, min(tail, 1.0)
