"""The model-written, model-labelled reviews in 16 languages that ship with the package.

Fine-tuning replays the "train" split. The gate measures forgetting on the "check" split.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightscore.models.architecture import ClassIndices
from nightscore.sentiment import TOPIC_LABELS, Sentiment, Tone

_SIGNS = {Sentiment.POSITIVE: "+", Sentiment.NEGATIVE: "-"}


@dataclass(frozen=True)
class ReplaySet:
    """Texts with their language, their index in `Tone`, and a mask over `TOPIC_LABELS`."""

    texts: pa.Array
    languages: NDArray[np.str_]
    tones: ClassIndices
    topic_mask: NDArray[np.bool_]


@cache
def read_replay_set(split: Literal["train", "check"]) -> ReplaySet:
    """Return the shipped reviews of one split."""
    lines = (files(__package__) / "replay.jsonl").read_bytes().splitlines()
    rows = [row for row in map(json.loads, lines) if row["split"] == split]
    names = [topic + _SIGNS[sentiment] for topic, sentiment in TOPIC_LABELS]
    return ReplaySet(
        pa.array([row["text"] for row in rows], pa.string()),
        np.array([row["language"] for row in rows]),
        np.array([list(Tone).index(row["tone"]) for row in rows]),
        np.array([[name in row["topics"] for name in names] for row in rows]),
    )
