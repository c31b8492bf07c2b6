"""Decides which review each row of a load is."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.schema import Chunk, MalformedRow
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction
from nightscore.tasks.stored_hashes import (
    KeyHasher,
    compute_attribute_hashes,
    compute_fingerprints,
    compute_text_hashes,
    format_uuid_array,
    is_long_text,
    is_real_author,
)

# The constants that can distinguish two inputs' reviews.
_DISTINGUISHING_COLUMNS = ("product", "author")
_KEY_MATCH_SCHEMA = pa.schema({"row_index": pa.int64(), "key": pa.string()})


class RowIdentifier:
    """Identifies the rows of one load, which must be passed in input order.

    It reads only what other loads have committed, in transactions of its own, so it can run while
    the load's transaction is writing. The caller holds the lock of `source`.

    Args:
        source: The source of the load.
        input_digest: The hash of the input's content, or None for a source that has none.
        key_digest: The digest that keys use: `input_digest`, or that of a prefix of the input.
        has_row_sources: Whether rows can belong to other sources.

    Attributes:
        is_known_input: Whether an input with the same content has been loaded into `source`.
    """

    def __init__(
        self,
        database: Database,
        source: str,
        input_digest: str | None,
        key_digest: str | None,
        has_row_sources: bool,
    ) -> None:
        self._database = database
        self._source = source
        with database.transaction() as transaction:
            self._has_format_1_keys, self.is_known_input = transaction.execute(
                "identity.describe_sources",
                source=source,
                digest=input_digest,
                has_row_sources=has_row_sources,
            ).one()
        self._hasher = KeyHasher(key_digest)
        self._constant_hasher = KeyHasher(key_digest)
        self._format_1_hasher = KeyHasher(key_digest, key_format=1)

    def identify_rows(self, rows: pa.Table, chunk: Chunk) -> pa.Table:
        """Return `rows`, the rows of `chunk` with their `source`, with these columns appended.

        - `key`, `text_hash`, `fingerprint` and `attribute_hash`: the stored hashes.
        - `alias`: the row's own key, if `key` is one in format 1.
        - `former_text_hash`: the text that a version 1 layout read, if it read other values.
        """
        rows = rows.append_column("text_hash", compute_text_hashes(rows["text"]))
        key_rows = _replace_columns(rows, chunk.key_overrides)
        former_rows = _replace_columns(rows, chunk.former_overrides or chunk.key_overrides)
        if "row_source" in chunk.former_overrides:
            sources = former_rows["row_source"].fill_null(self._source)
            former_rows = _replace_columns(former_rows, {"source": sources})
        keys = self._hasher.compute_keys(key_rows)
        aliases = pa.nulls(len(rows), pa.string())
        with self._database.transaction() as transaction:
            transaction.execute("session.use_indexes")
            if chunk.key_overrides.keys() & _DISTINGUISHING_COLUMNS:
                keys = self._resolve_constants(transaction, keys, rows, key_rows)
            if self._has_format_1_keys:
                own_keys = keys
                keys = self._adopt_format_1_keys(transaction, keys, rows, former_rows, chunk)
                aliases = pc.if_else(pc.equal(keys, own_keys), None, own_keys)
            keys = _match_exported_reviews(transaction, keys, rows)

        rows = rows.append_column("key", keys)
        # A relative date differs in every export, and must not make a new version of each review.
        stable_dates = pc.if_else(
            rows["date_is_approximate"].is_valid(), key_rows["reviewed_at"], rows["reviewed_at"]
        )
        columns = {
            "fingerprint": compute_fingerprints(
                _replace_columns(rows, {"reviewed_at": stable_dates})
            ),
            "attribute_hash": compute_attribute_hashes(rows),
            "alias": aliases,
            "former_text_hash": _get_former_text_hashes(rows, former_rows, chunk),
        }
        return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | columns)

    def identify_malformed_rows(self, rows: list[MalformedRow]) -> pa.Table:
        """Return `rows` as a table of rejects."""
        return self._hasher.hash_malformed_rows(rows, self._source)

    def _resolve_constants(
        self, transaction: Transaction, keys: pa.Array, rows: pa.Table, key_rows: pa.Table
    ) -> pa.Array:
        """Return `keys`, which ignore constants, except where only a constant tells reviews apart.

        Two products' exports can both have "Great!" on one day. An export that is loaded again
        with another constant has the same reviews.
        """
        constants = {name: rows[name] for name in _DISTINGUISHING_COLUMNS}
        constant_keys = self._constant_hasher.compute_keys(_replace_columns(key_rows, constants))
        if constant_keys.equals(keys):
            return keys
        matches = transaction.execute(
            "identity.match_constant_keys",
            keys=format_uuid_array(keys),
            constant_keys=format_uuid_array(constant_keys),
            products=rows["product"].to_pylist(),
            authors=rows["author"].to_pylist(),
        )
        is_constant_key_known, has_other_constant = np.array(list(map(tuple, matches)), bool).T
        if has_other_constant.any() and not self.is_known_input:
            is_distinctive = pc.or_(is_long_text(rows["text"]), is_real_author(key_rows["author"]))
            if not (has_other_constant & np.asarray(is_distinctive)).any():
                is_constant_key_known |= has_other_constant
            elif has_other_constant.mean() < 0.5:
                is_constant_key_known |= has_other_constant & ~np.asarray(is_distinctive)
        return pc.if_else(is_constant_key_known, constant_keys, keys)

    def _adopt_format_1_keys(
        self,
        transaction: Transaction,
        keys: pa.Array,
        rows: pa.Table,
        former_rows: pa.Table,
        chunk: Chunk,
    ) -> pa.Array:
        former_keys = self._format_1_hasher.compute_keys(former_rows)
        indices = pc.indices_nonzero(pc.not_equal(keys, former_keys))
        if not len(indices):
            return keys
        # Unrelated reviews shared an id that is now ignored, such as "#NAME?".
        has_lost_id = pc.and_(rows["external_id"].is_null(), former_rows["external_id"].is_valid())
        required_text_hashes = pc.if_else(has_lost_id, former_rows["text_hash"], None)
        matches = transaction.fetch_table(
            "identity.match_format_1_keys",
            _KEY_MATCH_SCHEMA,
            keys=format_uuid_array(keys.take(indices)),
            former_keys=format_uuid_array(former_keys.take(indices)),
            titles=former_rows["title"].take(indices).to_pylist(),
            ratings=former_rows["rating"].take(indices).to_pylist(),
            have_text=former_rows["text"].is_valid().take(indices).to_pylist(),
            text_hashes=format_uuid_array(required_text_hashes.take(indices)),
            is_reinterpreted=bool(chunk.former_overrides),
        )
        return _replace_keys(keys, indices.take(matches["row_index"]), matches["key"])


def _match_exported_reviews(transaction: Transaction, keys: pa.Array, rows: pa.Table) -> pa.Array:
    """Give each row of an export from this database the key of the review that it came from."""
    is_candidate = pc.and_(rows["exported_review_id"].is_valid(), rows["external_id"].is_null())
    indices = pc.indices_nonzero(is_candidate.combine_chunks())
    if not len(indices):
        return keys
    matches = transaction.fetch_table(
        "identity.match_exported_reviews",
        _KEY_MATCH_SCHEMA,
        review_ids=rows["exported_review_id"].take(indices).to_pylist(),
        sources=rows["source"].take(indices).to_pylist(),
        text_hashes=format_uuid_array(rows["text_hash"].take(indices)),
        titles=rows["title"].take(indices).to_pylist(),
    )
    return _replace_keys(keys, indices.take(matches["row_index"]), matches["key"])


def _get_former_text_hashes(rows: pa.Table, former_rows: pa.Table, chunk: Chunk) -> pa.ChunkedArray:
    differs = pa.repeat(False, len(rows))
    for name in chunk.former_overrides:
        is_equal = pc.equal(rows[name], former_rows[name]).fill_null(False)
        are_null = pc.and_(rows[name].is_null(), former_rows[name].is_null())
        differs = pc.or_(differs, pc.invert(pc.or_(is_equal, are_null)))
    return pc.if_else(differs, former_rows["text_hash"], None)


def _replace_keys(keys: pa.Array, indices: pa.Array, replacements: pa.ChunkedArray) -> pa.Array:
    values = keys.to_numpy(zero_copy_only=False)
    values[indices.to_numpy()] = replacements.to_numpy()
    return pa.array(values, pa.string())


def _replace_columns(rows: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    if "text" in columns:
        columns = {**columns, "text_hash": compute_text_hashes(columns["text"])}
    for name, column in columns.items():
        rows = rows.set_column(rows.schema.get_field_index(name), name, column)
    return rows
