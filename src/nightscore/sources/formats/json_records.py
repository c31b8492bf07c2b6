"""Finds the reviews in a JSON value at any nesting level, and flattens each to one record."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

from nightscore.errors import InputError
from nightscore.sources.batching import count_characters, create_batch, group_rows
from nightscore.sources.inference.column_aliases import (
    PARENT_PREFIX,
    get_exact_role,
    get_likely_role,
)
from nightscore.sources.limits import MAX_NESTING_DEPTH
from nightscore.sources.raw_table import LIST_SUFFIX, Batch, deduplicate_names
from nightscore.sources.schema import MalformedRow
from nightscore.sources.vocabulary.column_terms import find_concepts
from nightscore.sources.vocabulary.folding import normalize_name

type Record = dict[str, str | None]
type _JsonObject = dict[str, Any]

# API envelopes use these keys too, so they do not identify an object as a review.
_AMBIGUOUS_TEXT_KEYS = ("message", "comment", "comments", "feedback", "reviews")
_LIST_KEYS = ("reviews", "data", "results", "items", "records", "entry", "rows")
# Holds the key of each list, where an object has several lists of reviews.
_LIST_KEY_COLUMN = "list_key"
_STATUS_KEYS = ("status", "status code", "code", "success", "ok", "documentation url")
_ERROR_KEYS = ("error", "errors")
# The key of a product's reviews, such as `customerReviews` and `review_list`.
_REVIEWS_KEY_PATTERN = re.compile(r"(\w+ )?(reviews|testimonials)( list| data)?|review list")
# Objects that use ids as keys would otherwise create one column for each id.
_MAX_KEYS_PER_BATCH = 300


class NestingDepthError(Exception):
    """A value is nested deeper than `MAX_NESTING_DEPTH`."""


def extract_records(value: object, is_whole_file: bool) -> list[Record] | None:
    """Return the reviews nested in `value`, or else `value` itself as one record.

    Args:
        value: A JSON value whose numbers were parsed as strings.
        is_whole_file: Whether `value` is the top-level value of a document, in which case any
            list of objects counts as reviews.

    Returns:
        The flattened records, or None if `value` is not an object.

    Raises:
        InputError: `value` is a whole file in which no reviews were found, although it is not
            a recognizably empty list of them.
    """
    if not isinstance(value, dict):
        return None
    if is_whole_file and (records := _transpose_columns(value)):
        return records
    nested_records = _find_nested_records(value, is_whole_file, depth=1)
    if is_whole_file and _is_empty_store_reply(value):
        return []
    if is_whole_file and not nested_records and not _is_review(value):
        if any(value.get(key) for key in _ERROR_KEYS):
            raise InputError("the file is a service's error reply, and has no reviews.")
        if nested_records is None and _is_status_reply(value):
            raise InputError("the file is a service's status message, and has no reviews.")
        if nested_records is not None and _contains_prose(value, depth=1):
            raise InputError(
                "no reviews were found: the list that should hold them is empty, and there is text "
                "elsewhere. Save the reviews as a list of objects that have a key such as `text`."
            )
    return [flatten_object(value)] if nested_records is None else nested_records


def _is_status_reply(value: _JsonObject) -> bool:
    keys = set(map(normalize_name, value))
    has_opinion = any(get_exact_role(key) in ("rating", "label", "author") for key in value)
    return not has_opinion and not keys.isdisjoint(_STATUS_KEYS)


def _is_empty_store_reply(value: _JsonObject) -> bool:
    """Return whether `value` is an RSS feed or a store's reply that omits its empty list."""
    if isinstance(rss := value.get("rss"), dict) and isinstance(rss.get("channel"), dict):
        return not any(
            isinstance(item, list) for key, item in rss["channel"].items() if key != "link"
        ) and not rss["channel"].get("item")
    if isinstance(feed := value.get("feed"), dict):
        feed_keys = {"author", "updated", "rights", "title", "icon", "link", "id", "entry"}
        return not feed.get("entry") and all(key.partition(".")[0] in feed_keys for key in feed)
    return value.keys() <= {"pageInfo", "tokenPagination"}


