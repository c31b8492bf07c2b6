"""Decides whether a candidate outperforms the live model on the same held-out reviews."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nightscore.models.class_counts import MIN_ROWS_TO_GATE, count_classes, describe_label_shortage
from nightscore.models.metrics import (
    build_confusion_matrix,
    compute_balanced_accuracy,
    compute_macro_f1,
)
from nightscore.tasks.training.significance import (
    Metric,
    PairedPredictions,
    PermutationTest,
    run_permutation_test,
)

_SIGNIFICANCE_LEVEL = 0.05
# With cross-validation there are two tests, and the folds' models are correlated. A test simulates
# that these levels together promote no more often by chance than the one above.
_HOLDOUT_SIGNIFICANCE_LEVEL = 0.005
_POOLED_SIGNIFICANCE_LEVEL = 0.025
_MIN_STANDARD_ERRORS_ABOVE_CHANCE = 3
# A group has regressed if it has enough rows and its loss is large and significant.
_MIN_GROUP_ROWS = 30
_REGRESSION_SIGNIFICANCE_LEVEL = 0.01
_REGRESSION_TOLERANCE = 0.02
# Larger, because a better model often trades a little recall of one class for much of another.
_CLASS_REGRESSION_TOLERANCE = 0.1
# The most sentiment macro F1 that a gain on tones or topics may cost.
_MAX_SENTIMENT_LOSS = 0.01

type Output = Literal["sentiment", "tone", "topic"]


@dataclass(frozen=True)
class Evidence:
    """Both models' predictions on reviews that neither was trained on.

    Attributes:
        outputs: The labelled rows of each output. Only "sentiment" is required. A "topic" row is
            one correction, whose classes are absent and present.
        groups: For each attribute, such as "source", its value in each "sentiment" row.
    """

    outputs: Mapping[Output, PairedPredictions]
    groups: Mapping[str, NDArray[np.str_]]

    def concatenate(self, other: Evidence) -> Evidence:
        """Return this evidence pooled with `other`, which has the same keys."""
        return Evidence(
            {name: rows.concatenate(other.outputs[name]) for name, rows in self.outputs.items()},
            {name: np.append(values, other.groups[name]) for name, values in self.groups.items()},
        )


@dataclass(frozen=True)
class GateDecision:
    """Whether to promote the candidate.

    `macro_f1` is the test of sentiment on `row_count` reviews, or None if there were too few.
    """

    promote: bool
    reason: str
    macro_f1: PermutationTest | None = None
    row_count: int | None = None


def evaluate_gate(
    holdout: Evidence, cross_validate: Callable[[], Evidence] | None = None
) -> GateDecision:
    """Decide whether the candidate replaces the live model.

    Args:
        holdout: The evidence from the candidate itself.
        cross_validate: Returns more evidence, from models trained like the candidate. It is called
            only if the holdout shows neither a clear gain nor a loss.
    """
    if cross_validate is None:
        return _decide(holdout, _SIGNIFICANCE_LEVEL, holdout.outputs, "held-out")
    decision = _decide(holdout, _HOLDOUT_SIGNIFICANCE_LEVEL, holdout.outputs, "held-out")
    # The folds' models cannot stand in for a candidate that itself does worse.
    eligible_outputs = [name for name, rows in holdout.outputs.items() if not _is_worse(rows)]
    if decision.promote:
        return decision
    if not {"sentiment", *_list_testable_outputs(holdout)}.intersection(eligible_outputs):
        return decision
    pooled = holdout.concatenate(cross_validate())
    return _decide(
        pooled, _POOLED_SIGNIFICANCE_LEVEL, eligible_outputs, "held-out and cross-validated"
    )


def describe_regression(
    name: str,
    compute_metric: Metric,
    predictions: PairedPredictions,
    tolerance: float = _REGRESSION_TOLERANCE,
) -> str | None:
    """Describe the candidate's loss on the rows `name`, if significant and above `tolerance`."""
    test = run_permutation_test(compute_metric, predictions)
    loss = test.live - test.candidate
    if loss > tolerance and test.regression_p_value < _REGRESSION_SIGNIFICANCE_LEVEL:
        return f"Significantly worse on {name}, by {100 * loss:.1f} points"
    return None


