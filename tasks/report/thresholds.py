"""The maximum p-value of each test of a report, corrected for the number of tests."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from nightscore.tasks.report.counts import Outcome, ProductCounts, SliceKey

# An upper bound on the probability that a whole report claims any change when there is none.
SIGNIFICANCE_LEVEL = 0.05
# A rise needs this many reviews, and a baseline this many scored reviews.
MIN_COUNT = 5
# For one product's topics, after its negative reviews are known to have risen.
_EXPLANATION_LEVEL = 0.05


@dataclass(frozen=True)
class Thresholds:
    """The thresholds of the negative share and of topics, in a whole product and in a slice."""

    share: float
    topic: float
    slice_share: float
    slice_topic: float
    # The threshold of topics in `explained_slices`.
    explanation: float = 0
    explained_slices: Collection[SliceKey] = ()

    def get_threshold(self, outcome: Outcome, slice_key: SliceKey | None = None) -> float:
        """Return the threshold of `outcome` in a slice, or in the whole product."""
        if not slice_key:
            return self.topic if outcome else self.share
        if not outcome:
            return self.slice_share
        return max(self.slice_topic, self.explanation * (slice_key in self.explained_slices))

    def relax_for_explanation(
        self, counts: ProductCounts, is_product_wide: bool, slice_keys: Collection[SliceKey]
    ) -> Thresholds:
        """Return the thresholds for the topics of a product whose negative reviews rose.

        These tests run only after a significant one, so they add no false claim of a change.
        """
        explanation = _EXPLANATION_LEVEL / max(_count_testable_topics(counts), 1)
        topic = max(self.topic, explanation) if is_product_wide else self.topic
        return replace(self, topic=topic, explanation=explanation, explained_slices=slice_keys)


def compute_thresholds(products: Collection[ProductCounts], level: float) -> Thresholds:
    """Divide `level` among four families of tests, and in each by Bonferroni's correction."""
    topic_counts = [_count_testable_topics(counts) for counts in products]
    slice_counts = [len(counts.period_slices) for counts in products]
    cell_count = sum(t * s for t, s in zip(topic_counts, slice_counts, strict=True))
    return Thresholds(
        share=0.2 * level / max(2 * len(products), 1),
        topic=0.2 * level / max(sum(topic_counts), 1),
        slice_share=0.2 * level / max(sum(slice_counts), 1),
        slice_topic=0.4 * level / max(cell_count, 1),
    )


def _count_testable_topics(counts: ProductCounts) -> int:
    # A topic with fewer complaints in total cannot be significant, so it is no test (Tarone).
    totals = Counter(counts.period.outcomes) + Counter(counts.baseline.outcomes)
    return sum(count >= MIN_COUNT for topic, count in totals.items() if topic)
