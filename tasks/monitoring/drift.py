"""Drift detection: compares a source's new reviews with a reference sample of its earlier ones."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from nightscore.sql.transaction import Transaction
from nightscore.tasks.monitoring.measurement import HealthMeasurement
from nightscore.tasks.monitoring.p_values import compare_distributions, compute_fisher_p_value
from nightscore.tasks.report.significance import Proportion

MAX_SAMPLE_SIZE = 5000
_MIN_NEW_REVIEWS = 50
_MIN_VALUES_PER_TEST = 20
# Drift needs a minimum effect size too, since any change is significant in a large sample.
_SIGNIFICANCE_LEVEL = 1e-4
# After this many consecutive checks with drift, the new sample becomes the reference.
_MAX_DRIFTING_CHECKS = 7

type _Values = NDArray[np.float64]


@dataclass(frozen=True)
class _DriftTest:
    column: str
    # The Kolmogorov-Smirnov distance or, for a proportion, the signed change in its value.
    min_effect_size: float
    # Formatted with the means of the new and the reference sample.
    message_template: str
    is_proportion: bool = False


_TESTS_BY_MEASURE = {
    "score": _DriftTest("probability", 0.15, "scores have shifted (mean {:.2f}, usually {:.2f})"),
    "length": _DriftTest("words", 0.15, "lengths have shifted (mean {:.0f} words, usually {:.0f})"),
    "unknown_words": _DriftTest(
        "unknown_share", 0.15, "unknown words have shifted ({:.1%} of a review, usually {:.1%})"
    ),
    "unsupported_language": _DriftTest(
        "is_unsupported",
        0.1,
        "{:.0%} of new reviews are in an unsupported language (usually {:.0%})",
        is_proportion=True,
    ),
    "agreement": _DriftTest(
        "agrees",
        -0.05,
        "agreement with stars and labels fell to {:.0%} (usually {:.0%})",
        is_proportion=True,
    ),
}


@dataclass(frozen=True)
class _DriftState:
    """One row of `health_samples`."""

    reference_ids: list[int] = field(default_factory=list)
    # New reviews that are added to the next check: too few to test, or a rescoring is pending.
    pending_ids: list[int] = field(default_factory=list)
    finding_key: str | None = None
    drifting_check_count: int = 0


def check_drift(
    transaction: Transaction, source: str, review_ids: list[int], day: date, check_id: int
) -> list[HealthMeasurement]:
    """Test `review_ids` against the reference sample of `source`, and update that sample.

    Args:
        transaction: The transaction that holds the checkpoint lock.
        source: The source of the reviews.
        review_ids: A sample of the reviews that changed since the last check.
        day: The day of the newest of them.
        check_id: A number that is unique to this check, for the key of a new finding.
    """
    state = _DriftState(**transaction.fetch_row("health.select_drift_state", source=source) or {})
    new_ids, new_values = _fetch_values(transaction, _merge_ids(review_ids, state.pending_ids))
    if len(new_ids) < _MIN_NEW_REVIEWS or transaction.fetch_value(
        "health.has_outdated_score", review_ids=state.reference_ids + new_ids
    ):
        _save_state(transaction, source, replace(state, pending_ids=new_ids))
        return []

    reference_ids, reference_values = _fetch_values(transaction, state.reference_ids)
    finding_key = state.finding_key or f"drift:{source}:{check_id}"
    measurements = [
        _add_test_result(
            HealthMeasurement(source, day, measure, len(values), float(values.mean())),
            values,
            reference_values[measure],
            finding_key,
        )
        for measure, values in new_values.items()
        if len(values)
    ]
    if not any(measurement.finding for measurement in measurements):
        state = _DriftState(_merge_ids(reference_ids, new_ids)[:MAX_SAMPLE_SIZE])
    elif state.drifting_check_count + 1 < _MAX_DRIFTING_CHECKS:
        state = _DriftState(reference_ids, [], finding_key, state.drifting_check_count + 1)
    else:
        state = _DriftState(new_ids[:MAX_SAMPLE_SIZE])
    _save_state(transaction, source, state)
    return measurements


def _merge_ids(first_ids: list[int], second_ids: list[int]) -> list[int]:
    return list(dict.fromkeys(first_ids + second_ids))


def _save_state(transaction: Transaction, source: str, state: _DriftState) -> None:
    transaction.execute("health.save_drift_state", source=source, **vars(state))


def _fetch_values(
    transaction: Transaction, review_ids: list[int]
) -> tuple[list[int], dict[str, _Values]]:
    """Return the eligible ids among `review_ids`, and the non-null values of each measure."""
    rows = transaction.fetch_rows("health.select_features", review_ids=review_ids)
    values = {
        measure: np.array([row[test.column] for row in rows if row[test.column] is not None], float)
        for measure, test in _TESTS_BY_MEASURE.items()
    }
    # The expected accuracy of a calibrated model is its mean confidence.
    values["estimated_accuracy"] = np.maximum(values["score"], 1 - values["score"])
    return [row["id"] for row in rows], values


def _add_test_result(
    measurement: HealthMeasurement, values: _Values, reference: _Values, finding_key: str
) -> HealthMeasurement:
    """Add the reference mean, the p-value and the finding, as far as the sample sizes allow."""
    if len(reference) < _MIN_VALUES_PER_TEST:
        return measurement
    measurement = replace(measurement, reference=float(reference.mean()))
    test = _TESTS_BY_MEASURE.get(measurement.measure)
    if test is None or len(values) < _MIN_VALUES_PER_TEST:
        return measurement
    effect_size, p_value = _compare_samples(test, values, reference)
    if effect_size / test.min_effect_size >= 1 and p_value < _SIGNIFICANCE_LEVEL:
        message = test.message_template.format(measurement.value, measurement.reference)
        measurement = replace(measurement, finding=finding_key, message=message)
    return replace(measurement, p_value=p_value)


def _compare_samples(test: _DriftTest, values: _Values, reference: _Values) -> tuple[float, float]:
    """Return the effect size and the p-value."""
    if not test.is_proportion:
        return compare_distributions(values, reference)
    sample, baseline = (Proportion(int(each.sum()), len(each)) for each in (values, reference))
    p_value = compute_fisher_p_value(sample, baseline, is_two_sided=True)
    return sample.share - baseline.share, p_value
