"""Stores the definitions in topics.yml, and applies new ones to the stored reviews."""

from nightscore.sentiment import TOPICS
from nightscore.settings import create_home_directory
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock
from nightscore.tasks.maintenance.topics_file import Definitions, read_definitions

TOPICS_FILE_NAME = "topics.yml"
# Exists in a home whose file was stored. Elsewhere, as on a worker, a missing file deletes nothing.
_MARKER_FILE_NAME = ".topics-stored"
_BATCH_ROWS = 10_000


def apply_user_topics(database: Database) -> None:
    """Store the definitions in topics.yml, and search the stored reviews for any that changed.

    An interrupted search resumes on the next call.

    Raises:
        InputError: The file is invalid. The stored definitions are unchanged.
    """
    path = database.settings.get_config_path(TOPICS_FILE_NAME)
    marker_path = database.settings.home / _MARKER_FILE_NAME
    if path.exists():
        _store_definitions(database, read_definitions(path))
        create_home_directory(database.settings)
        marker_path.touch()
    elif marker_path.exists():
        _store_definitions(database, {})
        marker_path.unlink(missing_ok=True)
    while _search_next_batch(database):
        pass


def _store_definitions(database: Database, definitions: Definitions) -> None:
    with database.transaction() as transaction:

        def fetch_definitions() -> Definitions:
            rows = transaction.execute("user_topics.list_definitions")
            return {row.topic: row.phrases for row in rows}

        if fetch_definitions() == definitions:
            return
        # A batch in progress would otherwise store matches of the old definitions.
        transaction.acquire_lock(Lock.SCORING)
        stored = fetch_definitions()
        transaction.execute(
            "user_topics.replace_definitions",
            stale_topics=[topic for topic in stored if stored[topic] != definitions.get(topic)],
            removed_topics=[topic for topic in stored if topic not in (*definitions, *TOPICS)],
            definitions={
                topic: phrases
                for topic, phrases in definitions.items()
                if phrases != stored.get(topic)
            },
        )


def _search_next_batch(database: Database) -> bool:
    """Search one batch of stored reviews for the unfinished topics. Return False if none is."""
    with database.transaction() as transaction:
        rows = transaction.execute("user_topics.list_definitions")
        if all(row.next_review_id is None for row in rows):
            return False
        # Deferred, so that a night with nothing new does not import Arrow and NumPy.
        import pyarrow as pa

        from nightscore.tasks.user_topics import write_user_topics

        transaction.acquire_lock(Lock.SCORING)
        transaction.execute("session.use_indexes")
        rows = transaction.execute("user_topics.list_definitions")
        unfinished = [row for row in rows if row.next_review_id is not None]
        reviews = transaction.fetch_table(
            "user_topics.select_stored_reviews",
            pa.schema({"id": pa.int64(), "title": pa.string(), "text": pa.string()}),
            first_id=min((row.next_review_id for row in unfinished), default=0),
            limit=_BATCH_ROWS,
        )
        write_user_topics(transaction, reviews, {row.topic: row.phrases for row in unfinished})
        next_review_id = reviews["id"][-1].as_py() + 1 if len(reviews) == _BATCH_ROWS else None
        transaction.execute("user_topics.set_progress", next_review_id=next_review_id)
    return True
