"""Finds the review versions, rejects and staged rows that an erasure request names."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from nightscore.errors import InputError
from nightscore.sql.transaction import Transaction
from nightscore.tasks.erased_content import (
    ContentHash,
    compute_content_hashes,
    compute_hash,
    compute_raw_hashes,
    contains_content,
    group_content_hashes,
)
from nightscore.tasks.raw_rows import fold_name, parse_raw_row

_CONTENT_COLUMNS = (
    *("source", "external_id", "author", "reviewed_at", "title", "text", "text_hash"),
    *("review_id", "reject_id"),
)


class Name(NamedTuple):
    """One value of a request. An author is folded by `fold_name`."""

    kind: Literal["id", "author", "review_id", "reject_id"]
    value: str

    def compute_hash(self) -> str:
        """Return the value of `erased_names.hash`."""
        return compute_hash("name", *self)


@dataclass(frozen=True)
class ErasureRequest:
    """The rows to erase: those that match any list. `source` restricts all but `reject_ids`."""

    source: str | None = None
    ids: list[str] = field(default_factory=list)
    authors: list[str] = field(default_factory=list)
    review_ids: list[int] = field(default_factory=list)
    reject_ids: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (self.ids or self.authors or self.review_ids or self.reject_ids):
            raise InputError(
                "Nothing to erase. Pass --id, --author, --review-id, --reject-id, or a non-empty "
                "file as --ids-from or --authors-from."
            )
        # An empty value would match every reject that has an empty cell.
        for flag, values in (("--id", self.ids), ("--author", self.authors)):
            if not all(value.strip() and "\0" not in value for value in values):
                raise InputError(f"{flag} received a blank value or NUL. Nothing was erased.")

    def get_names(self) -> set[Name]:
        """Return the distinct values of the four lists."""
        return {
            *(Name("id", value) for value in self.ids),
            *(Name("author", fold_name(value)) for value in self.authors),
            *(Name("review_id", str(value)) for value in self.review_ids),
            *(Name("reject_id", str(value)) for value in self.reject_ids),
        }


@dataclass
class Matches:
    """What identifies the matched rows. The rows are listed in temporary tables.

    Attributes:
        sources_by_name: The sources in which each requested name matched.
        keys: The keys of the ids of rows that matched a requested id or author. A malformed or
            staged row has no such key of its own.
    """

    sources_by_name: dict[Name, set[str]] = field(default_factory=lambda: defaultdict(set))
    content_hashes: set[ContentHash] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)

    def add_names(self, names: Iterable[Name], source: str, external_id: str | None) -> None:
        """Record that `names` matched a row of `source`, which has `external_id` if it is known."""
        for name in names:
            self.sources_by_name[name].add(source)
            if row_id := {"id": name.value, "author": external_id}.get(name.kind):
                self.keys.add(compute_hash("id", source, row_id))


def match_rows(transaction: Transaction, request: ErasureRequest) -> Matches:
    """Fill `matched_versions`, `matched_rejects` and `matched_incoming`.

    Raises:
        InputError: Several sources use a requested id.
    """
    names, matches = request.get_names(), Matches()
    parameters = asdict(request) | {"authors": _find_author_spellings(transaction, request)}
    transaction.execute("erasure.match_versions", **parameters)
    review_keys: set[ContentHash] = set()
    with transaction.stream_rows("erasure.list_matched_content") as rows:
        for values in rows:
            row = dict(zip(_CONTENT_COLUMNS, values, strict=True))
            row_names = {
                Name("id", row["external_id"]),
                Name("author", fold_name(row["author"] or "")),
                Name("review_id", str(row["review_id"])),
                Name("reject_id", str(row["reject_id"])),
            }
            matches.add_names(row_names & names, row["source"], row["external_id"])
            matches.content_hashes.update(compute_content_hashes(row))
            if row["review_id"] and row["external_id"]:
                review_keys.add((compute_hash("id", row["source"], row["external_id"]), None))
    _match_raw_rejects(transaction, request, matches, matches.content_hashes | review_keys)

    for name, sources in matches.sources_by_name.items():
        if name.kind == "id" and len(sources) > 1:
            raise InputError(
                f"The id {name.value!r} exists in several sources: {', '.join(sorted(sources))}. "
                "Nothing was erased. Pass --source."
            )
    return matches


def find_erased_names(transaction: Transaction, names: set[Name], source: str | None) -> set[Name]:
    """Return those of `names` under which something was erased before."""
    names_by_hash = {name.compute_hash(): name for name in names}
    hashes = transaction.fetch_column(
        "erasure.find_erased_names", hashes=list(names_by_hash), source=source
    )
    erased_names = {names_by_hash[value] for value in hashes}
    # An id also counts if its review was erased under another name.
    ids = [name for name in names - erased_names if name.kind == "id"]
    for source_name in [source] if source else transaction.fetch_column("erasure.list_sources"):
        names_by_key = {compute_hash("id", source_name, name.value): name for name in ids}
        keys = transaction.fetch_column("erasure.find_erased_hashes", hashes=list(names_by_key))
        erased_names.update(names_by_key[key] for key in keys)
    return erased_names


def _find_author_spellings(transaction: Transaction, request: ErasureRequest) -> list[str]:
    """Return the stored authors that equal a requested one without regard to case."""
    if not (folded_authors := set(map(fold_name, request.authors))):
        return []
    with transaction.stream_rows(
        "erasure.list_candidate_authors", source=request.source, folded_authors=list(folded_authors)
    ) as rows:
        return [author for (author,) in rows if fold_name(author) in folded_authors]


def _match_raw_rejects(
    transaction: Transaction, request: ErasureRequest, matches: Matches, hashes: set[ContentHash]
) -> None:
    """Add the unparsed rejects that have a requested name, or a matched review's id or text."""
    names, content = request.get_names(), group_content_hashes(hashes)
    reject_ids = []
    with transaction.stream_rows("erasure.list_unmatched_raw_rejects") as rows:
        for reject_id, source, external_id, author, raw, columns in rows:
            parsed = parse_raw_row(raw, columns, external_id, author)
            row_names = {
                *(Name("id", value) for value in parsed.ids),
                *(Name("author", value) for value in parsed.authors),
            }
            matched_names = row_names & names if request.source in (None, source) else set()
            matches.add_names(
                matched_names, source, min(parsed.ids) if len(parsed.ids) == 1 else None
            )
            row = {"source": source, "external_id": external_id, "author": author, "raw": raw}
            if matched_names or contains_content(*compute_raw_hashes(row, columns), content):
                reject_ids.append(reject_id)
    transaction.execute("erasure.add_matched_rejects", reject_ids=reject_ids)
