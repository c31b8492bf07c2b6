"""The classes that a label or a prediction can have."""

from enum import StrEnum


class Sentiment(StrEnum):
    """The binary class of a review. The order is that of a model's output columns."""

    NEGATIVE = "negative"
    POSITIVE = "positive"

    @classmethod
    def from_bool(cls, is_positive: bool) -> Sentiment:
        """Convert a stored label, which is a boolean in Postgres and in review fingerprints."""
        return cls.POSITIVE if is_positive else cls.NEGATIVE

    @classmethod
    def from_index(cls, class_index: int) -> Sentiment:
        """Return the class of a model's output column. Raise KeyError for any other index."""
        return dict(enumerate(cls))[class_index]

    @property
    def class_index(self) -> int:
        """The column of this class in a model's logits and probabilities."""
        return list(Sentiment).index(self)


class Tone(StrEnum):
    """The four-way class of a review. The order is that of a model's output columns."""

    NEGATIVE = "negative"
    NEUTRAL = "neutral"
    MIXED = "mixed"
    POSITIVE = "positive"


# The starter's topics, in the order of its output columns.
TOPICS = (
    *("price", "payments", "refunds", "support", "staff", "delivery", "waiting", "ordering"),
    *("quality", "comfort", "design", "usability", "stability", "performance", "account"),
    *("updates", "features", "ads", "trust", "connectivity", "battery", "audio_video", "food"),
    *("cleanliness", "location", "atmosphere", "facilities", "content"),
)
# A model's topic outputs: each topic's praise, then its complaint.
TOPIC_LABELS = tuple(
    (topic, sentiment) for topic in TOPICS for sentiment in (Sentiment.POSITIVE, Sentiment.NEGATIVE)
)
