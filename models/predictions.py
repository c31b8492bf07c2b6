"""A model's outputs for a batch of texts, and their conversion to columns.

The `scores` table, `nightscore.predict`, `predict --file` and `predict --json` all take their
columns from `Predictions.to_table`. To add an output, add a field and a column here, compute it in
`Model.predict`, and declare it in `results.scoring.Prediction` and in a migration.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightscore.models.architecture import ClassIndices, Floats
from nightscore.sentiment import TOPIC_LABELS, Sentiment, Tone

SCORED, NO_TEXT, UNSUPPORTED_LANGUAGE = "scored", "no_text", "unsupported_language"
# The class index of a text whose status is not SCORED.
NOT_SCORED = -1
# A prediction is uncertain if its probability is within this margin of 0.5, or as near to the
# decision threshold in log-odds.
UNCERTAIN_MARGIN = 0.2
# The precision of a stored or displayed probability.
PROBABILITY_DECIMALS = 6
TOPIC_TYPE = pa.struct(
    {
        "topic": pa.string(),
        "sentiment": pa.string(),
        "probability": pa.float64(),
        "passage": pa.string(),
    }
)


@dataclass(frozen=True)
class Predictions:
    """A model's outputs, with one row for each text.

    Attributes:
        status: SCORED, NO_TEXT or UNSUPPORTED_LANGUAGE.
        probabilities: Shape `(row_count, class_count)`. NaN where a text is not scored.
        class_index: The predicted class, or NOT_SCORED.
        uncertain: Whether a scored text is near the threshold, or mostly out of vocabulary.
        unknown_fraction: The fraction of out-of-vocabulary words. 0 if there is no vocabulary.
        word_count: The number of whitespace-separated words after cleaning.
        language: The language code, which is "" only where there is no text.
        tone_index: The position in `Tone`, or NOT_SCORED where there is no tone.
        stars: The predicted rating from 1 to 5, or 0 where there is none.
        topic_mask: Whether each text has each of `TOPIC_LABELS`.
        topic_probabilities: The probability of each true element of `topic_mask`, in row order.
        passages: The evidence for each of those elements.
    """

    status: NDArray[np.str_]
    probabilities: Floats
    class_index: ClassIndices
    uncertain: NDArray[np.bool_]
    unknown_fraction: Floats
    word_count: NDArray[np.int64]
    language: NDArray[np.str_]
    tone_index: ClassIndices
    stars: NDArray[np.int64]
    topic_mask: NDArray[np.bool_]
    topic_probabilities: Floats
    passages: pa.Array

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        """Join the predictions of one or more batches, in order."""
        columns = ([getattr(batch, field.name) for batch in batches] for field in fields(cls))
        return cls(*map(_concatenate_arrays, columns))

    def __len__(self) -> int:
        return len(self.status)

    @property
    def is_scored(self) -> NDArray[np.bool_]:
        """Whether each text has a predicted class."""
        return np.asarray(self.status == SCORED)

    @property
    def probability(self) -> Floats:
        """Each text's probability of the positive class."""
        return self.probabilities[:, Sentiment.POSITIVE.class_index]

    @property
    def topics(self) -> pa.Array:
        """Each text's list of `TOPIC_TYPE`, most probable first. Null where it is not scored."""
        rows, labels = np.nonzero(self.topic_mask)
        order = np.lexsort((-self.topic_probabilities, rows))
        topics, sentiments = (
            pa.array(names, pa.string()) for names in zip(*TOPIC_LABELS, strict=True)
        )
        columns = [
            topics.take(labels),
            sentiments.take(labels),
            self.topic_probabilities.astype(np.float64).round(PROBABILITY_DECIMALS),
            self.passages,
        ]
        return pa.ListArray.from_arrays(
            np.searchsorted(rows, np.arange(len(self) + 1)).astype(np.int32),
            pa.StructArray.from_arrays(columns, fields=list(TOPIC_TYPE)).take(order),
            mask=pa.array(~self.is_scored),
        )

    def to_table(self) -> pa.Table:
        """Return `status` and the public outputs. Only `language` is set for an unscored text."""
        null_mask = ~self.is_scored
        class_names = pa.array([sentiment.value for sentiment in Sentiment])
        tone_names = pa.array([tone.value for tone in Tone])
        return pa.table(
            {
                "status": pa.array(self.status, pa.string()),
                "sentiment": class_names.take(pa.array(self.class_index, mask=null_mask)),
                "probability": pa.array(
                    self.probability.round(PROBABILITY_DECIMALS), pa.float64(), mask=null_mask
                ),
                "uncertain": pa.array(self.uncertain, pa.bool_(), mask=null_mask),
                "language": pa.array(self.language, pa.string(), mask=self.language == ""),
                "tone": tone_names.take(pa.array(self.tone_index, mask=self.tone_index < 0)),
                "stars": pa.array(self.stars, pa.int64(), mask=self.stars == 0),
                "topics": self.topics,
            }
        )


def _concatenate_arrays(arrays: list[Any]) -> Any:
    return pa.concat_arrays(arrays) if isinstance(arrays[0], pa.Array) else np.concatenate(arrays)
