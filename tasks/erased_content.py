"""Recognizes an erased review whose key has changed, from hashes of its content.

`erased` blocks a review by its key. A malformed row has no such key, and a review without an id
gets another key when its product is renamed. These hashes are part of the database format.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from nightscore.sql.array_literal import format_array
from nightscore.sql.transaction import Transaction
from nightscore.tasks.raw_rows import (
    MIN_DISTINCTIVE_TEXT_BYTES,
    RoleColumns,
    fold_name,
    list_raw_signatures,
    list_text_signatures,
    parse_raw_row,
)
from nightscore.tasks.reviews import PLACEHOLDER_AUTHOR_PATTERN

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

type Record = Mapping[str, Any]
# A row of `erased_hashes`: a hash, and the hash of the author that must accompany it, if any.
type ContentHash = tuple[str, str | None]

_ROW_COLUMNS = ("source", "author", "reviewed_at", "title", "text_hash")


class ErasedContent:
    """Matches the rows of one load, whose layout has `columns`, against erased reviews."""

    def __init__(self, transaction: Transaction, columns: RoleColumns) -> None:
        self._transaction = transaction
        self._columns = columns
        self._has_erasures = transaction.fetch_value("erasure.has_erasures")

    def match_rows(self, rows: pa.Table) -> np.ndarray:
        """Return a mask of the rows that have no id, and equal an erased review but in product."""
        import numpy as np

        mask = np.zeros(len(rows), bool)
        if self._has_erasures and rows["external_id"].null_count:
            has_no_id = rows["external_id"].is_null()
            columns = rows.select(_ROW_COLUMNS).append_column("has_text", rows["text"].is_valid())
            hashes = list(map(_hash_row, columns.filter(has_no_id).to_pylist()))
            erased_hashes = self._find_erased_hashes(hashes)
            mask[np.asarray(has_no_id)] = [value in erased_hashes for value in hashes]
            # An export has no author, so its rows are recognized by their review id.
            if "exported_review_id" in rows.column_names:
                is_exported = np.asarray(rows["exported_review_id"].is_valid())
                exported_rows = rows.select(["source", "exported_review_id", "text_hash"])
                hashes = [
                    _hash_exported_row(*row.values())
                    for row in exported_rows.filter(is_exported).to_pylist()
                ]
                erased_hashes = self._find_erased_hashes(hashes)
                mask[is_exported] |= np.array([value in erased_hashes for value in hashes], bool)
        return mask

    def match_malformed_rows(self, rows: pa.Table) -> np.ndarray:
        """Return a mask of the rows whose `raw` text has the id or the text of an erased review."""
        import numpy as np

        if not (self._has_erasures and len(rows)):
            return np.zeros(len(rows), bool)
        candidates = [compute_raw_hashes(row, self._columns) for row in rows.to_pylist()]
        erased_hashes = self._find_erased_hashes(
            {value for hashes, _ in candidates for value in hashes}
        )
        return np.array([contains_content(*row, erased_hashes) for row in candidates], bool)

    def _find_erased_hashes(self, hashes: Iterable[str]) -> dict[str, set[str | None]]:
        rows = self._transaction.execute("erasure.find_erased_hashes", hashes=format_array(hashes))
        return group_content_hashes((row[0], row[1]) for row in rows)


def compute_hash(*parts: str | bytes) -> str:
    """Return the first 128 bits of the SHA-256 of `parts`, joined as in `stored_hashes`."""
    encoded_parts = (
        part if isinstance(part, bytes) else part.encode(errors="replace") for part in parts
    )
    return sha256(b"\0".join(encoded_parts)).hexdigest()[:32]


def compute_content_hashes(row: Record) -> Iterator[ContentHash]:
    """Yield the hashes that identify a review version or a reject.

    A short text identifies it only together with its author, and with no author not at all.
    """
    author = row["author"]
    is_real_author = author and not re.match(PLACEHOLDER_AUTHOR_PATTERN, author, re.IGNORECASE)
    author_hash = compute_hash("author", fold_name(author)) if is_real_author else None
    signatures = list_text_signatures(row["text"] or row["title"] or "")
    for signature in filter(None, signatures):
        is_distinctive = len(signature) >= MIN_DISTINCTIVE_TEXT_BYTES
        if is_distinctive or author_hash:
            yield _hash_signature(row["source"], signature), None if is_distinctive else author_hash
    if row["review_id"] and not row["external_id"]:
        yield _hash_exported_row(row["source"], row["review_id"], row["text_hash"]), None
    is_identifiable = len(signatures[0]) >= MIN_DISTINCTIVE_TEXT_BYTES or (
        author_hash and (row["text"] or row["title"])
    )
    if is_identifiable and row["text_hash"]:
        yield _hash_row({**row, "has_text": row["text"] is not None}), None


def compute_raw_hashes(row: Record, columns: RoleColumns) -> tuple[set[str], set[str]]:
    """Return the hashes of a malformed row's possible ids and texts, and those of its authors."""
    source = row["source"]
    parsed = parse_raw_row(row["raw"], columns, row.get("external_id"), row.get("author"))
    hashes = {_hash_signature(source, signature) for signature in list_raw_signatures(row["raw"])}
    # The key of a review that has an id.
    hashes |= {compute_hash("id", source, value) for value in parsed.ids}
    return hashes, {compute_hash("author", author) for author in parsed.authors}


def group_content_hashes(hashes: Iterable[ContentHash]) -> dict[str, set[str | None]]:
    """Return the author hashes that accompany each hash."""
    groups = defaultdict(set)
    for value, author_hash in hashes:
        groups[value].add(author_hash)
    return dict(groups)


def contains_content(
    hashes: set[str], author_hashes: set[str], content: Mapping[str, set[str | None]]
) -> bool:
    """Return whether the result of `compute_raw_hashes` matches any of the grouped `content`."""
    accepted_authors = {None, *author_hashes}
    return any(content[value] & accepted_authors for value in hashes if value in content)


def _hash_signature(source: str, signature: bytes) -> str:
    return compute_hash("text", source, signature)


def _hash_exported_row(source: str, review_id: int, text_hash: str) -> str:
    return compute_hash("export", source, str(review_id), text_hash)


def _hash_row(row: Record) -> str:
    """Hash a row's identity without its product."""
    reviewed_at: datetime | None = row["reviewed_at"]
    return compute_hash(
        *("row", row["source"], fold_name(row["author"] or ""), row["text_hash"]),
        str(reviewed_at.timestamp()) if reviewed_at else "",
        "" if row["has_text"] else row["title"] or "",
    )
