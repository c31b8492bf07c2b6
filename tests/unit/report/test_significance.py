import random
from datetime import date, timedelta

import pytest
from scipy.stats import hypergeom

from nightscore.tasks.report.significance import Proportion, compute_p_value, estimate_dispersion


@pytest.mark.parametrize(
    "counts", [(5, 5, 0, 5), (16, 24, 30, 280), (9, 70, 28, 280), (20_500, 10**5, 80_000, 400_000)]
)
def test_p_value_equals_scipy_mid_p_value(counts):
    matches, total, reference_matches, reference_total = counts
    distribution = hypergeom(total + reference_total, matches + reference_matches, total)
    expected = distribution.sf(matches) + distribution.pmf(matches) / 2
    actual = compute_p_value(Proportion(*counts[:2]), Proportion(*counts[2:]))
    assert actual == pytest.approx(expected, rel=1e-5)


def test_dispersion_applies_when_exact_p_value_underflows():
    sample, reference = Proportion(300_000, 10**6), Proportion(200_000, 10**6)
    assert compute_p_value(sample, reference) == 0
    assert compute_p_value(sample, reference, 10_000) == pytest.approx(0.051, abs=0.001)


def test_dispersion_is_near_one_for_independent_reviews():
    generator = random.Random(0)
    days = {
        date(2020, 1, 1) + timedelta(index): Proportion(generator.binomialvariate(50, 0.2), 50)
        for index in range(2000)
    }
    assert 1 <= estimate_dispersion(days, by_weekday=True) < 1.1
