"""The rows and targets of fine-tuning: the user's labels, and the parent's outputs for the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import expit, softmax

from nightscore.models.architecture import ClassIndices, Floats, TrainingData
from nightscore.models.lstm.cascade import NetworkCalibration
from nightscore.models.lstm.epochs import encode_truncated
from nightscore.models.lstm.fine_tuning.replay import read_replay_set
from nightscore.models.lstm.layout import SENTIMENT_COLUMN, STAR_COLUMNS, TONE_COLUMNS
from nightscore.models.predictions import NOT_SCORED
from nightscore.models.text.tokenizer import Tokens, Vocabulary
from nightscore.sentiment import TOPIC_LABELS, Tone

# A row of logits, targets or loss weights has the review head's columns, then the topics.
TOPIC_COLUMNS = slice(STAR_COLUMNS.stop, STAR_COLUMNS.stop + len(TOPIC_LABELS))
_POLAR_TONES = [list(Tone).index(tone) for tone in (Tone.NEGATIVE, Tone.POSITIVE)]
_TONE_WEIGHT, _STAR_WEIGHT, _TOPIC_WEIGHT = 0.5, 0.3, 0.25
_TONE_LABEL_WEIGHT, _TOPIC_CORRECTION_WEIGHT = 1.0, 2.0
# The parent repeats a corrected mistake on the user's uncorrected reviews, so it counts less there.
_CORRECTED_TOPIC_WEIGHT = 0.01
# Rows with a topic correction are repeated, up to this fraction of the user's rows.
_CORRECTED_ROW_FRACTION, _MAX_REPEAT_COUNT = 0.2, 5
# The replay set has one row for every two of the user's, and at least this many.
_MIN_REPLAY_ROWS = 1000
# Shipped reviews are one sentence, so some are joined to keep the parent's outputs on long ones.
_JOINED_ROW_FRACTION, _MAX_JOINED_TEXTS = 0.15, 12


@dataclass(frozen=True)
class FineTuningRows:
    """The user's reviews and the replayed ones, with whatever labels each has.

    Attributes:
        tokens: The texts.
        is_replayed: Whether a row is from the replay set. Such a row has no label.
        labels: The index in `Sentiment`, or NOT_SCORED.
        rating: From 0 to 1, or NaN.
        tones: As in `Annotations`.
        excluded_tones: As in `Annotations`.
        topics: As in `Annotations`.
    """

    tokens: Tokens
    is_replayed: NDArray[np.bool_]
    labels: ClassIndices
    rating: Floats
    tones: ClassIndices
    excluded_tones: NDArray[np.bool_]
    topics: NDArray[np.int8]

    @classmethod
    def build(cls, data: TrainingData, vocabulary: Vocabulary, rng: np.random.Generator) -> Self:
        """Join the labelled reviews, their annotations and a sample of the replay set."""
        train, annotations = data.train, data.annotations
        extra_texts = pc.unique(annotations.texts)
        extra_texts = extra_texts.filter(pc.invert(pc.is_in(extra_texts, train.texts)))
        user_texts = pa.concat_arrays([train.texts, extra_texts])
        texts = pa.concat_arrays([user_texts, _sample_replay_texts(len(user_texts) // 2, rng)])
        # The index -1 selects the row of unknowns that is appended below.
        indices = pc.index_in(user_texts, annotations.texts).fill_null(-1).to_numpy()
        indices = np.append(indices, np.full(len(texts) - len(user_texts), -1))
        padding = (0, len(texts) - len(train))
        rows = cls(
            encode_truncated(vocabulary, texts),
            np.arange(len(texts)) >= len(user_texts),
            np.pad(train.labels, padding, constant_values=NOT_SCORED),
            np.pad(train.rating, padding, constant_values=np.nan),
            np.append(annotations.tones, NOT_SCORED)[indices],
            np.pad(annotations.excluded_tones, ((0, 1), (0, 0)))[indices],
            np.pad(annotations.topics, ((0, 1), (0, 0)), constant_values=-1)[indices],
        )
        corrected = np.flatnonzero(rows.has_topic_correction)
        repeat_count = int(_CORRECTED_ROW_FRACTION * len(user_texts) / max(len(corrected), 1))
        repeats = corrected.repeat(np.clip(repeat_count, 1, _MAX_REPEAT_COUNT) - 1)
        return rows.select(np.append(np.arange(len(texts)), repeats))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_topic_correction(self) -> NDArray[np.bool_]:
        """Whether each row has a correction of at least one topic."""
        return np.asarray((self.topics >= 0).any(axis=1))

    def select(self, indices: NDArray[np.int64]) -> Self:
        """Return the rows at `indices`."""
        tokens, *columns = vars(self).values()
        return type(self)(tokens.select(indices), *(column[indices] for column in columns))


@dataclass(frozen=True)
class Targets:
    """The target probability and the loss weight of each row's logits."""

    probabilities: Floats
    weights: Floats


