"""Inserts reviews with given scores and topics by SQL, which needs no model."""

import json
from datetime import date, timedelta

LAST_DAY = date(2024, 4, 7)

_INSERT = """
CREATE TEMPORARY TABLE given ON COMMIT DROP AS
SELECT nextval(pg_get_serial_sequence('review_versions', 'id')) AS id, *
FROM jsonb_to_recordset(%s) AS given (
    day date, source text, product text, text text, sentiment text, tone text, language text,
    country text, app_version text, metadata jsonb, topics jsonb
);
INSERT INTO review_versions
    (id, review_id, load_id, key, fingerprint, text_hash, split_hash, has_text, source, text)
SELECT id, id, 0, md5(id::text)::uuid, md5(text)::uuid, md5(text)::uuid, id, true, source, text
FROM given;
INSERT INTO reviews (
    id, version_id, key, text_hash, split_hash, day, size, has_text, source, product, country,
    app_version, metadata
)
SELECT id, id, md5(id::text)::uuid, md5(text)::uuid, id, day, length(text), true, source, product,
    country, app_version, metadata
FROM given;
INSERT INTO scores (
    review_id, probability, run_id, model_version, words, unknown_share, uncertain, sentiment, tone,
    language
)
SELECT id, CASE sentiment WHEN 'positive' THEN 0.9 ELSE 0.1 END, 0, 1, 9, 0, false, sentiment, tone,
    language
FROM given WHERE sentiment IS NOT NULL;
INSERT INTO review_topics (review_id, probability, topic, sentiment, passage)
SELECT id, 0.9, topic ->> 0, topic ->> 1, text FROM given, jsonb_array_elements(topics) AS topic
"""


def insert_reviews(database, reviews):
    """Store the dicts that `build_reviews` returns, and commit."""
    with database.transaction() as transaction:
        write_reviews(transaction, reviews)


def write_reviews(transaction, reviews):
    with transaction.cursor() as cursor:
        cursor.execute(_INSERT, [json.dumps(reviews, default=str)])


def build_reviews(count, days_ago=0, complaint=None, praise=None, **fields):
    """Return `count` reviews, spread over `days_ago`. They are negative if they complain."""
    offsets = [days_ago] if isinstance(days_ago, int) else days_ago
    sentiment = "negative" if complaint else "positive"
    topics = [(t, s) for t, s in ((complaint, "negative"), (praise, "positive")) if t]
    return [
        {
            "day": LAST_DAY - timedelta(offsets[index % len(offsets)]),
            "source": "shop",
            "product": "Kettle",
            "text": f"What I think of the {complaint or praise or 'thing'}, number {index}.",
            "sentiment": sentiment,
            "tone": sentiment,
            "language": "en",
            "topics": topics,
        }
        | fields
        for index in range(count)
    ]


def build_usual_reviews(days_ago=range(35), scale=1, **fields):
    """Return ten reviews a day, times `scale`. A fifth of them complain about the price."""
    count = len(days_ago) * scale
    return [
        *build_reviews(8 * count, days_ago, praise="design", **fields),
        *build_reviews(2 * count, days_ago, "price", **fields),
    ]
