"""Evaluates uniqueness over all the batches of a load, so that the first copy of a value passes.

Great Expectations sees one batch, and fails every copy.
"""

import numpy as np
import pandas as pd

from nightscore.tasks.ingest.validation.expectations import Expectation
from nightscore.tasks.ingest.validation.suite import Outcome

UNIQUENESS_TYPES = ("expect_column_values_to_be_unique", "expect_compound_columns_to_be_unique")


class DuplicateFinder:
    """Finds the later copies for one uniqueness expectation. It keeps 8 bytes for each row."""

    def __init__(self, expectation: Expectation) -> None:
        self._expectation = expectation
        kwargs = expectation.kwargs
        self._columns = list(kwargs.get("column_list") or [kwargs["column"]])
        self._ignore_row_if = kwargs.get("ignore_row_if", "all_values_are_missing")
        self._seen_hashes = np.empty(0, np.uint64)

    @property
    def selector(self) -> Expectation:
        """An expectation that fails exactly the rows that match the `row_condition`."""
        condition = {
            name: value
            for name, value in self._expectation.kwargs.items()
            if name in ("row_condition", "condition_parser")
        }
        return Expectation(
            type="expect_column_values_to_be_null",
            kwargs={"column": "size_bytes", **condition},
            description=self._expectation.name,
        )

    @property
    def columns(self) -> list[str]:
        """The columns whose values must be unique together."""
        return self._columns

    def find_duplicates(self, frame: pd.DataFrame, row_indices: np.ndarray) -> Outcome:
        """Return which of the rows `row_indices` repeat a value of this or an earlier call."""
        values = frame[self._columns].iloc[row_indices]
        if self._ignore_row_if != "never":
            values = values.dropna(how="any" if self._ignore_row_if.startswith("any") else "all")
        hashes = pd.util.hash_pandas_object(values, index=False).to_numpy()
        seen = self._seen_hashes
        is_duplicate = pd.Index(hashes).duplicated() | (
            seen.searchsorted(hashes, "right") > seen.searchsorted(hashes, "left")
        )
        new_hashes = np.sort(hashes[~is_duplicate])
        self._seen_hashes = np.insert(seen, seen.searchsorted(new_hashes), new_hashes)
        return Outcome(values.index.to_numpy()[is_duplicate], len(values))
