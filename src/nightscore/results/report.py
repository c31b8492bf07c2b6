"""The result of `Client.get_report`. Every share is a fraction of the scored reviews."""

from datetime import date
from typing import Literal

from nightscore.results.base import Result
from nightscore.sentiment import Sentiment

type Change = Literal["rose", "fell", "no_clear_change", "nothing_to_compare"]


class Quote(Result):
    """A passage of a review, as written. `topic` is None if it is the start of the review."""

    review_id: int
    topic: str | None
    sentiment: Sentiment
    passage: str


class TopicCount(Result):
    """The reviews that complain about, or that praise, one topic."""

    topic: str
    count: int
    share: float | None
    baseline_share: float | None


class Slice(Result):
    """The reviews of a product whose `field` equals `value`, in which a rise is concentrated.

    Attributes:
        field: "app_version", "country", "language", or the `by` of the report.
        count: How many of its `scored` reviews are among those that the rise counts.
        other_share: The share among the period's other reviews, or None if there are none.
        baseline_share: The slice's own share in the baseline, or None if it had no reviews.
    """

    field: str
    value: str
    scored: int
    count: int
    share: float
    other_share: float | None
    baseline_share: float | None


class Rise(Result):
    """A significant rise in the complaints about `topic`, or in negative reviews if it is None.

    Attributes:
        count: The number of such reviews in the period, in the whole product.
        p_value: One-sided, before the correction for multiple comparisons.
        description: Sentences that state the rise and its slice. They hold no review text.
    """

    topic: str | None
    count: int
    share: float
    baseline_share: float
    p_value: float
    slice: Slice | None
    description: str


class BreakdownRow(Result):
    """The reviews that have one value of the report's `by` field. None is a missing value."""

    value: str | None
    scored: int
    share_negative: float | None
    baseline_scored: int
    baseline_share_negative: float | None
    top_complaint: str | None


class DailyCount(Result):
    """The counts of one product on one day."""

    day: date
    scored: int
    negative: int


class ProductReport(Result):
    """One product of one source. `product` is None for the source's reviews that have none.

    Attributes:
        usual_reviews: The baseline's volume, scaled to the length of the period.
        change: The change in `share_negative`.
        summary: Sentences that state the volume, the share and its change.
        rises: The largest first.
        breakdown: The most frequent values of the report's `by` field.
        days: The days of the baseline and the period that have scored reviews.
    """

    source: str
    product: str | None
    reviews: int
    scored: int
    negative: int
    share_negative: float | None
    usual_reviews: float | None
    baseline_scored: int
    baseline_share_negative: float | None
    change: Change
    summary: str
    rises: list[Rise]
    complaints: list[TopicCount]
    praise: list[TopicCount]
    quotes: list[Quote]
    breakdown: list[BreakdownRow]
    days: list[DailyCount]

    @property
    def has_rise(self) -> bool:
        """Whether the negative share or any complaint rose."""
        return self.change == "rose" or bool(self.rises)


class Report(Result):
    """A period compared with the baseline before it. All dates are inclusive.

    Attributes:
        products: Those with a rise first, then those with another change, then by volume.
        notes: Sentences about what the report leaves out, such as a source with older reviews.
    """

    since: date
    until: date
    baseline_since: date
    baseline_until: date
    source: str | None
    product: str | None
    by: str | None
    products: list[ProductReport]
    notes: list[str]
