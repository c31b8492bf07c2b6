"""The results of the monitoring stage."""

from datetime import date

from pydantic import Field

from nightscore.results.base import Result


class Finding(Result):
    """Drift in a source, or an anomaly in one of its products, as it was last measured.

    Attributes:
        key: Identifies the event, and is the same on every night that the event lasts.
        product: None if the finding concerns the whole source, or its reviews with no product.
        measures: The values of `model_health.measure` that are out of range.
        message: A description, which holds no review text.
        topics: The complaints that the message names.
        review_ids: Reviews that illustrate the finding.
    """

    key: str
    source: str
    product: str | None
    day: date
    measures: list[str]
    message: str
    topics: list[str] = Field(default_factory=list)
    review_ids: list[int] = Field(default_factory=list)


class Delivery(Result):
    """The outcome of sending a test message to one URL.

    Attributes:
        destination: The setting that holds the URL, and the kind of its service.
        problem: Why the delivery failed, or None if it succeeded.
    """

    destination: str
    problem: str | None
