"""Finds the significant changes of each product, and the slice in which a rise is concentrated."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from nightscore.results.report import Change, Rise, Slice
from nightscore.sql.transaction import Transaction
from nightscore.tasks.report.counts import (
    Outcome,
    ProductCounts,
    ProductKey,
    ReviewTotals,
    SliceKey,
    add_daily_complaints,
    fetch_slices,
)
from nightscore.tasks.report.scope import Scope
from nightscore.tasks.report.sentences import describe_further_rise, describe_rise
from nightscore.tasks.report.significance import (
    Proportion,
    compute_p_value,
    estimate_dispersion,
    has_odds_ratio,
)
from nightscore.tasks.report.thresholds import (
    MIN_COUNT,
    SIGNIFICANCE_LEVEL,
    Thresholds,
    compute_thresholds,
)

# These describe a review's sentiment, so they cannot explain a change in it.
OUTCOME_FIELDS = ("rating", "sentiment", "tone", "predicted_stars")
# With millions of reviews, a negligible difference is significant too.
_MIN_ODDS_RATIO = 1.2
_MAX_RISES = 5

# A slice whose baseline was already worse than the rest at this level is its own reference.
_OWN_BASELINE_LEVEL = 0.05
_CONCENTRATION_LEVEL = 0.05
_MIN_EXCESS_FRACTION = 0.6
_MIN_EXCESS_RATE_RATIO = 3
_NEW_VERSION_LEVEL = 0.2
_NEW_VERSION_MIN_FRACTION = 0.8


@dataclass
class ProductChanges:
    """The change in a product's negative share, and its rises in descending order of size."""

    change: Change = "nothing_to_compare"
    rises: list[Rise] = field(default_factory=list)


class _TestedRise(NamedTuple):
    rise: Rise
    # The number of reviews above the expected number.
    excess: float
    is_product_wide: bool
    slice_keys: list[SliceKey]


def find_changes(
    transaction: Transaction,
    scope: Scope,
    products: dict[ProductKey, ProductCounts],
    significance_level: float = SIGNIFICANCE_LEVEL,
) -> dict[ProductKey, ProductChanges]:
    """Test each product, topic and slice against the baseline.

    The tests first run on the totals and the period's slices. Overdispersion and a slice's own
    baseline can only weaken a result, so they are read only for the tests that passed.
    """
    by = None if scope.by in OUTCOME_FIELDS else scope.by
    comparable = {
        key: counts
        for key, counts in products.items()
        if counts.period.scored and counts.baseline.scored >= MIN_COUNT
    }
    sliced: dict[ProductKey, list[str]] = {
        key: []
        for key, counts in comparable.items()
        if max(counts.period.outcomes.values()) >= MIN_COUNT
    }
    period_days = scope.since, scope.until
    slices = fetch_slices(transaction, period_days, by, sliced, min_count=MIN_COUNT)
    for key, counts in comparable.items():
        # A slice that holds every review repeats the product's test, and only a version is news.
        counts.period_slices = {
            slice_key: totals
            for slice_key, totals in slices[key].items()
            if totals.scored < counts.period.scored or slice_key.field == "app_version"
        }

    thresholds = compute_thresholds(comparable.values(), significance_level)
    candidates = {key: _screen_outcomes(counts, thresholds) for key, counts in comparable.items()}
    if screened := {key: comparable[key] for key in candidates if candidates[key]}:
        add_daily_complaints(transaction, scope, screened)
    values = {
        key: key_values
        for key, outcomes in candidates.items()
        if (key_values := sorted({value for keys in outcomes.values() for _, value in keys}))
    }
    baseline_days = scope.baseline_since, scope.baseline_until
    baseline_slices = fetch_slices(transaction, baseline_days, by, values)

    changes = {key: ProductChanges() for key in products}
    for key, counts in comparable.items():
        counts.baseline_slices = baseline_slices[key]
        changes[key] = ProductChanges(
            _test_negative_share(counts, scope, thresholds.share),
            _list_rises(counts, scope, candidates[key], thresholds),
        )
    return changes