def _contains_prose(value: object, depth: int) -> bool:
    """Return whether `value` has a sentence, other than beside an empty list of reviews."""
    if depth > MAX_NESTING_DEPTH:
        raise NestingDepthError
    if isinstance(value, dict):
        has_empty_list = any(_is_reviews_key(key) and item == [] for key, item in value.items())
        value = [item for item in value.values() if isinstance(item, list) or not has_empty_list]
    if isinstance(value, list):
        return any(_contains_prose(item, depth + 1) for item in value)
    return isinstance(value, str) and (value.count(" ") >= 3 or not value.isascii())


def flatten_object(value: _JsonObject) -> Record:
    """Return the fields of `value`, with nested keys joined by dots."""
    record: Record = {}
    _add_fields(record, value, prefix="", depth=1)
    return record


def _add_fields(record: Record, value: _JsonObject, prefix: str, depth: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise NestingDepthError
    for key, item in value.items():
        if item is None or type(item) is str:
            record[prefix + key] = item
        elif type(item) is bool:
            record[prefix + key] = "true" if item else "false"
        elif type(item) is dict:
            _add_fields(record, item, f"{prefix}{key}.", depth + 1)
        elif not item:
            continue
        elif all(isinstance(element, str) for element in item):
            record[prefix + key] = "\n".join(item)
        elif key == "comments" and (user_comments := list(filter(_is_user_comment, item))):
            # Google Play stores the review's own fields as the first of its comments.
            _add_fields(record, user_comments[0], f"{prefix}{key}.", depth + 1)
        else:
            record[prefix + key + LIST_SUFFIX] = json.dumps(item, ensure_ascii=False)


def _is_user_comment(item: object) -> bool:
    return isinstance(item, dict) and "userComment" in item


def _find_nested_records(
    value: _JsonObject, accept_any_list: bool, depth: int
) -> list[Record] | None:
    """Return the reviews that `value` contains, or None if it is not a container of reviews."""
    if depth > MAX_NESTING_DEPTH:
        raise NestingDepthError
    if _is_review(value):
        return None
    has_rating = any(get_exact_role(key) == "rating" for key in value)
    candidates = []
    for key, item in value.items():
        if not isinstance(item, list | dict) or key in _ERROR_KEYS:
            continue
        # A list inside a review that has only a rating contains replies or images.
        if not has_rating or _is_reviews_key(key) or _is_rated_list(item):
            records = _extract_member_records(key, item, accept_any_list, depth)
            if records is not None:
                candidates.append(((_has_text_key(records), _is_reviews_key(key)), key, records))
    if _is_keyed_by_id(value) and not any(records for _, _, records in candidates):
        return [{"id": key} | flatten_object(item) for key, item in value.items()]
    if not candidates:
        return None
    best_rank = max(rank for rank, _, _ in candidates)
    best_lists = {key: records for rank, key, records in candidates if rank == best_rank}
    has_text, _ = best_rank
    # Lists keyed by product name, or by train and test, all contain reviews.
    if has_text and len(best_lists) > 1:
        selected = [
            {_LIST_KEY_COLUMN: key} | record
            for key, records in best_lists.items()
            for record in records
        ]
    else:
        selected = max(best_lists.values(), key=len)
    parent_fields = _get_parent_fields(value)
    return [parent_fields | record for record in selected]


def _extract_member_records(
    key: str, item: _JsonObject | list[Any], accept_any_list: bool, depth: int
) -> list[Record] | None:
    """Return the reviews in the object member `key`, or None if it does not hold reviews."""
    if isinstance(item, dict):
        # The App Store writes the only entry of a feed without a list.
        if key == "entry" and "content" in item:
            return [flatten_object(item)]
        return _find_nested_records(item, accept_any_list, depth + 1)
    if not item:
        is_list_key = _is_reviews_key(key) or (accept_any_list and key.lower() in _LIST_KEYS)
        return [] if is_list_key else None
    if _is_reviews_key(key) and all(isinstance(element, str) for element in item):
        return [{"review": element} for element in item]
    records = []
    for element in _iter_objects(item, depth):
        nested_records = _find_nested_records(element, accept_any_list=False, depth=depth + 1)
        records += [flatten_object(element)] if nested_records is None else nested_records
    are_reviews = records and (accept_any_list or _has_text_key(records) or _is_reviews_key(key))
    return records if are_reviews else None


def _iter_objects(items: list[Any], depth: int) -> Iterator[_JsonObject]:
    if depth > MAX_NESTING_DEPTH:
        raise NestingDepthError
    for item in items:
        if isinstance(item, dict):
            yield item
        elif isinstance(item, list):
            yield from _iter_objects(item, depth + 1)


@lru_cache(maxsize=4096)
def _is_reviews_key(key: str) -> bool:
    concepts, is_complete = find_concepts(key)
    is_translation = is_complete and concepts - {"person", "product"} in (
        {"review"},
        {"evaluation"},
    )
    return is_translation or bool(_REVIEWS_KEY_PATTERN.fullmatch(normalize_name(key)))


def _is_rated_list(item: object) -> bool:
    """Return whether `item` is a list of objects that have both a text and a rating."""
    first = item[0] if isinstance(item, list) and item else None
    return isinstance(first, dict) and {"text", "rating"} <= set(map(get_exact_role, first))


def _is_review(value: _JsonObject) -> bool:
    if "reviewId" in value:
        return True
    for key, item in value.items():
        if isinstance(item, str) and _is_review_text_key(key):
            # A product may have a text of its own beside its reviews.
            return not _is_rated_list(value.get("reviews"))
    return False


@lru_cache(maxsize=4096)
def _is_review_text_key(key: str) -> bool:
    return get_exact_role(key) == "text" and key.lower() not in _AMBIGUOUS_TEXT_KEYS


def _has_text_key(records: list[Record]) -> bool:
    return any(get_likely_role(key) == "text" for record in records[:100] for key in record)


def _is_keyed_by_id(value: _JsonObject) -> bool:
    items = value.values()
    if len(value) < 2 or not all(isinstance(item, dict) for item in items):
        return False
    has_field_keys = any(get_exact_role(key) for key in list(value)[:20])
    return not has_field_keys and sum(map(_is_review, items)) > len(value) / 2


def _get_parent_fields(value: _JsonObject) -> Record:
    """Return the fields of a container that could name the product of its reviews."""
    fields: Record = {}
    for key, item in value.items():
        if isinstance(item, str):
            fields[PARENT_PREFIX + key] = item
        elif isinstance(item, dict) and get_exact_role(key) == "product":
            names = (name for name in ("name", "title", "id") if isinstance(item.get(name), str))
            fields |= {f"{PARENT_PREFIX}{key}.{name}": item[name] for name in names}
    return {key: item for key, item in fields.items() if get_exact_role(key)}


def _is_container_of_objects(cell: object) -> bool:
    return isinstance(cell, dict) or (
        isinstance(cell, list) and any(isinstance(item, dict) for item in cell)
    )


def _transpose_columns(value: _JsonObject) -> list[Record] | None:
    """Return the rows of a table in pandas' "columns" or "split" orientation, else None."""
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        names = [str(name) for name in value["columns"]]
        rows = [row if isinstance(row, list) else [row] for row in value["data"]]
        return [flatten_object(dict(zip(names, row, strict=False))) for row in rows]
    columns = {
        name: dict(enumerate(item)) if isinstance(item, list) else item
        for name, item in value.items()
    }
    first_column = next(iter(columns.values()), None)
    if not isinstance(first_column, dict) or "text" not in map(get_likely_role, columns):
        return None
    for column in columns.values():
        if not isinstance(column, dict) or column.keys() != first_column.keys():
            return None
        if any(map(_is_container_of_objects, column.values())):
            return None
    return [
        flatten_object({name: column[index] for name, column in columns.items()})
        for index in first_column
    ]


def batch_records(rows: Iterable[tuple[int, Record] | MalformedRow]) -> Iterator[Batch]:
    """Convert `(line number, record)` pairs into batches, each with the keys of its records."""
    for lines, records, malformed in group_rows(rows, lambda row: count_characters(row.values())):
        yield create_record_batch(lines, records, malformed)


def create_record_batch(
    lines: list[int], records: list[Record], malformed: list[MalformedRow]
) -> Batch:
    """Build a batch with a column for each of the most frequent keys of `records`."""
    key_counts = Counter(chain.from_iterable(records))
    frequent_keys = {key for key, _ in key_counts.most_common(_MAX_KEYS_PER_BATCH)}
    keys = [key for key in key_counts if key in frequent_keys]
    columns = (list(map(dict.get, records, repeat(key))) for key in keys)
    batch = create_batch(deduplicate_names(keys), lines, columns, malformed)
    omitted_keys = [key for key in key_counts if key not in frequent_keys]
    return replace(batch, omitted_columns=deduplicate_names(omitted_keys[:_MAX_KEYS_PER_BATCH]))
