"""Compares the daily views with a recount of the reviews."""

from helpers.support import execute_sql

# Each query reads both sides in one snapshot, so it also holds while other transactions write.
_DIFFERENCE = """
    WITH stored AS ({stored}), recounted AS ({recounted})
    SELECT 'stored', * FROM (TABLE stored EXCEPT ALL TABLE recounted) AS extra
    UNION ALL
    SELECT 'recounted', * FROM (TABLE recounted EXCEPT ALL TABLE stored) AS missing"""
SENTIMENT_DIFFERENCE = _DIFFERENCE.format(
    stored="""
        SELECT day, source, product, reviews, scored, positive, negative, uncertain, no_text, rated,
               mean_probability, mean_rating, tone_positive, tone_negative, tone_neutral, tone_mixed
        FROM daily_sentiment""",
    recounted="""
        SELECT day, source, product, count(*), count(c.sentiment),
               count(*) FILTER (WHERE c.sentiment = 'positive'),
               count(*) FILTER (WHERE c.sentiment = 'negative'),
               count(*) FILTER (WHERE uncertain), count(*) FILTER (WHERE NOT has_text),
               count(rating), sum(probability::numeric)::float8 / nullif(count(probability), 0),
               sum(rating::numeric)::float8 / nullif(count(rating), 0),
               count(*) FILTER (WHERE c.tone = 'positive'),
               count(*) FILTER (WHERE c.tone = 'negative'),
               count(*) FILTER (WHERE c.tone = 'neutral'), count(*) FILTER (WHERE c.tone = 'mixed')
        FROM reviews r
        LEFT JOIN counted_scores c ON c.review_id = r.id
        WHERE day IS NOT NULL GROUP BY 1, 2, 3""",
)
TOPIC_DIFFERENCE = _DIFFERENCE.format(
    stored="SELECT day, source, product, topic, mentions, positive, negative FROM daily_topics",
    recounted="""
        SELECT day, source, product, topic, count(*),
               count(*) FILTER (WHERE sentiment = 'positive'),
               count(*) FILTER (WHERE sentiment = 'negative')
        FROM counted_topics JOIN reviews ON id = review_id
        WHERE day IS NOT NULL GROUP BY 1, 2, 3, 4""",
)
ORPHANED_ROWS = """
    SELECT 'topic', review_id FROM review_topics t
    WHERE NOT EXISTS (SELECT FROM scores WHERE review_id = t.review_id)
      AND NOT EXISTS (SELECT FROM unscored WHERE review_id = t.review_id)
    UNION ALL
    SELECT 'correction', review_id
    FROM (SELECT review_id FROM corrections UNION SELECT review_id FROM topic_corrections) AS c
    WHERE NOT EXISTS (SELECT FROM reviews WHERE id = review_id)"""


def assert_daily_totals_are_exact(database):
    """Assert that both daily views equal a recount, and that no topic or correction is orphaned."""
    for query in (SENTIMENT_DIFFERENCE, TOPIC_DIFFERENCE, ORPHANED_ROWS):
        rows = execute_sql(database, query)
        assert not rows, rows[:10]