def _test_rise(sample: Proportion, reference: Proportion, dispersion: float = 1) -> float:
    """Return the p-value of a rise, or 1 if the samples or the effect are too small to report."""
    if min(sample.matches, reference.total) < MIN_COUNT:
        return 1
    if not has_odds_ratio(sample, reference, _MIN_ODDS_RATIO):
        return 1
    return compute_p_value(sample, reference, dispersion)


def _screen_outcomes(
    counts: ProductCounts, thresholds: Thresholds
) -> dict[Outcome, list[SliceKey]]:
    """Return the outcomes that may have risen, each with the slices that may hold the rise."""
    candidates: dict[Outcome, list[SliceKey]] = defaultdict(list)
    for outcome in (None, *filter(None, counts.period.outcomes)):
        period = counts.period.get_proportion(outcome)
        baseline = counts.baseline.get_proportion(outcome)
        if has_risen := _test_rise(period, baseline) < thresholds.get_threshold(outcome):
            candidates[outcome] = []
        min_matches = _MIN_EXCESS_FRACTION * _compute_excess(period, baseline)
        for key, totals in counts.period_slices.items():
            if totals.outcomes.get(outcome, 0) >= MIN_COUNT:
                sample = totals.get_proportion(outcome)
                may_hold_rise = has_risen and sample.matches >= min_matches
                threshold = thresholds.get_threshold(outcome, key)
                if may_hold_rise or _test_rise(sample, baseline) < threshold:
                    candidates[outcome].append(key)
        if outcome is None and candidates:
            thresholds = thresholds.relax_for_explanation(counts, has_risen, candidates[None])
    return candidates


def _estimate_outcome_dispersion(counts: ProductCounts, scope: Scope, outcome: Outcome) -> float:
    days = {
        day: totals.get_proportion(outcome)
        for day, totals in counts.days.items()
        if day < scope.since
    }
    return estimate_dispersion(days, by_weekday=scope.day_count % 7 == 0)


def _test_negative_share(counts: ProductCounts, scope: Scope, threshold: float) -> Change:
    period, baseline = counts.period.get_proportion(None), counts.baseline.get_proportion(None)
    dispersion = _estimate_outcome_dispersion(counts, scope, None)
    if _test_rise(period, baseline, dispersion) < threshold:
        return "rose"
    return "fell" if _test_rise(baseline, period, dispersion) < threshold else "no_clear_change"


def _list_rises(
    counts: ProductCounts,
    scope: Scope,
    candidates: dict[Outcome, list[SliceKey]],
    thresholds: Thresholds,
) -> list[Rise]:
    negative = None
    if None in candidates:
        negative = _test_outcome(counts, scope, None, candidates[None], thresholds)
    if negative:
        thresholds = thresholds.relax_for_explanation(
            counts, negative.is_product_wide, negative.slice_keys
        )
    tested_rises = [
        tested
        for topic, slice_keys in candidates.items()
        if topic and (tested := _test_outcome(counts, scope, topic, slice_keys, thresholds))
    ]
    tested_rises.sort(key=lambda tested: (-tested.excess, tested.rise.topic))
    rises: list[Rise] = []
    named: set[SliceKey] = set()
    for rise, _, is_product_wide, slice_keys in tested_rises[:_MAX_RISES]:
        if is_product_wide and named.intersection(slice_keys):
            rise = rise.model_copy(
                update={"description": describe_further_rise(rise, counts.period)}
            )
        rises.append(rise)
        named.update(slice_keys)
    # The summary states the negative share, so its rise is listed only to name a further slice.
    if negative and not named.issuperset(negative.slice_keys):
        rises.append(negative.rise)
    return rises


@dataclass(frozen=True)
class _SliceTest:
    """One outcome in one slice, with what it is compared with."""

    key: SliceKey
    sample: Proportion
    own_baseline: Proportion
    reference: Proportion
    others: Proportion
    p_value: float
    others_p_value: float


