"""Finds stored reviews, newest first.

A text index would multiply the cost of loading. Instead, a search scans windows of days through
the index on `day`, and stops as soon as it has a page. No result is cached, so an erased review
disappears at once.
"""

import time
from collections import deque
from collections.abc import Sequence
from datetime import date

from nightscore.results.browsing import (
    FieldValues,
    Review,
    ReviewCursor,
    ReviewFilter,
    ReviewPage,
    ReviewQuery,
)
from nightscore.sources.inference.ratings import (
    MAX_NEGATIVE_RATING_SHARE,
    MIN_POSITIVE_RATING_SHARE,
)
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction

# The window doubles from the first size to the last, which takes a fraction of a second to scan.
_FIRST_WINDOW_SIZE, _MAX_WINDOW_SIZE = 2000, 32_000
_FIELD_SAMPLE_SIZE = 5000

# Each day with its number of reviews, newest first. None stands for the undated reviews.
type _DayQueue = deque[tuple[date | None, int]]


def get_reviews(database: Database, review_ids: Sequence[int]) -> list[Review]:
    """Return the reviews in the order of `review_ids`, omitting unknown ids."""
    with database.transaction() as transaction:
        transaction.execute("session.use_indexes")
        return transaction.fetch_results(
            "search.select_reviews", Review, review_ids=list(review_ids)
        )


def search_reviews(
    database: Database,
    review_filter: ReviewFilter,
    query: ReviewQuery,
    cursor: ReviewCursor | None,
    limit: int,
    timeout_seconds: float | None,
) -> ReviewPage:
    """Return up to `limit` matches after `cursor`. See `Client.search_reviews`."""
    start_time, window_size = time.monotonic(), _FIRST_WINDOW_SIZE
    metadata_key, _, metadata_value = (query.metadata or "").partition("=")
    parameters = dict(review_filter) | query.model_dump(mode="json")
    parameters |= {
        "patterns": query.build_patterns(),
        "metadata_key": metadata_key.strip(),
        "metadata_value": metadata_value.strip(),
        "min_positive_share": MIN_POSITIVE_RATING_SHARE,
        "max_negative_share": MAX_NEGATIVE_RATING_SHARE,
    }
    matches: list[ReviewCursor] = []
    with database.transaction() as transaction:
        queue = _list_days(transaction, review_filter, cursor)
        transaction.execute("session.use_indexes")
        while queue:
            days = _get_window_days(queue, window_size)
            rows = transaction.execute(
                "search.scan_window",
                **parameters,
                days=days,
                is_undated=not days,
                cursor_day=cursor and cursor.day,
                cursor_id=cursor and cursor.review_id,
                window_size=window_size,
                # One more than the page holds shows whether another page follows.
                limit=limit + 1 - len(matches),
            ).all()
            matches += [
                ReviewCursor(day=day, review_id=id_) for id_, day, is_match in rows if is_match
            ]
            if len(matches) > limit:
                cursor = matches[limit - 1]
                break
            if rows and not rows[-1].is_match:
                cursor = ReviewCursor(day=rows[-1].day, review_id=rows[-1].id)
            else:
                cursor = ReviewCursor(day=days[-1] if days else None, review_id=0)
            while queue and _is_scanned(queue[0][0], cursor):
                queue.popleft()
            window_size = min(2 * window_size, _MAX_WINDOW_SIZE)
            if timeout_seconds is not None and time.monotonic() - start_time > timeout_seconds:
                break
    reviews = get_reviews(database, [match.review_id for match in matches[:limit]])
    return ReviewPage(reviews=reviews, next_cursor=cursor if queue else None)


def list_field_values(database: Database, review_filter: ReviewFilter) -> FieldValues:
    """Return the distinct values of some fields in a sample of the newest matching reviews."""
    with database.transaction() as transaction:
        days = _get_window_days(_list_days(transaction, review_filter, None), _MAX_WINDOW_SIZE)
        transaction.execute("session.use_indexes")
        values = transaction.fetch_result(
            "search.select_field_values",
            FieldValues,
            **dict(review_filter),
            days=days,
            limit=_FIELD_SAMPLE_SIZE,
        )
    return values or FieldValues(rating=[], language=[], country=[], app_version=[])


def _list_days(
    transaction: Transaction, review_filter: ReviewFilter, cursor: ReviewCursor | None
) -> _DayQueue:
    days = [tuple(row) for row in transaction.execute("search.list_days", **dict(review_filter))]
    if review_filter.includes_undated:
        days.append((None, 0))
    return deque((day, count) for day, count in days if not (cursor and _is_scanned(day, cursor)))


def _is_scanned(day: date | None, cursor: ReviewCursor) -> bool:
    """Return whether every review of `day` comes before `cursor`."""
    if day == cursor.day:
        return cursor.review_id == 0
    return day is not None and (cursor.day is None or day > cursor.day)


def _get_window_days(queue: _DayQueue, window_size: int) -> list[date]:
    """Return the first dated days that have at most `window_size` reviews, and at least one day."""
    days: list[date] = []
    for day, review_count in queue:
        window_size -= review_count
        if day is None or (days and window_size < 0):
            break
        days.append(day)
    return days
