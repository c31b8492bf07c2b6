"""Tests of one proportion against another, with a correction for overdispersion."""

import math
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from statistics import NormalDist
from typing import NamedTuple

# The dispersion is estimated from about 21 degrees of freedom, so its standard error is 0.3 for
# independent reviews. Only the excess over that counts, and is multiplied to approximate a t
# distribution at the corrected significance levels.
_DISPERSION_TOLERANCE = 1.3
_DISPERSION_MARGIN = 1.5
_MIN_EXACT_P_VALUE = 1e-300


class Proportion(NamedTuple):
    """`matches` of `total` reviews."""

    matches: int = 0
    total: int = 0

    @property
    def share(self) -> float:
        """The fraction, or 0 if there are no reviews."""
        return self.matches / self.total if self.total else 0.0

    @property
    def optional_share(self) -> float | None:
        """The fraction, or None if there are no reviews."""
        return self.share if self.total else None

    def subtract(self, part: Proportion) -> Proportion:
        """Return the proportion among the reviews outside `part`."""
        total = max(self.total - part.total, 0)
        return Proportion(min(max(self.matches - part.matches, 0), total), total)


def has_odds_ratio(sample: Proportion, reference: Proportion, min_ratio: float) -> bool:
    """Return whether the odds in `sample` exceed `min_ratio` times those in `reference`."""
    return sample.matches * (
        reference.total - reference.matches
    ) > min_ratio * reference.matches * (sample.total - sample.matches)


def compute_p_value(sample: Proportion, reference: Proportion, dispersion: float = 1) -> float:
    """Return the one-sided mid-p value of Fisher's exact test that `sample` has the higher share.

    Args:
        sample: The proportion that is tested.
        reference: The proportion in other reviews. If it is not lower, the result is 1.
        dispersion: The factor by which the variance exceeds that of independent reviews.
    """
    if not has_odds_ratio(sample, reference, 1):
        return 1.0
    p_value = _compute_hypergeometric_tail(sample, reference)
    if dispersion <= 1 or p_value >= 0.5:
        return p_value
    if p_value > _MIN_EXACT_P_VALUE:
        z_score = -NormalDist().inv_cdf(p_value)
    else:
        pooled = (sample.matches + reference.matches) / (sample.total + reference.total)
        variance = pooled * (1 - pooled) * (1 / sample.total + 1 / reference.total)
        z_score = (sample.share - reference.share) / math.sqrt(variance)
    return math.erfc(z_score / math.sqrt(2 * dispersion)) / 2


def estimate_dispersion(days: Mapping[date, Proportion], *, by_weekday: bool) -> float:
    """Return the variance of the daily counts over their binomial variance, and at least 1.

    Args:
        days: The proportion on each day that has reviews.
        by_weekday: Whether to exclude the differences between weekdays, which cancel in a
            comparison of whole weeks.
    """
    strata = defaultdict(list)
    for day, proportion in days.items():
        if proportion.total:
            strata[day.weekday() if by_weekday else 0].append(proportion)
    observed = expected = 0.0
    for stratum in strata.values():
        total = sum(day.total for day in stratum)
        share = sum(day.matches for day in stratum) / total
        observed += sum((day.matches - day.total * share) ** 2 for day in stratum)
        expected += share * (1 - share) * sum(d.total * (1 - d.total / total) for d in stratum)
    ratio = observed / expected if expected else 1
    return 1 + _DISPERSION_MARGIN * max(ratio - _DISPERSION_TOLERANCE, 0)


def _compute_hypergeometric_tail(sample: Proportion, reference: Proportion) -> float:
    # A report runs thousands of tests. Importing scipy.stats takes longer than all of them.
    a, b = sample.matches, sample.total - sample.matches
    c, d = reference.matches, reference.total - reference.matches
    term = math.exp(
        sum(math.lgamma(margin + 1) for margin in (a + b, c + d, a + c, b + d))
        - sum(math.lgamma(cell + 1) for cell in (a, b, c, d, a + b + c + d))
    )
    tail = term / 2
    while term > tail * 1e-9:
        term *= b * c / ((a + 1) * (d + 1))
        a, b, c, d = a + 1, b - 1, c - 1, d + 1
        tail += term
    return tail
