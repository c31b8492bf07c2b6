import numpy as np
import pytest
from scipy import stats

from nightscore.tasks.monitoring.p_values import compare_distributions, compute_fisher_p_value
from nightscore.tasks.report.significance import Proportion


@pytest.mark.parametrize("max_count", [2, 10, 100, 5000])
@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
def test_fisher_p_value_equals_that_of_scipy(max_count, alternative):
    for table in np.random.default_rng(0).integers(0, max_count, (50, 2, 2)).tolist():
        sample, reference = (Proportion(row[0], sum(row)) for row in table)
        p_value = compute_fisher_p_value(sample, reference, is_two_sided=alternative == "two-sided")
        expected = stats.fisher_exact(table, alternative).pvalue
        assert p_value == pytest.approx(expected, rel=1e-6, abs=1e-200)


@pytest.mark.parametrize("sizes", [(20, 20), (50, 600), (1000, 5000)])
def test_distance_equals_that_of_scipy_and_its_p_value_is_within_a_factor_of_two(sizes):
    generator = np.random.default_rng(0)
    for shift in np.linspace(0, 2, 60):
        sample, reference = (generator.normal(size=size).round(1) for size in sizes)
        distance, p_value = compare_distributions(sample + shift, reference)
        expected = stats.ks_2samp(sample + shift, reference, method="asymp")
        assert distance == pytest.approx(expected.statistic)
        if expected.pvalue > 1e-4:
            assert 0.5 < p_value / expected.pvalue < 2
        else:
            assert p_value < 2e-4
    assert compare_distributions(sample, sample) == (0, pytest.approx(1))
