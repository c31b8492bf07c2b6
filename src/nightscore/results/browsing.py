"""The filter and the results of the queries behind the dashboard."""

import re
from datetime import date, datetime, timedelta
from typing import Literal, Self

from pydantic import JsonValue

from nightscore.results.base import Result
from nightscore.sentiment import Sentiment, Tone

type TimeUnit = Literal["day", "week", "month"]


class ReviewFilter(Result):
    """Selects the reviews from `first_day` to `last_day`, inclusive. None matches every value."""

    first_day: date
    last_day: date
    source: str | None = None
    product: str | None = None
    # Whether a search also returns reviews with an unreadable date. No total counts them.
    includes_undated: bool = False

    @property
    def day_count(self) -> int:
        return (self.last_day - self.first_day).days + 1

    def replace_period(self, first_day: date, last_day: date) -> Self:
        """Return a copy of this filter with another period."""
        return self.model_copy(
            update={"first_day": first_day, "last_day": last_day, "includes_undated": False}
        )

    def get_previous_period(self) -> Self:
        """Return the filter for the period of equal length that ends just before this one."""
        return self.replace_period(
            self.first_day - timedelta(self.day_count), self.first_day - timedelta(1)
        )


class ReviewQuery(Result):
    """The conditions of a search, beyond a `ReviewFilter`. Corrections count. None matches all.

    Attributes:
        text: Words and "quoted phrases" that must all occur, in any case, or an `external_id`.
        topic_sentiment: Negative for complaints, and positive for praise.
        metadata: A key and its value, as "plan=pro".
        disagreement: The confident sentiment of the model, where the rating is the opposite.
    """

    text: str | None = None
    sentiment: Sentiment | None = None
    tone: Tone | None = None
    topic: str | None = None
    topic_sentiment: Sentiment | None = None
    rating: float | None = None
    language: str | None = None
    country: str | None = None
    app_version: str | None = None
    metadata: str | None = None
    status: Literal["not_scored", "uncertain", "corrected"] | None = None
    disagreement: Sentiment | None = None

    def build_patterns(self) -> list[str]:
        """Return a pattern for each term of `text`, valid in Python and in any Postgres locale."""
        terms = re.findall(r'"([^"]+)"|([^\s"]+)', self.text or "")
        return [
            r"\s+".join("".join(map(_build_character_pattern, word)) for word in words)
            for phrase, single_word in terms
            if (words := (phrase or single_word).split())
        ]


def _build_character_pattern(character: str) -> str:
    if character in "'\u2019":
        return "['\u2019]"
    cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
    return f"[{''.join(sorted(cases))}]" if len(cases) > 1 else re.escape(character)


class ReviewTopic(Result):
    """A row of `review_topics`, or a topic that a correction added, which has no passage."""

    topic: str
    sentiment: Sentiment
    passage: str | None


class Review(Result):
    """A row of `review_scores`, with its corrected topics. `text` is cut at 20,000 characters."""

    review_id: int
    external_id: str | None
    source: str
    product: str | None
    day: date | None
    rating: float | None
    title: str | None
    text: str | None
    language: str | None
    country: str | None
    app_version: str | None
    metadata: dict[str, JsonValue] | None
    status: str
    label: Sentiment | None
    sentiment: Sentiment | None
    tone: Tone | None
    probability: float | None
    topics: list[ReviewTopic]
    corrected_tone: Tone | None
    is_corrected: bool
    content_hash: str


class ReviewCursor(Result):
    """A position in the order of a search: the newest day first, then the highest id."""

    day: date | None
    review_id: int


class ReviewPage(Result):
    """The matches of a search, and where it continues. `next_cursor` is None at the end."""

    reviews: list[Review]
    next_cursor: ReviewCursor | None


class FieldValues(Result):
    """The distinct values of some fields among recent reviews."""

    rating: list[float]
    language: list[str]
    country: list[str]
    app_version: list[str]


class ProductRange(Result):
    """The days of the oldest and newest review of a product, or of a source's reviews with none."""

    source: str
    product: str | None
    first_day: date
    last_day: date
    # The newest day that is not in the future.
    last_past_day: date | None


class PositiveFraction(Result):
    """The positive fraction of `scored` reviews and its 95% Wilson interval, or None if 0."""

    scored: int
    positive: int
    fraction: float | None
    lower_bound: float | None
    upper_bound: float | None


class ProductScore(PositiveFraction):
    """The positive fraction of one product."""

    product: str


class ProductRanking(Result):
    """The products at or above the overall positive fraction, and those below it.

    Attributes:
        best: In descending order of the lower bound, so that few reviews cannot rank first.
        worst: In ascending order of the upper bound, for the same reason.
    """

    best: list[ProductScore]
    worst: list[ProductScore]


class TrendBucket(PositiveFraction):
    """The review counts of the days in `[start, end)`."""

    start: date
    end: date
    reviews: int
    negative: int
    tone_positive: int
    tone_negative: int
    tone_neutral: int
    tone_mixed: int


class SentimentTrend(Result):
    """The review counts of a period, in buckets of one `unit`: a day, week or month.

    Attributes:
        buckets: In date order, without those that have no reviews.
        recent_fraction: The positive fraction of the seven days up to the newest review.
        earlier_fraction: The positive fraction of the days before those.
    """

    unit: TimeUnit
    buckets: list[TrendBucket]
    review_count: int
    scored_count: int
    rated_count: int
    mean_rating: float | None
    positive_fraction: float | None
    recent_fraction: float | None
    earlier_fraction: float | None


class TopicTrend(Result):
    """The complaints about one topic, or its praise.

    Attributes:
        fraction: `count` over all reviews of the period.
        previous_fraction: The same in the preceding period, or None if that has no reviews.
        bucket_counts: One count for each bucket of the sentiment trend.
    """

    topic: str
    sentiment: Sentiment
    count: int
    fraction: float
    previous_fraction: float | None
    bucket_counts: list[int]


class RisingPhrase(Result):
    """A phrase, the fraction of reviews that contain it in two periods, and the later ones' ids."""

    text: str
    fraction: float
    previous_fraction: float
    review_ids: list[int]


class DropExplanation(Result):
    """The phrases that rose among negative reviews from the previous period to this one."""

    negative_count: int
    previous_negative_count: int
    phrases: list[RisingPhrase]


class ModelChange(Result):
    """A deployment that replaced the live model."""

    day: date
    model_version: int
    reason: str


class LengthBin(Result):
    """The number of reviews of one sentiment with from `min_words` to under twice as many words."""

    min_words: int
    sentiment: Sentiment
    review_count: int


class SourceHealth(Result):
    """The latest `model_health` row of one source and measure."""

    source: str
    measure: str
    day: date
    reviews: int
    value: float
    reference: float | None
    message: str | None


class RunRecord(Result):
    """A run and its row counts. `message` is its error, or else the reason for its `outcome`."""

    run_id: int
    kind: str
    status: str
    # The status or, for a retraining that ended, "promoted", "refused" or "not trained".
    outcome: str
    started_at: datetime
    seconds: int | None
    new: int | None
    rejected: int | None
    scored: int | None
    device: str | None
    message: str | None


class RetrainingProgress(Result):
    """The current step of the process that `start_retraining` started, or its error."""

    process_id: int
    description: str
    fraction: float | None = None
    has_failed: bool = False


class RejectCount(Result):
    """The number of uncorrected rejects of one source and reason."""

    source: str
    reason: str
    row_count: int
