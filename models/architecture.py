"""The contract that an architecture implements. `model.Model` adds the logic that all share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from nightscore.models.text.cleaning import Texts
from nightscore.results.registry import EpochMetrics
from nightscore.sentiment import TOPIC_LABELS, Sentiment, Tone

type Floats = NDArray[np.floating[Any]]
type ClassIndices = NDArray[np.int64]


@dataclass(frozen=True)
class Examples:
    """Labelled reviews.

    Attributes:
        texts: The review texts.
        labels: Each review's `Sentiment.class_index`. Booleans are converted, True to positive.
        rating: Each review's rating, scaled to 0..1, or NaN where it is unknown.
        soft_labels: A teacher model's probability of positive. Only the default LSTM uses it.
    """

    texts: Texts
    labels: NDArray[np.int64 | np.bool_]
    rating: Floats
    soft_labels: Floats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", np.asarray(self.labels, np.int64))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_positive(self) -> NDArray[np.bool_]:
        """The labels as the targets of a binary loss."""
        return np.asarray(self.labels == Sentiment.POSITIVE.class_index)

    @property
    def prior_log_odds(self) -> float:
        """The log-odds of the positive class among the labels."""
        return float(np.log(self.is_positive.sum() / (~self.is_positive).sum()))


@dataclass(frozen=True)
class Annotations:
    """The tone labels and topic corrections of reviews. Only the cascade learns from them.

    Attributes:
        texts: The review texts.
        tones: Each review's index in `Tone`, or -1 where it has no tone label.
        excluded_tones: Whether the label rules out each tone. A "positive" label from a file that
            never says "mixed" leaves that tone possible.
        topics: For each of `TOPIC_LABELS`, 1 if present, 0 if absent, or -1 if not corrected.
    """

    texts: pa.Array
    tones: ClassIndices
    excluded_tones: NDArray[np.bool_]
    topics: NDArray[np.int8]

    @classmethod
    def create_empty(cls) -> Self:
        """Return annotations of no review."""
        return cls(
            pa.array([], pa.string()),
            np.zeros(0, np.int64),
            np.zeros((0, len(Tone)), np.bool_),
            np.zeros((0, len(TOPIC_LABELS)), np.int8),
        )

    def filter_rows(self, mask: NDArray[np.bool_]) -> Self:
        """Return the rows where `mask` is true."""
        texts, *columns = vars(self).values()
        return type(self)(texts.filter(mask), *(column[mask] for column in columns))


@dataclass(frozen=True)
class TrainingData:
    """The inputs of one training run."""

    train: Examples
    validation: Examples
    unlabelled: Texts = ()
    annotations: Annotations = field(default_factory=Annotations.create_empty)


@dataclass(frozen=True)
class ClassifierOutput:
    """A classifier's uncalibrated outputs.

    Attributes:
        logits: Shape `(row_count, class_count)`, with columns in the order of `Sentiment`.
        unknown_fraction: The fraction of each text's words that are out of vocabulary, or None
            if the classifier has no word vocabulary.
    """

    logits: Floats
    unknown_fraction: Floats | None = None

    @classmethod
    def from_log_odds(cls, log_odds: Floats, unknown_fraction: Floats | None = None) -> Self:
        """Build the output of a classifier that computes one logit, that of the positive class."""
        logits = np.zeros((len(log_odds), len(Sentiment)), log_odds.dtype)
        logits[:, Sentiment.POSITIVE.class_index] = log_odds
        return cls(logits, unknown_fraction)

    @property
    def log_odds(self) -> Floats:
        """The log-odds of the positive class against the negative class, for each text."""
        positive, negative = Sentiment.POSITIVE.class_index, Sentiment.NEGATIVE.class_index
        return self.logits[:, positive] - self.logits[:, negative]


@dataclass(frozen=True)
class Parameters:
    """A classifier's learned state, as JSON values and arrays."""

    values: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


class Classifier(Protocol):
    """A trained classifier of cleaned texts."""

    def predict_logits(self, texts: pa.Array) -> ClassifierOutput:
        """Classify cleaned, non-empty texts. A text's output must not depend on the other texts."""

    def get_parameters(self) -> Parameters:
        """Return the state from which `Architecture.restore` rebuilds this classifier."""


@dataclass(frozen=True)
class FitResult:
    """A trained classifier, its metrics for each epoch, and whether it started from a parent."""

    classifier: Classifier
    learning_curve: list[EpochMetrics] = field(default_factory=list)
    warm_started: bool = False


class Hyperparameters(BaseModel):
    """The base class of each architecture's settings, which are stored with the model."""

    model_config = ConfigDict(extra="forbid", frozen=True)


@dataclass(frozen=True)
class Architecture:
    """The functions that train and restore one type of classifier.

    Attributes:
        settings: The class that validates the architecture's hyperparameters.
        fit: `fit(data, settings, parent, seed)` trains a classifier. It receives cleaned,
            non-empty texts in Arrow arrays. `data.train` has both classes, and `data.validation`
            may be empty. `parent` is a classifier of the same architecture, or None.
        restore: The inverse of `Classifier.get_parameters`.
    """

    settings: type[Hyperparameters]
    fit: Callable[[TrainingData, Any, Any, int], FitResult]
    restore: Callable[[Parameters], Classifier]
