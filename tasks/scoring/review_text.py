"""The arguments of `Model.predict` for reviews that have a title and a text."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.models.text.words import Offsets
from nightscore.tasks.model_input import get_model_text


class ReviewTexts(NamedTuple):
    """Each review's joined title and text, and the byte offset at which the text starts."""

    texts: pa.Array
    text_starts: Offsets | None


def join_review_texts(reviews: pa.Table) -> ReviewTexts:
    """Join the columns `title` and `text`, leaving out a title that is not informative."""
    texts = get_model_text(reviews)
    starts = pc.subtract(pc.binary_length(texts), pc.binary_length(reviews["text"]))
    return ReviewTexts(texts, starts.fill_null(0).cast(pa.int64()).to_numpy())
