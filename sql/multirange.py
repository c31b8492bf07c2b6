"""Sets of ids as Postgres multiranges, which store consecutive ids in a few bytes."""

import numpy as np
from numpy.typing import ArrayLike


def format_multirange(ids: ArrayLike) -> str:
    """Return the multirange literal of `ids`, such as "{[1,3],[7,7]}"."""
    sorted_ids = np.unique(ids)
    if not len(sorted_ids):
        return "{}"
    gap_indices = np.flatnonzero(np.diff(sorted_ids) > 1)
    starts, ends = sorted_ids[np.r_[0, gap_indices + 1]], sorted_ids[np.r_[gap_indices, -1]]
    return "{" + ",".join(f"[{start},{end}]" for start, end in zip(starts, ends, strict=True)) + "}"
