"""Writes the batches of one load within its transaction. No statement blocks another writer."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from nightscore.sql.binary_copy import encode_binary_rows
from nightscore.sql.multirange import format_multirange
from nightscore.sql.transaction import Transaction
from nightscore.tasks.erased_content import ErasedContent
from nightscore.tasks.ingest.store.lookup import BatchLookup, StoredMatches
from nightscore.tasks.ingest.store.statement_queue import StatementQueue
from nightscore.tasks.model_input import get_effective_labels
from nightscore.tasks.raw_rows import RoleColumns
from nightscore.tasks.stored_hashes import format_uuid_array


@dataclass
class WrittenRows:
    """What the batches of a load have written.

    Attributes:
        load_id: The id of the load.
        first_id: A lower bound of its version ids, above those of its sources' earlier loads.
        time_zone: The reporting time zone when it started.
        erased_count: The number of erased keys when it started.
        new_count: The number of reviews that it created.
        existing_count: The number of rows whose review was stored by an earlier load.
        uncorrected_count: The number of rows from `rejects export` that are still invalid.
        has_revisions: Whether it has a row of a review with several versions.
        corrected_rejects: The reject id and review key of each valid row from `rejects export`.
    """

    load_id: int
    first_id: int
    time_zone: str
    erased_count: int
    new_count: int = 0
    existing_count: int = 0
    uncorrected_count: int = 0
    has_revisions: bool = False
    corrected_rejects: list[tuple[int, str]] = field(default_factory=list)


class ReviewWriter:
    """Stores new reviews and versions, and collects edits and rejects in temporary tables.

    Postgres is the bottleneck, so its slow statements are queued. While Python prepares a batch,
    it looks up the previous one, and copies the versions and creates the reviews of earlier ones.
    Use the writer as a context manager, and call `flush` before any other use of the transaction.
    """

    def __init__(self, transaction: Transaction, load_id: int, columns: RoleColumns) -> None:
        self._transaction = transaction
        transaction.execute("reviews.create_stale_table")
        self.written = WrittenRows(load_id, *transaction.execute("store.prepare_load").one())
        self._erased_content = ErasedContent(transaction, columns)
        self._version_columns, self._reject_columns = (
            set(transaction.fetch_column("store.list_columns", table_name=table_name))
            for table_name in ("review_versions", "pending_rejects")
        )
        transaction.execute("session.use_indexes")
        self._queue = StatementQueue()
        self._looked_up_batch: tuple[BatchLookup, Future[StoredMatches]] | None = None
        # The first and last id of the versions that were copied, but whose reviews do not exist.
        self._copied_ids: tuple[int, int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._queue.close()

    def write(self, valid_rows: pa.Table, invalid_rows: pa.Table, malformed_rows: pa.Table) -> None:
        """Write one batch of identified rows. A later call may raise this batch's error."""
        lookup = BatchLookup(valid_rows)
        self._queue.wait()
        if len(invalid_rows):
            self._write_rejects(invalid_rows)
        if len(malformed_rows):
            is_erased = self._erased_content.match_malformed_rows(malformed_rows)
            self._transaction.copy_rows("pending_rejects", malformed_rows.filter(~is_erased))
        self._write_aliases(valid_rows)
        corrected = valid_rows.select(["reject_id", "key"]).drop_null().to_pydict()
        self.written.corrected_rejects += zip(*corrected.values(), strict=True)
        self._submit_looked_up_batch()
        if len(valid_rows):
            has_erasures = self.written.erased_count > 0
            matches = self._queue.submit(lookup.fetch_matches, self._transaction, has_erasures)
            self._looked_up_batch = lookup, matches

    def flush(self) -> None:
        """Block until every batch is written."""
        self._queue.wait()
        self._submit_looked_up_batch()
        self._submit_reviews()
        self._queue.wait()

    def _submit_looked_up_batch(self) -> None:
        """Queue the rows that match no stored version, as versions of new or existing reviews."""
        if not self._looked_up_batch:
            return
        (lookup, matches), self._looked_up_batch = self._looked_up_batch, None
        written, rows, first_with_key = self.written, lookup.rows, lookup.first_with_key
        is_erased, review_ids, version_ids, version_counts = matches.result()
        written.existing_count += int(((review_ids > 0) & (review_ids < written.first_id)).sum())
        is_erased |= self._erased_content.match_rows(rows) & (review_ids == 0)
        is_stored = version_ids > 0
        is_first = lookup.first_with_version == np.arange(len(rows))
        is_new = is_first & ~is_stored & ~is_erased
        if new_count := int(is_new.sum()):
            first_id = self._transaction.fetch_value("store.reserve_ids", id_count=new_count)
            version_ids[is_new] = np.arange(first_id, first_id + new_count)
            version_ids = version_ids[lookup.first_with_version]
            # A review's id is the id of its first version.
            review_ids = np.where(review_ids > 0, review_ids, version_ids[first_with_key])
        rows = rows.append_column("id", pa.array(version_ids))
        if new_count:
            versions = _select_columns(rows, self._version_columns)
            versions = versions.append_column("review_id", pa.array(review_ids))
            self._submit_versions(versions if is_new.all() else versions.filter(is_new))
            written.new_count += int((is_new & (review_ids == version_ids)).sum())
        self._submit_query(
            "store.record_versions", versions=format_multirange(version_ids[version_ids > 0])
        )

        version_counts += np.bincount(first_with_key, is_new).astype(int)[first_with_key]
        if (is_revised := (version_counts > 1) & ~is_erased).any():
            written.has_revisions = True
            revised_rows = rows.select(["id", "key", "former_text_hash"]).filter(is_revised)
            self._queue.submit(self._transaction.copy_rows, "revised_rows", revised_rows)
        metadata = rows.select(["id", "metadata"]).filter(is_stored & is_first & ~is_erased)
        if len(metadata := metadata.drop_null()):
            self._queue.submit(self._transaction.copy_rows, "batch_metadata", metadata)
            self._submit_query("store.collect_metadata_changes", first_id=written.first_id)

    def _submit_versions(self, versions: pa.Table) -> None:
        # Postgres creates the previous batch's reviews while this one is encoded.
        self._submit_reviews()
        copy = encode_binary_rows(
            "review_versions",
            versions.append_column("load_id", pa.repeat(self.written.load_id, len(versions))),
            uuid_columns=("key", "fingerprint", "text_hash"),
            jsonb_columns=("metadata",),
        )
        self._queue.submit(copy.execute, self._transaction)
        self._copied_ids = versions["id"][0].as_py(), versions["id"][-1].as_py()

    def _submit_reviews(self) -> None:
        if self._copied_ids:
            (first_id, last_id), self._copied_ids = self._copied_ids, None
            self._submit_query(
                "store.insert_reviews",
                first_id=first_id,
                last_id=last_id,
                load_id=self.written.load_id,
                time_zone=self.written.time_zone,
            )

    def _submit_query(self, name: str, /, **parameters: object) -> None:
        self._queue.submit(self._transaction.execute, name, **parameters)

    def _write_aliases(self, rows: pa.Table) -> None:
        if len(aliases := rows.select(["alias", "key"]).drop_null()):
            self._transaction.execute(
                "identity.save_aliases",
                aliases=format_uuid_array(aliases["alias"]),
                keys=format_uuid_array(aliases["key"]),
            )

    def _write_rejects(self, rows: pa.Table) -> None:
        new_rejects = rows.filter(rows["reject_id"].is_null())
        self.written.uncorrected_count += len(rows) - len(new_rejects)
        new_rejects = new_rejects.filter(~self._erased_content.match_rows(new_rejects))
        labels = get_effective_labels(new_rejects)
        columns = _select_columns(new_rejects, self._reject_columns - {"label"})
        self._transaction.copy_rows("pending_rejects", columns.append_column("label", labels))


def _select_columns(rows: pa.Table, names: set[str]) -> pa.Table:
    return rows.select([name for name in rows.column_names if name in names])
