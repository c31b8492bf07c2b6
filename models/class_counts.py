"""The minimum number of labelled rows per class, for each step that needs labels."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nightscore.sentiment import Sentiment

MIN_ROWS_TO_FIT = 1
MIN_ROWS_TO_COMPARE = 3
MIN_ROWS_TO_GATE = 10


def count_classes(
    labels: ArrayLike, class_names: Sequence[str] = tuple(Sentiment)
) -> dict[str, int]:
    """Return the number of rows of each class by name, given each row's class index."""
    counts = np.bincount(np.asarray(labels, np.int64), minlength=len(class_names))
    return dict(zip(map(str, class_names), counts.tolist(), strict=True))


def describe_label_shortage(
    class_counts: Mapping[str, int], min_rows_per_class: int, dataset_name: str
) -> str | None:
    """Return a message if any class has fewer than `min_rows_per_class` rows, and else None."""
    if min(class_counts.values()) >= min_rows_per_class:
        return None
    counts = " and ".join(f"{count:,} {name}" for name, count in class_counts.items())
    return (
        f"Too few labels: {dataset_name} has {counts} reviews, and needs at least "
        f"{min_rows_per_class} of each class."
    )