def _test_outcome(
    counts: ProductCounts,
    scope: Scope,
    outcome: Outcome,
    slice_keys: list[SliceKey],
    thresholds: Thresholds,
) -> _TestedRise | None:
    """Return the rise in `outcome`, or None if it is not significant."""
    period = counts.period.get_proportion(outcome)
    baseline = counts.baseline.get_proportion(outcome)
    dispersion = _estimate_outcome_dispersion(counts, scope, outcome)
    p_value = _test_rise(period, baseline, dispersion)
    is_product_wide = p_value < thresholds.get_threshold(outcome)
    tests = [_test_slice(counts, outcome, key, dispersion) for key in slice_keys]
    if not is_product_wide:
        tests = [t for t in tests if t.p_value < thresholds.get_threshold(outcome, t.key)]
        if not tests:
            return None
        p_value = min(test.p_value for test in tests)

    concentrated = [test for test in tests if _is_concentrated(test, counts, period, baseline)]
    # A significant slice is named even if it resembles the others, since nothing else rose.
    named = concentrated if is_product_wide else concentrated or tests
    best = min(named, key=lambda test: (test.others_p_value, test.p_value, test.key), default=None)
    report_slice = (
        None
        if best is None
        else Slice(
            field=best.key.field,
            value=best.key.value,
            scored=best.sample.total,
            count=best.sample.matches,
            share=best.sample.share,
            other_share=best.others.optional_share,
            baseline_share=best.own_baseline.optional_share,
        )
    )
    rise = Rise(
        topic=outcome,
        count=period.matches,
        share=period.share,
        baseline_share=baseline.share,
        p_value=p_value,
        slice=report_slice,
        description=describe_rise(outcome, period, baseline, report_slice, is_product_wide),
    )
    sample, reference = (best.sample, best.reference) if best else (period, baseline)
    excess = _compute_excess(sample, reference)
    return _TestedRise(rise, excess, is_product_wide, [best.key] if best else [])


def _test_slice(
    counts: ProductCounts, outcome: Outcome, key: SliceKey, product_dispersion: float
) -> _SliceTest:
    sample = counts.period_slices[key].get_proportion(outcome)
    own_baseline = counts.baseline_slices.get(key, ReviewTotals()).get_proportion(outcome)
    baseline = counts.baseline.get_proportion(outcome)
    # A new version has no baseline of its own, and a small slice has an imprecise one.
    was_worse = compute_p_value(own_baseline, baseline.subtract(own_baseline)) < _OWN_BASELINE_LEVEL
    reference = own_baseline if was_worse else baseline
    others = counts.period.get_proportion(outcome).subtract(sample)
    # The excess variance of a day's count is proportional to its number of reviews.
    dispersion = 1 + (product_dispersion - 1) * sample.total / (sample.total + others.total)
    p_value = _test_rise(sample, reference, dispersion)
    others_p_value = compute_p_value(sample, others)
    return _SliceTest(key, sample, own_baseline, reference, others, p_value, others_p_value)


def _is_concentrated(
    test: _SliceTest, counts: ProductCounts, period: Proportion, baseline: Proportion
) -> bool:
    """Return whether a slice holds most of a rise, and more than its size would explain."""
    excess = _compute_excess(test.sample, test.reference)
    total_excess = _compute_excess(period, baseline)
    others_excess_rate = (total_excess - excess) / test.others.total if test.others.total else 0
    if (
        test.p_value >= _CONCENTRATION_LEVEL
        or excess < _MIN_EXCESS_FRACTION * total_excess
        or excess / test.sample.total < _MIN_EXCESS_RATE_RATIO * others_excess_rate
    ):
        return False
    if test.others_p_value < _CONCENTRATION_LEVEL / len(counts.period_slices):
        return True
    # A release soon replaces the older versions, which leaves too few others to compare with.
    return (
        test.key.field == "app_version"
        and test.sample.total / period.total > 2 * test.own_baseline.total / baseline.total
        and test.sample.matches >= _NEW_VERSION_MIN_FRACTION * period.matches
        and (test.others.total < MIN_COUNT or test.others_p_value < _NEW_VERSION_LEVEL)
    )


def _compute_excess(sample: Proportion, reference: Proportion) -> float:
    """Return how many more matches `sample` has than the share in `reference` predicts."""
    return sample.matches - sample.total * reference.share
