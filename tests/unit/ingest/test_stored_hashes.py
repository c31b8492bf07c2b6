"""The hashes are stored, so a change to one would duplicate reviews."""

from hashlib import sha256

import pyarrow as pa

from nightscore.sources.schema import REVIEW_SCHEMA
from nightscore.tasks import stored_hashes
from nightscore.tasks.stored_hashes import KeyHasher, compute_attribute_hashes, compute_text_hashes

TIMESTAMP = 1_700_000_000_000_000


def create_rows(*records):
    rows = pa.Table.from_pylist(list(records), REVIEW_SCHEMA)
    rows = rows.append_column("text_hash", compute_text_hashes(rows["text"]))
    return rows.append_column("source", pa.repeat("shop", len(records)))


def hash_parts(*parts):
    return sha256("\0".join(map(str, parts)).encode()).hexdigest()[:32]


def compute_fingerprints(rows):
    rows = rows.append_column("key", KeyHasher("file").compute_keys(rows))
    return stored_hashes.compute_fingerprints(rows).to_pylist()


def test_keys_match_stored_format():
    without_id = {"text": "Great!", "author": "ann", "reviewed_at": TIMESTAMP}
    rows = create_rows({"external_id": "a1"}, without_id, without_id, {"text": "Great!"})
    content = hash_parts("content", "shop", "ann", TIMESTAMP, "", hash_parts("Great!"), "")
    text_only = hash_parts("content", "shop", "", "", "", hash_parts("Great!"), "file")
    assert KeyHasher("file", key_format=1).compute_keys(rows).to_pylist() == [
        hash_parts("id", "shop", "a1"),
        hash_parts(content, 0),
        hash_parts(content, 1),
        hash_parts(text_only, 0),
    ]


def test_fingerprints_match_stored_format():
    sparse = {"external_id": "a1", "text": "Hi", "rating": 4.0}
    complete = sparse | {
        "line": 2,
        "title": "Title",
        "product": "Kettle",
        "author": "ann",
        "reviewed_at": TIMESTAMP,
        "updated_at": TIMESTAMP + 1,
        "local_time": True,
        "rating_share": 0.75,
        "label": False,
        "star_label": True,
        "reject_id": 9,
    }
    prefix = (hash_parts("id", "shop", "a1"), hash_parts("Hi"))
    values = ("Title", "Kettle", "ann", TIMESTAMP, TIMESTAMP + 1, 4, 0.75, "false", "true")
    assert compute_fingerprints(create_rows(sparse, complete)) == [
        hash_parts(*prefix, *[""] * 5, 4, "", "", ""),
        hash_parts(*prefix, *values),
    ]


def test_attribute_hash_is_zero_only_without_attributes():
    rows = create_rows({"metadata": "{}"}, {"country": "fr"}, {"language": "fr"})
    empty, with_country, with_language = compute_attribute_hashes(rows).to_pylist()
    assert empty == 0
    assert len({empty, with_country, with_language}) == 3


def test_attribute_hash_matches_stored_format_after_a_field_is_added(monkeypatch):
    rows = create_rows({"country": "FR"}, {"tone_label": "mixed", "date_is_unreadable": True})
    expected = [
        int.from_bytes(sha256(text).digest()[:8], signed=True)
        for text in (b"FR\0\0\0\0\0", b"\0\0\0mixed\0\0true")
    ]
    assert compute_attribute_hashes(rows).to_pylist() == expected
    columns = (*stored_hashes._ATTRIBUTE_COLUMNS, "default_day")
    monkeypatch.setattr(stored_hashes, "_ATTRIBUTE_COLUMNS", columns)
    assert compute_attribute_hashes(rows).to_pylist() == expected


def test_only_format_2_keys_include_title_or_rating():
    titled = {"title": "Fine", "reviewed_at": TIMESTAMP, "rating": 4.0}
    rows = create_rows(titled, titled | {"title": None})
    parts = ("content", "shop", "", TIMESTAMP, "", hash_parts(""), "")
    assert KeyHasher("file", key_format=1).compute_keys(rows).to_pylist() == [
        hash_parts(hash_parts(*parts), occurrence) for occurrence in (0, 1)
    ]
    assert KeyHasher("file").compute_keys(rows).to_pylist() == [
        hash_parts(hash_parts(*parts, "title", "Fine"), 0),
        hash_parts(hash_parts(*parts, "rating", 4), 0),
    ]
