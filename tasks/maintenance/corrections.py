"""Saves and deletes corrections of tones and topics."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from nightscore.errors import InputError
from nightscore.sentiment import Sentiment, Tone
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock
from nightscore.tasks.user_topics import list_topic_names


class Correction(NamedTuple):
    """The correct outputs for one review. A field that is None is left unchanged."""

    tone: Tone | None = None
    complaints: frozenset[str] | None = None
    praise: frozenset[str] | None = None


class ReviewReference(NamedTuple):
    """A review, and the content that a correction was made for."""

    review_id: int
    # The empty prefix matches the current content.
    content_hash_prefix: str = ""


def correct_review(
    database: Database, review_id: int, correction: Correction, content_hash: str = ""
) -> None:
    """Save `correction` for the review `review_id`, if its content still has `content_hash`."""
    matched_count, _ = save_corrections(
        database, {ReviewReference(review_id, content_hash): correction}
    )
    if not matched_count:
        cause = "was edited or deleted" if content_hash else "does not exist"
        raise InputError(f"The review with review_id={review_id} {cause}. Nothing was saved.")


def delete_corrections(database: Database, review_id: int) -> None:
    """Delete every correction of the review `review_id`."""
    with database.transaction() as transaction:
        transaction.acquire_lock(Lock.SCORING, shared=True)
        transaction.execute("labels.delete_corrections", review_id=review_id)


def save_corrections(
    database: Database, corrections: Mapping[ReviewReference, Correction]
) -> tuple[int, int]:
    """Save `corrections`. Return how many matched a review, and how many reviews changed."""
    references = list(corrections)
    with database.transaction() as transaction:
        # While this lock is held, no review can be edited or deleted.
        transaction.acquire_lock(Lock.SCORING, shared=True)
        rows = transaction.execute(
            "labels.match_references",
            review_ids=[reference.review_id for reference in references],
            hash_prefixes=[reference.content_hash_prefix for reference in references],
        )
        matches = [
            (references[index].review_id, content_hash, corrections[references[index]])
            for index, content_hash in rows
        ]
        tone_matches = [match for match in matches if match[2].tone]
        changed_ids = transaction.fetch_column(
            "labels.save_tones",
            review_ids=[review_id for review_id, _, _ in tone_matches],
            content_hashes=[content_hash for _, content_hash, _ in tone_matches],
            tones=[str(correction.tone) for _, _, correction in tone_matches],
        )
        topic_names = {name.casefold(): name for name in list_topic_names(transaction)}
        topic_lists = [
            {
                "review_id": review_id,
                "content_hash": content_hash,
                "sentiment": sentiment,
                "topics": _resolve_topics(topics, topic_names, review_id),
            }
            for review_id, content_hash, correction in matches
            for sentiment, topics in (
                (Sentiment.NEGATIVE, correction.complaints),
                (Sentiment.POSITIVE, correction.praise),
            )
            if topics is not None
        ]
        changed_ids += transaction.fetch_column("labels.save_topics", lists=json.dumps(topic_lists))
    return len(matches), len(set(changed_ids))


def _resolve_topics(
    topics: frozenset[str], topic_names: Mapping[str, str], review_id: int
) -> list[str]:
    """Return the stored spelling of each topic. `topic_names` is keyed by the case-folded name."""
    for topic in topics:
        if topic.casefold() not in topic_names:
            raise InputError(
                f"The correction of review_id={review_id} has the unknown topic {topic[:40]!r}. "
                f"Use {', '.join(topic_names.values())}. Nothing was saved."
            )
    return [topic_names[topic.casefold()] for topic in topics]