def get_calibration_terms(calibration: NetworkCalibration) -> tuple[Floats, Floats]:
    """Return the factors and the terms that calibrate a row of logits."""
    slopes, intercepts = np.ones(TOPIC_COLUMNS.stop), np.zeros(TOPIC_COLUMNS.stop)
    slopes[SENTIMENT_COLUMN] = calibration.sentiment_slope
    intercepts[SENTIMENT_COLUMN] = calibration.sentiment_intercept
    intercepts[TONE_COLUMNS] = calibration.tone_biases
    slopes[TOPIC_COLUMNS] = calibration.topic_slope
    intercepts[TOPIC_COLUMNS] = calibration.topic_intercept
    return slopes.astype(np.float32), intercepts.astype(np.float32)


def build_targets(rows: FineTuningRows, parent_logits: Floats) -> Targets:
    """Return the parent's probabilities, replaced wherever a label says otherwise.

    Args:
        rows: The rows and their labels.
        parent_logits: One network's calibrated logits before fine-tuning.
    """
    probabilities = expit(parent_logits)
    weights = np.full_like(probabilities, _TOPIC_WEIGHT)
    for columns, weight in ((TONE_COLUMNS, _TONE_WEIGHT), (STAR_COLUMNS, _STAR_WEIGHT)):
        probabilities[:, columns] = softmax(parent_logits[:, columns], axis=1)
        weights[:, columns] = weight
    tones, stars = probabilities[:, TONE_COLUMNS], probabilities[:, STAR_COLUMNS]

    has_label = rows.labels != NOT_SCORED
    labels = rows.labels[has_label]
    # Where the parent has the wrong sentiment, its tones and stars are mirrored to match the label.
    wrong = np.flatnonzero(has_label & ((parent_logits[:, SENTIMENT_COLUMN] > 0) != rows.labels))
    tones[np.ix_(wrong, _POLAR_TONES)] = tones[np.ix_(wrong, _POLAR_TONES[::-1])]
    stars[wrong] = stars[wrong, ::-1]
    probabilities[has_label, SENTIMENT_COLUMN] = labels
    weights[:, SENTIMENT_COLUMN] = 1
    # The square root moves the decision boundary halfway from even odds to those of the labels.
    label_weights = np.bincount(labels)[labels] ** -0.5
    weights[has_label, SENTIMENT_COLUMN] = label_weights * len(labels) / label_weights.sum()

    rated = np.flatnonzero(~np.isnan(rows.rating))
    stars[rated] /= 2
    stars[rated, np.round(rows.rating[rated] * (stars.shape[1] - 1)).astype(np.int64)] += 0.5

    # A tone that the label does not exclude keeps its probability, so that it is not forgotten.
    toned = np.flatnonzero(rows.tones != NOT_SCORED)
    tones[toned, rows.tones[toned]] += (tones * rows.excluded_tones).sum(axis=1)[toned]
    tones[rows.excluded_tones] = 0
    weights[toned, TONE_COLUMNS] = _TONE_LABEL_WEIGHT

    is_corrected, topic_weights = rows.topics >= 0, weights[:, TOPIC_COLUMNS]
    probabilities[:, TOPIC_COLUMNS][is_corrected] = rows.topics[is_corrected]
    topic_weights[np.ix_(~rows.is_replayed, is_corrected.any(axis=0))] = _CORRECTED_TOPIC_WEIGHT
    topic_weights[is_corrected] = _TOPIC_CORRECTION_WEIGHT
    return Targets(probabilities, weights)


def _sample_replay_texts(row_count: int, rng: np.random.Generator) -> pa.Array:
    """Return shipped texts, and longer ones that each join several of one language."""
    replay = read_replay_set("train")
    texts = np.array(replay.texts.to_pylist(), object)
    indices = rng.permutation(len(texts))[: max(row_count, _MIN_REPLAY_ROWS)]
    joined = [
        ". ".join(
            rng.choice(texts[replay.languages == language], rng.integers(_MAX_JOINED_TEXTS) + 1)
        )
        for language in replay.languages[indices[: int(_JOINED_ROW_FRACTION * len(indices))]]
    ]
    return pa.array([*texts[indices], *joined], pa.string())
