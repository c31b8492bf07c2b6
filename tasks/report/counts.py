"""Reads the counts that a report tests: from the daily tables, and for slices from the reviews."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from nightscore.sentiment import TOPICS
from nightscore.sql.transaction import Transaction
from nightscore.tasks.report.scope import Scope
from nightscore.tasks.report.significance import Proportion

# A topic for the complaints about it, or None for the negative reviews.
type Outcome = str | None
# The source and the product.
type ProductKey = tuple[str, str | None]

_MODEL_TOPICS = frozenset(TOPICS)


class SliceKey(NamedTuple):
    """The reviews whose `field` equals `value`."""

    field: str
    value: str


@dataclass(slots=True)
class ReviewTotals:
    """The counts of a set of reviews."""

    reviews: int = 0
    scored: int = 0
    # Of the scored reviews, those that were searched for the model's topics.
    topic_scored: int = 0
    outcomes: dict[Outcome, int] = field(default_factory=lambda: {None: 0})
    praise: dict[Outcome, int] = field(default_factory=dict)

    def get_proportion(self, outcome: Outcome, *, is_praise: bool = False) -> Proportion:
        """Return the proportion of the reviews that have `outcome`, or that praise that topic."""
        total = self.topic_scored if outcome in _MODEL_TOPICS else self.scored
        count = (self.praise if is_praise else self.outcomes).get(outcome, 0)
        # A user's topic also matches reviews that have no score.
        return Proportion(min(count, total), total)


@dataclass
class ProductCounts:
    """The counts of one product. `days` covers the baseline and the period."""

    source: str
    product: str | None
    period: ReviewTotals = field(default_factory=ReviewTotals)
    baseline: ReviewTotals = field(default_factory=ReviewTotals)
    days: dict[date, ReviewTotals] = field(default_factory=dict)
    period_slices: dict[SliceKey, ReviewTotals] = field(default_factory=dict)
    baseline_slices: dict[SliceKey, ReviewTotals] = field(default_factory=dict)

    @property
    def key(self) -> ProductKey:
        """The source and the product."""
        return self.source, self.product


def fetch_product_counts(transaction: Transaction, scope: Scope) -> dict[ProductKey, ProductCounts]:
    """Return the totals and the daily negative counts of each product in `scope`."""
    products: dict[ProductKey, ProductCounts] = {}
    for source, product, day, reviews, scored, toned, negative in transaction.execute(
        "report.select_days", **scope.to_parameters()
    ):
        if (source, product) not in products:
            products[source, product] = ProductCounts(source, product)
        counts = products[source, product]
        counts.days[day] = ReviewTotals()
        for totals in (counts.days[day], counts.period if day >= scope.since else counts.baseline):
            totals.reviews += reviews
            totals.scored += scored
            totals.topic_scored += toned
            totals.outcomes[None] += negative
    for source, product, topic, is_period, complaint_count, praise_count in transaction.execute(
        "report.select_topics", **scope.to_parameters()
    ):
        # A load can commit between the two queries.
        if row_counts := products.get((source, product)):
            totals = row_counts.period if is_period else row_counts.baseline
            totals.outcomes[topic], totals.praise[topic] = complaint_count, praise_count
    for counts in products.values():
        # A score of model format 1 has neither a tone nor topics, and must not count as a review
        # without complaints. Where no model wrote tones, topics can only come from corrections.
        if 2 * counts.period.topic_scored < counts.period.scored:
            for totals in (counts.period, counts.baseline, *counts.days.values()):
                totals.topic_scored = totals.scored
    return products


def add_daily_complaints(
    transaction: Transaction, scope: Scope, products: dict[ProductKey, ProductCounts]
) -> None:
    """Add the complaints of each day of the baseline to the `days` of `products`."""
    selection = _build_selection((key, []) for key in products)
    for source, product, day, topic, count in transaction.execute(
        "report.select_daily_complaints", selection=selection, **scope.to_parameters()
    ):
        if totals := products[source, product].days.get(day):
            totals.outcomes[topic] = count


def fetch_slices(
    transaction: Transaction,
    days: tuple[date, date],
    by: str | None,
    values: dict[ProductKey, list[str]],
    *,
    min_count: int = 1,
) -> dict[ProductKey, dict[SliceKey, ReviewTotals]]:
    """Count the reviews of each version, country, language and value of the field `by`.

    Args:
        transaction: An open transaction.
        days: The first and the last day.
        by: An additional field or metadata key.
        values: For each product, the values whose slices are needed, or [] for all. The counts of
            other slices are incomplete.
        min_count: A count under this is omitted.
    """
    slices: dict[ProductKey, dict[SliceKey, ReviewTotals]] = defaultdict(
        lambda: defaultdict(ReviewTotals)
    )
    rows = scan_reviews(
        transaction,
        "report.select_slices",
        values.items(),
        since=days[0],
        until=days[1],
        by=by,
        min_count=min_count,
    )
    for source, product, field_name, value, topic, count, toned, negative in rows:
        totals = slices[source, product][SliceKey(field_name, value)]
        if topic:
            totals.outcomes[topic] = count
        else:
            totals.scored, totals.outcomes[None] = count, negative
            totals.topic_scored = toned or count
    return slices


def scan_reviews(
    transaction: Transaction,
    query_name: str,
    selected: Iterable[tuple[ProductKey, Any]],
    /,
    **parameters: Any,
) -> Sequence[Any]:
    """Return the rows of a query on the reviews of the `selected` products."""
    if not (selection := _build_selection(selected)):
        return []
    with transaction.connection.begin_nested() as savepoint:
        transaction.execute("report.configure_planner")
        rows = transaction.execute(query_name, selection=selection, **parameters).all()
        # Restores the planner's settings.
        savepoint.rollback()
    return rows


def _build_selection(items: Iterable[tuple[ProductKey, Any]]) -> dict[str, dict[str, Any]]:
    """Return the `selection` parameter of a query: `{source: {product or "": value}}`."""
    selection: dict[str, dict[str, Any]] = {}
    for (source, product), value in items:
        selection.setdefault(source, {})[product or ""] = value
    return selection
