"""Keeps the `reviews` table consistent with `review_versions`, for ingest and maintenance.

Locks are acquired in this order: the source locks, `Lock.LOADING`, `Lock.SCORING`. A load holds
its source's lock throughout, and the other two only while it commits.
"""

from typing import NamedTuple

from nightscore.sql.transaction import Lock, Transaction

# What platforms write in place of a name. RE2 and Postgres both match it, ignoring case.
PLACEHOLDER_AUTHOR_PATTERN = (
    r"^[\[(<]?("
    r"(an? )?((google|amazon|facebook|apple|kindle|steam|tripadvisor|verified|trusted|anonymous|"
    r"deleted|unknown|former) )?(user|customer|buyer|reviewer|guest|member|purchaser)"
    r"|anon|anon[iy]m\w*|an[óô]nim[oa]|anoniem|unknown|deleted|removed|redacted|hidden|private"
    r"|null|none|nan|n/?a|[-*x?_.]+"
    r"|(ein )?google.nutzer|(un |um |seorang )?(usu[aá]rio|utilisateur|utente|pengguna) "
    r"(d[eio] )?google|een google.gebruiker|bir google kullanıcısı|użytkownik google"
    r"|amazon.kunde|client d'amazon|cliente (de )?amazon|пользователь google|аноним[а-я]*"
    r"|google ?(ユーザー|用户|使用者|사용자)|匿名(用户|用戶)?|익명"
    r")[\])>]?$"
)


class MergeCounts(NamedTuple):
    """The number of reviews that a merge removed and changed."""

    removed: int
    changed: int


def lock_source(transaction: Transaction, source: str) -> None:
    """Wait for the loads of `source`, and exclude further ones until the transaction ends."""
    transaction.execute("reviews.lock_source", source=source)


def lock_all_sources(transaction: Transaction) -> None:
    """Wait for every load, and exclude further ones until the transaction ends."""
    transaction.execute("reviews.lock_all_sources")


def begin_review_changes(transaction: Transaction) -> None:
    """Acquire the loading lock and create the temporary table `stale_reviews`.

    The caller inserts every review whose versions it changes into that table, and then calls
    `merge_review_versions`.
    """
    transaction.acquire_lock(Lock.LOADING)
    transaction.execute("reviews.create_stale_table")


def merge_review_versions(transaction: Transaction) -> MergeCounts:
    """Recompute each review in `stale_reviews` from its versions, or delete it if it has none."""
    changed_count = compute_merged_reviews(transaction)
    apply_merged_reviews(transaction)
    if removed_count := transaction.fetch_value("deletion.find_orphans"):
        transaction.execute("deletion.delete_orphans")
    transaction.execute("deletion.delete_orphaned_patches")
    return MergeCounts(removed_count, changed_count)


def compute_merged_reviews(transaction: Transaction) -> int:
    """Recompute the stale reviews into a temporary table, and return how many have changed."""
    changed_count: int = transaction.fetch_value(
        "reviews.compute_merged",
        time_zone=transaction.fetch_value("maintenance.get_time_zone"),
        placeholder_pattern=PLACEHOLDER_AUTHOR_PATTERN,
    )
    return changed_count


def apply_merged_reviews(transaction: Transaction) -> None:
    """Store the result of `compute_merged_reviews`. The caller holds the loading lock."""
    # A scoring batch in progress would otherwise store the score of a replaced text.
    transaction.acquire_lock(Lock.SCORING)
    transaction.execute("reviews.apply_merged")