def _decide(
    evidence: Evidence,
    significance_level: float,
    eligible_outputs: Collection[Output],
    row_description: str,
) -> GateDecision:
    """Promote if one of `eligible_outputs` is significantly better and nothing has regressed."""
    predictions = evidence.outputs["sentiment"]
    class_counts = count_classes(predictions.labels, predictions.class_names)
    if reason := describe_label_shortage(
        class_counts, MIN_ROWS_TO_GATE, f"the {row_description} sample"
    ):
        return GateDecision(False, reason)

    # Not balanced accuracy, which penalizes a model for having learned that a class is rare.
    tests = {
        name: run_permutation_test(compute_macro_f1, evidence.outputs[name])
        for name in _list_testable_outputs(evidence)
    }
    sentiment = tests["sentiment"]
    summary = "; ".join(
        _summarize_test(name, test, len(evidence.outputs[name].labels), row_description)
        for name, test in tests.items()
    )
    # Bonferroni's correction, since each output is another chance of a false promotion.
    is_better = any(
        name in eligible_outputs and test.improvement_p_value < significance_level / len(tests)
        for name, test in tests.items()
    )
    rejection = None
    if not is_better or sentiment.live - sentiment.candidate > _MAX_SENTIMENT_LOSS:
        rejection = f"Not significantly better: {summary}."
    # With random labels, one random classifier beats another in one attempt out of twenty.
    elif not _is_above_chance(predictions):
        rejection = f"Not significantly better than chance: {summary}."
    elif regression := next(filter(None, _describe_regressions(evidence)), None):
        rejection = f"{regression}, despite {summary}."
    reason = rejection or f"Better: {summary}."
    return GateDecision(rejection is None, reason, sentiment, len(predictions.labels))


def _list_testable_outputs(evidence: Evidence) -> list[Output]:
    return [name for name, rows in evidence.outputs.items() if len(rows.labels) >= MIN_ROWS_TO_GATE]


def _is_worse(predictions: PairedPredictions) -> bool:
    if not len(predictions.labels):
        return False
    test = run_permutation_test(compute_macro_f1, predictions)
    return test.candidate < test.live


def _summarize_test(
    output: Output, test: PermutationTest, row_count: int, row_description: str
) -> str:
    p_value = test.improvement_p_value
    return (
        f"{'' if output == 'sentiment' else f'{output} '}macro F1 {test.candidate:.1%} against the "
        f"live model's {test.live:.1%} on {row_count:,} {row_description} "
        f"{'corrections' if output == 'topic' else 'reviews'} "
        f"({'p < 0.001' if p_value < 0.001 else f'p = {p_value:.3f}'})"
    )


def _is_above_chance(predictions: PairedPredictions) -> bool:
    """Return whether the candidate's balanced accuracy clearly exceeds a random classifier's."""
    class_count = len(predictions.class_names)
    matrix = build_confusion_matrix(predictions.labels, predictions.candidate, class_count)
    chance = 1 / class_count
    standard_error = np.sqrt(np.sum(chance * (1 - chance) / matrix.sum(axis=1))) / class_count
    threshold = chance + _MIN_STANDARD_ERRORS_ABOVE_CHANCE * standard_error
    return bool(compute_balanced_accuracy(matrix) >= threshold)


def _describe_regressions(evidence: Evidence) -> Iterator[str | None]:
    """Yield the result of `describe_regression` for each class, group and output."""
    predictions = evidence.outputs["sentiment"]
    groups = [
        (f"{name} reviews", predictions.labels == index, _CLASS_REGRESSION_TOLERANCE)
        for index, name in enumerate(predictions.class_names)
    ]
    groups += [
        (f"{attribute} {value}", values == value, _REGRESSION_TOLERANCE)
        for attribute, values in evidence.groups.items()
        for value in np.unique(values)
    ]
    for name, mask, tolerance in groups:
        if mask.sum() >= _MIN_GROUP_ROWS:
            rows = predictions.filter_rows(mask)
            yield describe_regression(name, compute_balanced_accuracy, rows, tolerance)
    for output in _list_testable_outputs(evidence):
        yield describe_regression(f"{output} labels", compute_macro_f1, evidence.outputs[output])
