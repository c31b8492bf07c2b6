"""Finds the reviews and versions of a batch that are stored, erased, or repeated within it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sql.transaction import Transaction
from nightscore.tasks.stored_hashes import format_uuid_array

_MATCH_SCHEMA = pa.schema(
    {
        "row_index": pa.int64(),
        "is_erased": pa.bool_(),
        "review_id": pa.int64(),
        "version_id": pa.int64(),
        "version_count": pa.int64(),
    }
)


class StoredMatches(NamedTuple):
    """What the database has for each row of a batch. A row with no match has 0."""

    is_erased: np.ndarray
    review_ids: np.ndarray
    version_ids: np.ndarray
    version_counts: np.ndarray


class BatchLookup:
    """The lookup of identified rows. The constructor does the work that needs no database.

    Attributes:
        rows: The rows.
        first_with_key: For each row, the index of the first row of its review.
        first_with_version: For each row, the index of the first row of its version.
    """

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows
        attribute_hashes = rows["attribute_hash"].cast(pa.string())
        self._parameters = {
            "keys": format_uuid_array(rows["key"]),
            "fingerprints": format_uuid_array(rows["fingerprint"]),
            "attribute_hashes": format_uuid_array(attribute_hashes),
        }
        self.first_with_key = self.first_with_version = _get_first_indices(rows["key"])
        if (self.first_with_key != np.arange(len(rows))).any():
            versions = pc.binary_join_element_wise(rows["fingerprint"], attribute_hashes, "")
            self.first_with_version = _get_first_indices(versions)

    def fetch_matches(self, transaction: Transaction, has_erasures: bool) -> StoredMatches:
        """Return the matches. `has_erasures` is whether the table `erased` has any row."""
        parameters = self._parameters
        matches = _MATCH_SCHEMA.empty_table()
        if transaction.fetch_value("store.has_stored_keys", **parameters) or (
            has_erasures and transaction.fetch_value("store.has_erased_keys", **parameters)
        ):
            matches = transaction.fetch_table("store.look_up_rows", _MATCH_SCHEMA, **parameters)
        row_indices, *matched_columns = (column.to_numpy() for column in matches.columns)
        columns = [np.zeros(len(self.rows), values.dtype) for values in matched_columns]
        for column, values in zip(columns, matched_columns, strict=True):
            column[row_indices] = values
        return StoredMatches(*columns)


def _get_first_indices(values: pa.ChunkedArray) -> np.ndarray:
    """Return, for each value, the index of its first occurrence."""
    codes = values.combine_chunks().dictionary_encode().indices.to_numpy()
    first_indices: np.ndarray = np.unique(codes, return_index=True)[1][codes]
    return first_indices
