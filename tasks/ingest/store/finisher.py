"""Applies the edits and stores the rejects that the batches of one load have collected."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from nightscore.errors import InputError
from nightscore.results.ingest import RowCounts
from nightscore.sources.schema import TIMESTAMP
from nightscore.sql.transaction import Lock, Transaction
from nightscore.tasks.erased_content import ErasedContent
from nightscore.tasks.ingest.store.writer import WrittenRows
from nightscore.tasks.reviews import (
    PLACEHOLDER_AUTHOR_PATTERN,
    apply_merged_reviews,
    compute_merged_reviews,
)

_CONFLICT_HINT = (
    "Pass --source NAME if it is from another platform, --id none if the ids are row numbers, "
    "or --overwrite if it is an edit."
)
# A file that exceeds one of these fractions was probably misread, and is refused.
_MAX_REJECTED_FRACTION = 0.5
_MAX_REWRITTEN_FRACTION = 0.5
_MAX_REUSED_ID_FRACTION = 0.2
_CONTENT_SCHEMA = pa.schema(
    dict.fromkeys(("source", "external_id", "author", "title", "text", "text_hash"), pa.string())
    | {"reviewed_at": TIMESTAMP}
)


@dataclass(frozen=True)
class InputTraits:
    """The properties of an input that decide how its rows change stored reviews.

    Attributes:
        signatures: The signatures under which its layout is stored, or "" if it has none.
        overwrite: Whether a known id is an edit even if it conflicts with the stored review.
        has_stable_ids: Whether to skip the checks for a misread file. The few rows that an
            incremental source returns may all be edits, or all be invalid.
        is_file: Whether it has fixed content, and so may be an old export that is loaded again.
        is_known_input: Whether an input with the same content has been loaded.
        constants: The names of the fields that `--constant` sets.
    """

    signatures: list[str]
    overwrite: bool
    has_stable_ids: bool
    is_file: bool
    is_known_input: bool
    constants: frozenset[str]


class _RejectGroup(NamedTuple):
    reason: str
    row_count: int
    first_line: int


class LoadFinisher:
    """Call `prepare_changes`, then `acquire_loading_lock`, then `apply_changes`.

    The slow work is in `prepare_changes`, so that erasure and scoring wait only for the updates.
    """

    def __init__(self, transaction: Transaction, written: WrittenRows, traits: InputTraits) -> None:
        self._transaction = transaction
        self._written = written
        self._traits = traits
        self._parameters = {
            "load_id": written.load_id,
            "first_id": written.first_id,
            "time_zone": written.time_zone,
        }
        self._conflicting_keys: set[str] = set()
        self._reject_groups: list[_RejectGroup] = []
        self._has_stale_reviews = False

    @property
    def notes(self) -> list[str]:
        """One message for each reason to reject rows. Available after `prepare_changes`."""
        return [f"Rejected {group.row_count:,}: {group.reason}" for group in self._reject_groups]

    def prepare_changes(self, read_count: int) -> RowCounts:
        """Compute the edits, and return the outcomes of the input's `read_count` rows.

        Raises:
            InputError: The input was probably misread.
        """
        written, transaction = self._written, self._transaction
        updated_count = 0
        if written.has_revisions:
            self._reject_conflicts(read_count)
            self._order_versions()
            stale_count = transaction.execute("store.mark_stale", **self._parameters).rowcount
            self._has_stale_reviews = stale_count > 0
        if self._has_stale_reviews:
            updated_count = compute_merged_reviews(transaction)

        groups = transaction.execute("store.count_rejects")
        self._reject_groups = [_RejectGroup(*group) for group in groups]
        rejected_count = sum(group.row_count for group in self._reject_groups)
        if not (self._traits.has_stable_ids or written.corrected_rejects):
            self._check_rejected_count(rejected_count, read_count)
        rejected_count += written.uncorrected_count
        return RowCounts(
            read=read_count,
            new=written.new_count,
            updated=updated_count,
            unchanged=read_count - written.new_count - updated_count - rejected_count,
            rejected=rejected_count,
        )

    def acquire_loading_lock(self) -> bool:
        """Return False if a concurrent erasure or change of time zone affects the written rows."""
        # The slow check runs first without the lock, and again only after a further erasure.
        if self._has_erased_rows():
            return False
        self._transaction.acquire_lock(Lock.LOADING)
        time_zone = self._transaction.fetch_value("maintenance.get_time_zone")
        return time_zone == self._written.time_zone and not self._has_erased_rows()

    def apply_changes(self) -> None:
        """Update the edited reviews, and store the rejects."""
        transaction = self._transaction
        if self._has_stale_reviews:
            apply_merged_reviews(transaction)
        if transaction.fetch_value("store.has_metadata_changes"):
            transaction.acquire_lock(Lock.SCORING)
            transaction.execute("store.apply_metadata_changes", **self._parameters)
        corrected = [
            pair
            for pair in self._written.corrected_rejects
            if pair[1] not in self._conflicting_keys
        ]
        transaction.execute("store.save_rejects", **self._parameters)
        transaction.execute(
            "store.mark_corrected_rejects",
            reject_ids=[id for id, _ in corrected],
            keys=[key for _, key in corrected],
            **self._parameters,
        )

    def _has_erased_rows(self) -> bool:
        """Return whether an erasure since the last check may cover a row that it could not see."""
        transaction = self._transaction
        erased_count = transaction.fetch_value("store.count_erased")
        if erased_count == self._written.erased_count:
            return False
        self._written.erased_count = erased_count
        if transaction.fetch_value("store.may_have_erased_keys"):
            return True
        erased_content = ErasedContent(transaction, {})
        batches = transaction.stream_tables(
            "store.list_reviews_without_id", _CONTENT_SCHEMA, **self._parameters
        )
        return sum(int(erased_content.match_rows(rows).sum()) for rows in batches) > 0

    def _reject_conflicts(self, read_count: int) -> None:
        """Reject each row whose id identifies another review, or refuse an input of such rows."""
        traits = self._traits
        stored_count, reused_count = self._transaction.execute(
            "store.compare_versions",
            signatures=traits.signatures,
            has_constant_product="product" in traits.constants,
            placeholder_pattern=PLACEHOLDER_AUTHOR_PATTERN,
            **self._parameters,
        ).one()
        if traits.overwrite:
            return
        if not traits.has_stable_ids:
            self._check_rewrite_counts(stored_count, reused_count, read_count)
        keys = self._transaction.fetch_column("store.reject_conflicts", hint=_CONFLICT_HINT)
        self._conflicting_keys = {key.hex for key in keys}

    def _order_versions(self) -> None:
        """Let a later input restore earlier values, and prevent a repeated one from doing so."""
        traits, transaction = self._traits, self._transaction
        is_repeat = traits.is_known_input or (
            traits.is_file
            and not (traits.overwrite or self._written.new_count)
            and transaction.fetch_value("store.is_repeated_input", **self._parameters)
        )
        transaction.execute("store.demote_versions", is_repeat=is_repeat)
        if traits.constants or not is_repeat:
            transaction.execute("store.restore_versions", is_repeat=is_repeat, **self._parameters)

    def _check_rewrite_counts(self, stored_count: int, reused_count: int, read_count: int) -> None:
        """Refuse an input whose ids identify other reviews. A single rewrite is always an edit."""
        existing_count = self._written.existing_count
        if stored_count > max(1, existing_count * _MAX_REWRITTEN_FRACTION):
            raise InputError(
                f"Nothing was loaded: {stored_count:,} of the {existing_count:,} ids that "
                f"are already stored belong to different reviews in this file. {_CONFLICT_HINT}"
            )
        if reused_count > max(1, read_count * _MAX_REUSED_ID_FRACTION):
            raise InputError(
                f"Nothing was loaded: {reused_count:,} rows have the id of a different review in "
                "the same file. Pass --id COLUMN to select the id column, --id none if there is "
                "none, or --overwrite if the rows are edits."
            )

    def _check_rejected_count(self, rejected_count: int, read_count: int) -> None:
        if rejected_count > read_count * _MAX_REJECTED_FRACTION:
            group = self._reject_groups[0]
            raise InputError(
                f"Nothing was loaded: {rejected_count:,} of {read_count:,} rows are invalid, "
                "so the file was probably misread. `nightscore ingest --dry-run` shows how it is "
                f"read. The most frequent reason, first on line {group.first_line}: {group.reason}"
            )
