"""Results of scoring stored reviews, and of predicting texts that are not stored."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from nightscore.results.base import Result
from nightscore.sentiment import Sentiment, Tone


class ScoreResult(Result):
    """The number of reviews with each outcome in one run."""

    scored: int
    unsupported_language: int
    failed: int
    # Comma-separated if workers used different devices. None if no batch was scored.
    device: str | None


class PassageContribution(Result):
    """A passage of a text, and its contribution to the score."""

    text: str
    # In log-odds. Above 0, the passage moves the score towards positive. A text's values add up to
    # its log-odds less those of the decision threshold. The name is a key of `predict --json`.
    push: float
    # Character offsets in the predicted text.
    start: int = Field(exclude=True)
    end: int = Field(exclude=True)


class TopicPrediction(Result):
    """Praise of a topic, or a complaint about it."""

    topic: str
    sentiment: Sentiment
    probability: float
    # The sentence that is the evidence, as written.
    passage: str


class Prediction(Result):
    """The model's outputs for one text. Only `language` is set unless `status` is "scored"."""

    status: Literal["scored", "no_text", "unsupported_language"]
    sentiment: Sentiment | None
    # The probability of the positive class.
    probability: float | None
    uncertain: bool | None
    # An ISO 639-1 code.
    language: str | None
    tone: Tone | None
    # From 1 to 5.
    stars: int | None
    # Most probable first.
    topics: list[TopicPrediction] | None
    # In text order. None unless an explanation was requested.
    passages: list[PassageContribution] | None = Field(
        default=None, exclude_if=lambda passages: passages is None
    )


class PredictFileResult(Result):
    """The file that `predict --file` wrote."""

    path: Path
    rows: int
    # The names of the prediction columns, which follow the input's columns.
    added_columns: list[str]
    # Warnings about the input, without review text.
    notes: list[str]
